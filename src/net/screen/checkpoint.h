/* Holds a client's bytes back until the judge has seen which site they are for. */
#pragma once

#include "net/judge/judge.h"
#include "net/judge/witness.h"
#include "net/proxy/tunnel.h"
#include "net/relay/flow.h"
#include "net/screen/screen.h"

struct checkpoint {
    struct judge *judge;
    struct blocked *blocked;
    struct trip *trip;
    enum address_class class;
    enum screening screening;
    const struct net_rule *shared_with;
    struct screen screen;
    struct tunnel *forwarder; /* if requests must be rewritten for the host's proxy */
};

/* For a flow that awaits an allowance: gives it one, or has it wait for more bytes. False if the
 * connection must be dropped, which has then been reported. */
bool checkpoint_pass(struct checkpoint *checkpoint, struct flow *flow);
