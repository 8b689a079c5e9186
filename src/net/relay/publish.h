/* Ports of the host's loopback that lead to servers inside. */
#pragma once

#include "net/net.h"
#include "net/relay/relay.h"

struct published {
    struct relays *relays;
    const struct net_inside *inside;
    struct list listeners;
};

/* The caller fills in the first two fields. Calls fail(). */
int published_open(struct published *published, const struct net_publication *publication);
void published_close(struct published *published);
