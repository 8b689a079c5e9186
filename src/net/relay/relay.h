/* Connections that leave the sandbox: a socket inside, one dialled from the host, and the two flows
 * between them. The dial comes first; the socket inside joins when the client has connected. */
#pragma once

#include "base/loop.h"
#include "net/judge/judge.h"
#include "net/judge/witness.h"
#include "net/list.h"
#include "net/proxy/tunnel.h"
#include "net/relay/bulk.h"
#include "net/relay/flow.h"

enum {
    RELAYS_MAX = 4096
};

struct relay;

struct relays {
    struct loop *loop;
    struct judge *judge;
    struct blocked *blocked;
    struct proxy_finder http_proxy, https_proxy;
    struct list all;
    size_t limit; /* lower than RELAYS_MAX if descriptors are scarce; 0 until first use */
    struct pipe_pool pipes;
    struct bulk bulk;
    bool is_draining;
    uint64_t progress; /* grows whenever bytes move */
    size_t turned_away, cut_short;
    const struct net_proxy *passed_over; /* one that berm cannot use, and went around */
};

/* Starts to dial an address that the judge allowed. Returns the error if it fails at once. */
int relay_open(struct relays *relays, const struct trip *trip, const struct verdict *verdict,
               bool may_fall_back, struct relay **out);
/* Takes a client of the host's and a socket that is connecting to a server inside. */
void relay_inwards(struct relays *relays, int outer, int inner);
/* 0 once dialled, -EINPROGRESS, or why it failed. */
int relay_dial_state(const struct relay *relay);
/* Calls `dialled` when the state changes. NULL cancels that. */
void relay_when_dialled(struct relay *relay, void (*dialled)(void *context), void *context);

/* Takes the client's connection. From here on the relay frees itself. */
void relay_join(struct relay *relay, int inner);
/* For a relay that was never joined. */
void relay_close(struct relay *relay);

/* The clients are gone: delivers what they sent and nothing else. Done when `all` is empty. */
void relays_begin_drain(struct relays *relays);
void relays_close(struct relays *relays);

/* Closes so that the peer sees a reset rather than an end of data. */
void close_with_reset(int *socket);
