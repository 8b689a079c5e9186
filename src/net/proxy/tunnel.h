/* Reaches a destination through the host's HTTP proxy. */
#pragma once

#include "base/buf.h"
#include "net/dns/upstream.h"
#include "net/list.h"
#include "net/relay/dial.h"

/* What the tunnels through one proxy share. Zero it and set `upstream`. */
struct proxy_finder {
    struct upstream *upstream;
    struct address addresses[UPSTREAM_FOUND_MAX];
    size_t count;
    bool is_searching;
    struct list waiting;
};

struct tunnel {
    struct loop *loop;
    struct proxy_finder *finder;
    const struct net_proxy *proxy;
    /* Gets the socket or a negative errno, once, and never from within tunnel_start. */
    void (*done)(struct tunnel *tunnel, int socket);
    void *context;

    const char *problem; /* after a failure, in words */
    /* The proxy takes no CONNECT to port 80, so the socket is a bare one: see tunnel_forward. */
    bool is_forwarding;

    char target[HOSTNAME_MAX + sizeof("[]:65535")];
    bool is_plain_http, is_waiting, has_forwarded;
    struct link link;
    size_t tried;
    struct dial dial;
    struct watch reply;
    struct timer next, deadline;
};

/* The caller fills in the first five fields. `host` is a checked name or an address. */
void tunnel_start(struct tunnel *tunnel, const char *host, uint16_t port);
void tunnel_cancel(struct tunnel *tunnel);

/* Writes the first line of a request that has been screened as a proxy wants it, and the login.
 * Returns the size of the line that this replaces, or 0 if the request must not be sent. */
size_t tunnel_forward(struct tunnel *tunnel, const char *head, size_t size, struct buf *out);
/* The size of a reply's head, or 0 if it has not all come. `status` is 0 unless it is HTTP. */
size_t tunnel_read_head(const char *text, unsigned long *status);
