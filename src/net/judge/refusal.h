/* Why a question or a connection was not let through. */
#pragma once

#include "net/rules.h"

enum cause {
    CAUSE_CLASS, /* the address is not public, or the network is off */
    CAUSE_UNLISTED,
    CAUSE_DENIED,
    CAUSE_UNREADABLE, /* the client's bytes do not show which site they are for */
    CAUSE_PROXY,      /* berm allowed it, and the host's proxy did not */
};

struct refusal {
    enum cause cause;
    enum address_class class;
    const struct net_rule *rule; /* CAUSE_DENIED */
    const char *detail;          /* the last two; berm's own words */
};
