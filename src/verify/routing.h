/* The interfaces, addresses and routes of this network namespace, in every table. Asking the kernel
 * sends no packet. */
#pragma once

#include "checks/facts.h"
#include "net/address.h"

enum link_kind {
    LINK_LOOPBACK,
    LINK_VIRTUAL, /* what a container gets: one end of a pair, or a tap to a user-space stack */
    LINK_HARDWARE,
    LINK_BRIDGE,
    LINK_VPN,
};

struct link {
    unsigned index;
    const char *name;
    enum link_kind kind;
};

struct route_entry {
    struct address prefix;
    unsigned bits, table, link;
    bool local;   /* delivered to this namespace, where a relay may listen */
    bool rejects; /* a black hole, or the like */
};

struct routing {
    VEC(struct link) links; /* those that are up */
    VEC(struct route_entry) routes;
    VEC(struct address) addresses;
};

/* Returns a negative errno. */
int routing_read(struct routing *routing);
/* True if the kernel has just asked a link for this address, and nobody has answered. */
bool routing_lacks_neighbour(const struct address *address);
const struct link *routing_link(const struct routing *routing, const struct route_entry *route);
/* A route that leads to some address of the range, the narrowest first; or NULL. */
const struct route_entry *routing_into(const struct routing *routing, const struct address *prefix,
                                       unsigned bits);
const char *route_text(const struct routing *routing, const struct route_entry *route);
/* The check that an address belongs to, as seen from here; CHECK_COUNT for a public one. */
enum check_id routing_check_of(const struct routing *routing, const struct address *address);
