#include "net/dns/upstream.h"

/* What replaces these calls in newer releases is missing from older ones. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <netdb.h>
#include <stdlib.h>

#include "base/fs.h"
#include "net/dns/resolv_conf.h"
#include "net/dns/wire.h"

enum {
    /* Short enough to reach a second server before a client's usual five seconds are up. */
    TIMEOUT_MS = 2000,
    TRIES = 2,
};

struct server_socket {
    struct upstream *upstream;
    struct link link;
    struct watch watch;
};

struct query {
    struct upstream *upstream;
    upstream_done *done;
    void *context;
};

/* A part of c-ares that berm never runs refers to this. glibc's version would load NSS modules,
 * which a static program cannot rely on, and makes the linker warn. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getservbyport_r(int port, const char *protocol, struct servent *entry, char *room, size_t size,
                    struct servent **found) {
    (void)port, (void)protocol, (void)entry, (void)room, (void)size;
    *found = NULL;
    return 0;
}

/* The same for ares_getaddrinfo, to which berm never names a service. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getservbyname_r(const char *name, const char *protocol, struct servent *entry, char *room,
                    size_t size, struct servent **found) {
    (void)name;
    return getservbyport_r(0, protocol, entry, room, size, found);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
struct servent *getservbyname(const char *name, const char *protocol) {
    (void)name, (void)protocol;
    return NULL;
}

static void schedule(struct upstream *upstream) {
    struct timeval left;
    if (ares_timeout(upstream->channel, NULL, &left))
        loop_after(upstream->loop, &upstream->timeout,
                   (left.tv_sec * 1000) + (left.tv_usec / 1000) + 1);
    else
        loop_cancel(upstream->loop, &upstream->timeout);
}

static void on_timeout(struct timer *timer) {
    struct upstream *upstream = CONTAINER_OF(timer, struct upstream, timeout);
    ares_process_fd(upstream->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    schedule(upstream);
}

static void on_socket(struct watch *watch, uint32_t events) {
    struct upstream *upstream = CONTAINER_OF(watch, struct server_socket, watch)->upstream;
    ares_process_fd(upstream->channel, events & ~EPOLLOUT ? watch->fd : ARES_SOCKET_BAD,
                    events & EPOLLOUT ? watch->fd : ARES_SOCKET_BAD);
    schedule(upstream);
}

static struct server_socket *socket_for(struct upstream *upstream, int fd) {
    for (struct link *link = upstream->sockets.first; link; link = link->next) {
        struct server_socket *socket = CONTAINER_OF(link, struct server_socket, link);
        if (socket->watch.fd == fd)
            return socket;
    }
    struct server_socket *socket = xalloc(sizeof(*socket));
    *socket = (struct server_socket){upstream, .watch = {.fd = fd, .ready = on_socket}};
    list_append(&upstream->sockets, &socket->link);
    return socket;
}

/* If watching fails, the question times out. */
static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable) {
    struct upstream *upstream = context;
    struct server_socket *socket = socket_for(upstream, fd);
    loop_watch(upstream->loop, &socket->watch,
               (readable ? EPOLLIN : 0) | (writable ? EPOLLOUT : 0));
    if (!readable && !writable) {
        list_remove(&upstream->sockets, &socket->link);
        free(socket);
    }
}

void upstream_close(struct upstream *upstream) {
    if (!upstream->channel)
        return;
    ares_destroy(upstream->channel);
    ares_library_cleanup();
    upstream->channel = NULL;
    loop_cancel(upstream->loop, &upstream->timeout);
}

static bool is_unchanged(const struct stat *a, const struct stat *b) {
    return same_file(a, b) && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Starts afresh when resolv.conf changes, as it does when a laptop moves or a VPN comes up. */
static bool prepare(struct upstream *upstream) {
    struct stat settings = {0};
    (void)stat(RESOLV_CONF_PATH, &settings);
    if (upstream->channel && is_unchanged(&settings, &upstream->settings))
        return true;
    upstream_close(upstream);
    upstream->settings = settings;
    upstream->timeout.expired = on_timeout;

    struct ares_options options = {.flags = ARES_FLAG_EDNS,
                                   .timeout = TIMEOUT_MS,
                                   .tries = TRIES,
                                   .sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = upstream};
    int given = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB;
    if (ares_library_init(ARES_LIB_INIT_ALL) != ARES_SUCCESS)
        return false;
    if (ares_init_options(&upstream->channel, &options, given) == ARES_SUCCESS)
        return true;
    upstream->channel = NULL;
    ares_library_cleanup();
    return false;
}

static void on_reply(void *context, int status, int timeouts, unsigned char *reply, int size) {
    (void)status; /* the reply has its own code */
    (void)timeouts;
    AUTO_FREE struct query *query = context;
    query->upstream->pending--;
    query->done(query->context, size > 0 ? reply : NULL, size > 0 ? (size_t)size : 0);
}

void upstream_ask(struct upstream *upstream, const char *name, uint16_t type, upstream_done *done,
                  void *context) {
    if (!prepare(upstream) || upstream->pending == UPSTREAM_PENDING_MAX) {
        done(context, NULL, 0);
        return;
    }
    struct query *query = xalloc(sizeof(*query));
    *query = (struct query){upstream, done, context};
    upstream->pending++;
    ares_query(upstream->channel, name[0] ? name : ".", DNS_CLASS_IN, type, on_reply, query);
    schedule(upstream);
}

struct search {
    upstream_found *found;
    void *context;
};

static void on_addresses(void *context, int status, int timeouts, struct ares_addrinfo *result) {
    (void)status, (void)timeouts;
    AUTO_FREE struct search *search = context;
    static const int families[] = {AF_INET, AF_INET6};
    struct address addresses[UPSTREAM_FOUND_MAX];
    size_t count = 0;
    ARRAY_EACH (family, families)
        for (const struct ares_addrinfo_node *node = result ? result->nodes : NULL;
             node && count < COUNT(addresses); node = node->ai_next) {
            struct endpoint at;
            if (node->ai_family == *family &&
                endpoint_from_socket_address(node->ai_addr, node->ai_addrlen, &at))
                addresses[count++] = at.address;
        }
    if (result)
        ares_freeaddrinfo(result);
    search->found(search->context, addresses, count);
}

void upstream_find(struct upstream *upstream, const char *name, upstream_found *found,
                   void *context) {
    if (!prepare(upstream)) {
        found(context, NULL, 0);
        return;
    }
    struct search *search = xalloc(sizeof(*search));
    *search = (struct search){found, context};
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC};
    ares_getaddrinfo(upstream->channel, name, NULL, &hints, on_addresses, search);
    schedule(upstream);
}
