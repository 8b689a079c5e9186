#include "net/relay/publish.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "base/diag.h"
#include "net/inside.h"

enum {
    ACCEPTS_PER_TURN = 64,
    PAUSE_MS = 100,
};

struct port_listener {
    struct published *published;
    struct link link;
    struct watch watch;
    struct timer pause;
    int family;
    uint16_t port; /* inside */
};

/* On loopback, a refusal is known when connect() returns. */
static int connect_inside(const struct port_listener *listener, int family) {
    AUTO_CLOSE int socket = inside_socket(listener->published->inside, family, SOCK_STREAM, 0);
    union socket_address address;
    socklen_t size = endpoint_to_socket_address(
        &(struct endpoint){address_loopback(family), listener->port}, &address);
    struct pollfd state = {.fd = socket};
    if (socket < 0 || (connect(socket, &address.any, size) < 0 && errno != EINPROGRESS) ||
        poll(&state, 1, 0) != 0)
        return -ECONNREFUSED;
    return take_fd(&socket);
}

static void on_pause_over(struct timer *timer) {
    struct port_listener *listener = CONTAINER_OF(timer, struct port_listener, pause);
    loop_watch(listener->published->relays->loop, &listener->watch, EPOLLIN);
}

static void on_client(struct watch *watch, uint32_t events) {
    (void)events;
    struct port_listener *listener = CONTAINER_OF(watch, struct port_listener, watch);
    struct relays *relays = listener->published->relays;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int client = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (client < 0 && errno != EAGAIN && errno != ECONNABORTED) { /* or the loop would spin */
            loop_watch(relays->loop, watch, 0);
            loop_after(relays->loop, &listener->pause, PAUSE_MS);
        }
        if (client < 0)
            return;
        /* A server on "localhost" often has only one of the two addresses. */
        int server = connect_inside(listener, listener->family);
        if (server < 0)
            server = connect_inside(listener, listener->family == AF_INET ? AF_INET6 : AF_INET);
        if (server < 0)
            close_with_reset(&client);
        else
            relay_inwards(relays, client, server);
    }
}

static int listen_on(struct published *published, const struct net_publication *publication,
                     int family) {
    AUTO_CLOSE int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    union socket_address address;
    socklen_t size = endpoint_to_socket_address(
        &(struct endpoint){address_loopback(family), publication->host_port}, &address);
    int on = 1;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        bind(fd, &address.any, size) < 0 || listen(fd, RELAYS_MAX) < 0)
        return -errno;
    struct port_listener *listener = xalloc(sizeof(*listener));
    *listener = (struct port_listener){published, .watch = {.fd = take_fd(&fd), .ready = on_client},
                                       .pause.expired = on_pause_over, .family = family,
                                       .port = publication->port};
    list_append(&published->listeners, &listener->link);
    return loop_watch(published->relays->loop, &listener->watch, EPOLLIN);
}

int published_open(struct published *published, const struct net_publication *publication) {
    int error = listen_on(published, publication, AF_INET);
    if (error == 0)
        error = listen_on(published, publication, AF_INET6);
    if (error == 0 || error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL) /* a host without IPv6 */
        return 0;
    unsigned port = publication->host_port;
    return fail_errno(error,
                      "cannot publish port %u on the host's loopback: %m\n"
                      "to use another port there: --publish %u:%u",
                      port,
                      port < 1024         ? port + 8000
                      : port < UINT16_MAX ? port + 1
                                          : port - 1,
                      publication->port);
}

void published_close(struct published *published) {
    while (published->listeners.first) {
        struct link *link = published->listeners.first;
        struct port_listener *listener = CONTAINER_OF(link, struct port_listener, link);
        list_remove(&published->listeners, link);
        loop_cancel(published->relays->loop, &listener->pause);
        loop_drop(published->relays->loop, &listener->watch);
        free(listener);
    }
}
