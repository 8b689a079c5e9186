/* Listeners inside the sandbox that stand in for outside addresses. One exists only from a
 * connect() to its accept, because a listener keeps the sandbox's servers off its port. */
#pragma once

#include "net/net.h"
#include "net/relay/relay.h"

struct door;

struct doors {
    struct relays *relays;
    const struct net_inside *inside;
    struct list all;
    bool takes_marked_only; /* see knock.h */
};

struct door *doors_find(const struct doors *doors, const struct endpoint *at);
/* Finds or makes the listener. It stays until the loop's next turn at least. */
int doors_open(struct doors *doors, const struct endpoint *at, struct door **out);
/* Hands over the relay for a client that is about to connect. */
void door_expect(struct door *door, struct relay *relay);

/* Accepts what has arrived, and closes every listener. */
void doors_flush(struct doors *doors);
void doors_close(struct doors *doors);
