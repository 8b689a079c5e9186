#include "net/intercept/doors.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "net/inside.h"
#include "net/intercept/segment.h"

enum {
    WAIT_MS = 5000, /* for a client that was told to go on, and may be short of CPU */
    ACCEPTS_PER_TURN = 64,
};

struct expected {
    struct link link;
    struct door *door;
    struct relay *relay;
    struct timer given_up;
};

struct door {
    struct doors *doors;
    struct link link;
    struct endpoint at;
    struct watch watch;
    bool is_forced;
    struct list expected;
    struct timer unused;
};

static int set_option(int socket, int level, int name, int value) {
    return setsockopt(socket, level, name, &value, sizeof(value)) < 0 ? -errno : 0;
}

static struct loop *loop_of(const struct door *door) {
    return door->doors->relays->loop;
}

static struct relay *take_relay(struct door *door, struct link *link) {
    struct expected *expected = CONTAINER_OF(link, struct expected, link);
    struct relay *relay = expected->relay;
    loop_cancel(loop_of(door), &expected->given_up);
    list_remove(&door->expected, link);
    free(expected);
    return relay;
}

static void close_door(struct door *door) {
    while (door->expected.first)
        relay_close(take_relay(door, door->expected.first));
    loop_cancel(loop_of(door), &door->unused);
    loop_drop(loop_of(door), &door->watch);
    list_remove(&door->doors->all, &door->link);
    free(door);
}

static bool destination_of(int socket, struct endpoint *to) {
    union socket_address address;
    socklen_t size = sizeof(address);
    return getsockname(socket, &address.any, &size) == 0 &&
           endpoint_from_socket_address(&address, size, to);
}

/* The relay leads to the supervisor's own copy of the address, which the judge has seen. So a
 * client that changes its mind after the notification can reach nothing else. */
static void admit(int client, const struct endpoint *judged, struct relay *relay) {
    struct endpoint to;
    if (destination_of(client, &to) && endpoint_eq(&to, judged)) {
        relay_join(relay, client);
        return;
    }
    relay_close(relay);
    close_with_reset(&client);
}

/* Returns false if that closed the door. */
static bool accept_some(struct door *door, size_t most) {
    struct endpoint at = door->at;
    for (size_t i = 0; i < most; i++) {
        int client = accept4(door->watch.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (client < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED))
            return true;
        if (client < 0 || !door->expected.first) {
            close_with_reset(&client);
            close_door(door);
            return false;
        }
        if (door->is_forced) { /* leaving repair mode clears SO_REUSEADDR */
            set_option(client, IPPROTO_TCP, TCP_REPAIR, TCP_REPAIR_OFF_NO_WP);
            set_option(client, SOL_SOCKET, SO_REUSEADDR, 1);
        }
        struct relay *relay = take_relay(door, door->expected.first);
        bool is_last = !door->expected.first;
        if (is_last)
            close_door(door);
        admit(client, &at, relay);
        if (is_last)
            return false;
    }
    return true;
}

static void on_client(struct watch *watch, uint32_t events) {
    (void)events;
    accept_some(CONTAINER_OF(watch, struct door, watch), ACCEPTS_PER_TURN);
}

static void on_unused(struct timer *timer) {
    close_door(CONTAINER_OF(timer, struct door, unused));
}

static void on_given_up(struct timer *timer) {
    struct expected *expected = CONTAINER_OF(timer, struct expected, given_up);
    struct door *door = expected->door;
    relay_close(take_relay(door, &expected->link));
    if (!door->expected.first)
        close_door(door);
}

void door_expect(struct door *door, struct relay *relay) {
    struct expected *expected = xalloc(sizeof(*expected));
    *expected = (struct expected){.door = door, .relay = relay, .given_up.expired = on_given_up};
    list_append(&door->expected, &expected->link);
    loop_after(loop_of(door), &expected->given_up, WAIT_MS);
    loop_cancel(loop_of(door), &door->unused);
}

static int bind_and_listen(int socket, const struct endpoint *at) {
    union socket_address address;
    socklen_t size = endpoint_to_socket_address(at, &address);
    return bind(socket, &address.any, size) < 0 || listen(socket, RELAYS_MAX) < 0 ? -errno : 0;
}

static int start_listening(struct door *door) {
    int socket = door->watch.fd;
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(socket, IPPROTO_IP, IP_FREEBIND, 1); /* IPv6 does not count a local route */
    int error = door->doors->takes_marked_only ? segment_guard_listener(socket) : 0;
    if (error == 0)
        error = bind_and_listen(socket, &door->at);
    /* A server inside has this port on every address. Repair mode lets a socket bind regardless,
     * and the kernel gives a connection to the listener with the exact address. */
    if (error == -EADDRINUSE && set_option(socket, IPPROTO_TCP, TCP_REPAIR, TCP_REPAIR_ON) == 0) {
        door->is_forced = true;
        error = bind_and_listen(socket, &door->at);
    }
    return error < 0 ? error : loop_watch(loop_of(door), &door->watch, EPOLLIN);
}

struct door *doors_find(const struct doors *doors, const struct endpoint *at) {
    for (struct link *link = doors->all.first; link; link = link->next) {
        struct door *door = CONTAINER_OF(link, struct door, link);
        if (endpoint_eq(&door->at, at))
            return door;
    }
    return NULL;
}

int doors_open(struct doors *doors, const struct endpoint *at, struct door **out) {
    if ((*out = doors_find(doors, at)))
        return 0;
    int socket = inside_socket(doors->inside, address_family(&at->address), SOCK_STREAM, 0);
    if (socket < 0)
        return socket;
    struct door *door = xalloc(sizeof(*door));
    *door = (struct door){.doors = doors,
                          .at = *at,
                          .watch = {.fd = socket, .ready = on_client},
                          .unused.expired = on_unused};
    list_append(&doors->all, &door->link);
    int error = start_listening(door);
    if (error < 0) {
        close_door(door);
        return error;
    }
    loop_after(loop_of(door), &door->unused, 0);
    *out = door;
    return 0;
}

void doors_flush(struct doors *doors) {
    for (struct link *link = doors->all.first, *next; link; link = next) {
        next = link->next;
        struct door *door = CONTAINER_OF(link, struct door, link);
        if (accept_some(door, RELAYS_MAX))
            close_door(door);
    }
}

void doors_close(struct doors *doors) {
    for (struct link *link = doors->all.first, *next; link; link = next) {
        next = link->next;
        close_door(CONTAINER_OF(link, struct door, link));
    }
}
