/* Puts questions to the host's resolvers, through c-ares. Nothing is set up before the first. */
#pragma once

#include <stddef.h>
#include <sys/stat.h>

#include "base/loop.h"
#include "net/address.h"
#include "net/list.h"

enum {
    UPSTREAM_PENDING_MAX = 1024,
    UPSTREAM_FOUND_MAX = 8,
};

struct upstream {
    struct loop *loop;
    struct ares_channeldata *channel;
    struct stat settings; /* of resolv.conf, when the channel read it */
    struct list sockets;
    struct timer timeout;
    size_t pending;
};

/* `reply` is NULL if no resolver answered. */
typedef void upstream_done(void *context, const void *reply, size_t size);

/* Builds its own message from a checked name: none of the sandbox's bytes are passed on. Calls
 * `done` exactly once, perhaps before it returns. */
void upstream_ask(struct upstream *upstream, const char *name, uint16_t type, upstream_done *done,
                  void *context);
/* `addresses` has the IPv4 ones first; `count` may be 0. */
typedef void upstream_found(void *context, const struct address *addresses, size_t count);

/* Resolves a name of berm's own, as the host's programs would: /etc/hosts and search domains count.
 * Calls `found` exactly once, perhaps before it returns. */
void upstream_find(struct upstream *upstream, const char *name, upstream_found *found,
                   void *context);
/* Fails what is pending. */
void upstream_close(struct upstream *upstream);
