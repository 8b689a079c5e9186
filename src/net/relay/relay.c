#include "net/relay/relay.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "net/proxy/choice.h"
#include "net/proxy/reply.h"
#include "net/relay/dial.h"
#include "net/screen/checkpoint.h"

enum {
    DESCRIPTORS_SPARED = 256, /* for the pipes, DNS and the rest of the supervisor */
    DESCRIPTORS_EACH = 3,
    FLUSH_POLL_MAX_MS = 500, /* no event says that a send queue is empty */
    FLUSH_STALL_MS = 2000,
    KEEPALIVE_SECONDS = 60,
    LOOKS_PER_TURN = 8,
    BULK_AFTER = 4 << 20, /* bytes of one connection */
    BULK_STEP = 32 << 10,
    EVENTS = EPOLLIN | EPOLLPRI | EPOLLOUT | EPOLLRDHUP | EPOLLET,
};

struct side {
    struct watch watch;
    struct flow_end end;
    struct relay *relay;
};

struct relay {
    struct relays *relays;
    struct link link;
    struct trip trip; /* its port is 0 for a client of the host's */
    struct checkpoint checkpoint;
    struct dial dial;      /* either this */
    struct tunnel *tunnel; /* or this */
    int dial_state;
    void (*dialled)(void *context);
    void *context;

    struct side inner, outer;
    struct flow up, down;
    struct timer again;
    int64_t stalled_since; /* set once a side has failed */
};

static void set_option(int socket, int level, int name, int value) {
    (void)setsockopt(socket, level, name, &value, sizeof(value));
}

static int queued(int socket, unsigned long which) {
    int size = 0;
    return ioctl(socket, which, &size) < 0 ? 0 : size;
}

void close_with_reset(int *socket) {
    struct linger none = {.l_onoff = 1};
    if (*socket >= 0)
        (void)setsockopt(*socket, SOL_SOCKET, SO_LINGER, &none, sizeof(none));
    close_fd(socket);
}

static void destroy(struct relay *relay, bool with_reset) {
    struct relays *relays = relay->relays;
    if (relay->trip.to.port)
        witness_closed(&relay->trip, relay->up.moved, relay->down.moved,
                       relay->dial_state == -EINPROGRESS ? -ECANCELED
                       : relay->dial_state               ? relay->dial_state
                                                         : relay->outer.end.error);
    if (relay->dial.loop)
        dial_cancel(&relay->dial);
    if (relay->tunnel)
        tunnel_cancel(relay->tunnel);
    free(relay->tunnel);
    loop_cancel(relays->loop, &relay->again);
    flow_stop(&relay->up, &relays->pipes);
    flow_stop(&relay->down, &relays->pipes);
    struct watch *watches[] = {&relay->inner.watch, &relay->outer.watch};
    ARRAY_EACH (watch, watches) {
        loop_watch(relays->loop, *watch, 0);
        (with_reset ? close_with_reset : close_fd)(&(*watch)->fd);
    }
    list_remove(&relays->all, &relay->link);
    if (relays->all.count == 0)
        pipe_pool_close_spares(&relays->pipes);
    free(relay);
}

void relay_close(struct relay *relay) {
    destroy(relay, false);
}

/* A reset is passed on after the bytes that came before it, such as a server's error page. A client
 * may take its time over those, unless it is itself waiting to write to the dead server. */
static void wind_down(struct relay *relay, bool has_moved) {
    bool inner_failed = relay->inner.end.error;
    const struct flow *last = inner_failed ? &relay->up : &relay->down;
    if (has_moved || !relay->stalled_since)
        relay->stalled_since = now_ms();
    int64_t stalled = now_ms() - relay->stalled_since;
    bool is_flushed = last->is_over && queued(last->to->socket, SIOCOUTQ) == 0;
    bool is_stuck =
        stalled >= FLUSH_STALL_MS && (inner_failed || queued(last->to->socket, SIOCINQ) > 0);
    if (last->to->error || is_flushed || is_stuck)
        destroy(relay, true);
    else
        loop_after(relay->relays->loop, &relay->again,
                   stalled < FLUSH_POLL_MAX_MS ? stalled + 1 : FLUSH_POLL_MAX_MS);
}

/* The kernel delivers the rest after berm has exited, unless it finds unread bytes on close. */
static void leave_to_kernel(struct relay *relay) {
    static char unread[4096];
    int left = queued(relay->outer.watch.fd, SIOCINQ);
    for (ssize_t size = 1; left > 0 && size > 0; left -= (int)size)
        size = recv(relay->outer.watch.fd, unread, sizeof(unread), MSG_TRUNC);
    destroy(relay, false);
}

static void advance(struct relay *relay) {
    struct relays *relays = relay->relays;
    uint64_t before = relay->up.moved + relay->down.moved;
    bool has_more = flow_move(&relay->up, &relays->pipes);
    for (int looks = 0; !has_more && flow_awaits_allowance(&relay->up); looks++) {
        if (!checkpoint_pass(&relay->checkpoint, &relay->up)) {
            destroy(relay, true);
            return;
        }
        has_more = flow_move(&relay->up, &relays->pipes) || looks == LOOKS_PER_TURN;
    }
    if (flow_awaits_allowance(&relay->down))
        reply_pass(&relay->down);
    has_more |= flow_move(&relay->down, &relays->pipes) || flow_awaits_allowance(&relay->down);
    uint64_t moved = relay->up.moved + relay->down.moved - before;
    relays->progress += moved;
    if (before >= BULK_AFTER && moved >= BULK_STEP)
        bulk_note(&relays->bulk, relays->loop);

    if (has_more)
        loop_after(relays->loop, &relay->again, 0);
    else if (relay->inner.end.error || relay->outer.end.error)
        wind_down(relay, moved > 0);
    else if (relay->up.is_over && relay->down.is_over)
        leave_to_kernel(relay);
}

static void on_again(struct timer *timer) {
    advance(CONTAINER_OF(timer, struct relay, again));
}

/* A client that gave up before sending anything needs no connection. */
static bool is_abandoned(const struct relay *relay) {
    return (relay->inner.end.error || relay->relays->is_draining) &&
           queued(relay->inner.watch.fd, SIOCINQ) == 0;
}

static void on_side(struct watch *watch, uint32_t events) {
    struct side *side = CONTAINER_OF(watch, struct side, watch);
    side->end.can_read |= (events & (EPOLLIN | EPOLLRDHUP | EPOLLHUP)) != 0;
    side->end.can_write |= (events & (EPOLLOUT | EPOLLHUP)) != 0;
    side->end.has_ended |= (events & (EPOLLRDHUP | EPOLLHUP)) != 0;
    side->end.has_urgent_data |= (events & EPOLLPRI) != 0;
    int error = 0;
    socklen_t size = sizeof(error);
    if ((events & EPOLLERR) && getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 &&
        error)
        flow_end_failed(&side->end, -error);

    if (side->relay->dial_state == 0)
        advance(side->relay);
    else if (is_abandoned(side->relay))
        destroy(side->relay, true);
}

/* Keep-alive finds a peer that vanished, and a client that closed rather than half-closed. */
static int watch_side(struct side *side) {
    int socket = side->watch.fd;
    side->end.socket = socket;
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_OOBINLINE, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    return loop_watch(side->relay->relays->loop, &side->watch, EVENTS);
}

/* Watching the outer socket reports it writable, which starts both flows. */
static void start_if_dialled(struct relay *relay) {
    if (relay->dial_state == -EINPROGRESS)
        return;
    if (relay->dial_state < 0 || watch_side(&relay->outer) < 0)
        destroy(relay, true);
}

void relay_join(struct relay *relay, int inner) {
    relay->inner.watch.fd = inner;
    if (watch_side(&relay->inner) < 0)
        destroy(relay, true);
    else
        start_if_dialled(relay);
}

static void note_dial_result(struct relay *relay, int result) {
    relay->dial_state = result < 0 ? result : 0;
    relay->outer.watch.fd = result < 0 ? -1 : result;
}

static void take_outer(struct relay *relay, int socket) {
    note_dial_result(relay, socket);
    if (relay->inner.watch.fd >= 0)
        start_if_dialled(relay);
    else if (relay->dialled)
        relay->dialled(relay->context);
}

static void on_dialled(struct dial *dial, int socket) {
    take_outer(CONTAINER_OF(dial, struct relay, dial), socket);
}

static void on_tunnelled(struct tunnel *tunnel, int socket) {
    struct relay *relay = tunnel->context;
    if (socket < 0)
        blocked_add_connection(relay->relays->blocked, &relay->trip.to,
                               relay->trip.host.text[0] ? relay->trip.host.text : NULL,
                               &(struct refusal){CAUSE_PROXY, .detail = tunnel->problem},
                               relay->trip.program);
    if (tunnel->is_forwarding) {
        relay->checkpoint.forwarder = tunnel;
        relay->up.allowance = 0;
        relay->down.allowance = tunnel->proxy->login[0] ? 0 : ALL_THE_REST;
    }
    take_outer(relay, socket);
}

static size_t find_limit(void) {
    struct rlimit files = {0};
    (void)getrlimit(RLIMIT_NOFILE, &files);
    rlim_t spared =
        files.rlim_cur / 2 < DESCRIPTORS_SPARED ? files.rlim_cur / 2 : DESCRIPTORS_SPARED;
    rlim_t affordable = (files.rlim_cur - spared) / DESCRIPTORS_EACH;
    return affordable < RELAYS_MAX ? affordable : RELAYS_MAX;
}

/* NULL at the limit. */
static struct relay *create(struct relays *relays) {
    if (!relays->limit)
        relays->limit = find_limit();
    if (relays->all.count >= relays->limit) {
        relays->turned_away++;
        return NULL;
    }
    struct relay *relay = xalloc(sizeof(*relay));
    *relay = (struct relay){
        .relays = relays,
        .inner = {{.fd = -1, .ready = on_side}, .relay = relay},
        .outer = {{.fd = -1, .ready = on_side}, .relay = relay},
        .up = {.from = &relay->inner.end, .to = &relay->outer.end, .allowance = ALL_THE_REST},
        .down = {.from = &relay->outer.end, .to = &relay->inner.end, .allowance = ALL_THE_REST},
        .again.expired = on_again,
    };
    list_append(&relays->all, &relay->link);
    return relay;
}

static int start_tunnel(struct relay *relay, const struct verdict *verdict) {
    struct relays *relays = relay->relays;
    bool is_http = verdict->proxy == &relays->judge->policy->http_proxy;
    relay->tunnel = xalloc(sizeof(*relay->tunnel));
    *relay->tunnel =
        (struct tunnel){relays->loop, is_http ? &relays->http_proxy : &relays->https_proxy,
                        verdict->proxy, on_tunnelled, .context = relay};
    struct address_text address = address_text(&verdict->to.address);
    tunnel_start(relay->tunnel, verdict->is_stand_in ? verdict->name : address.text,
                 verdict->to.port);
    return -EINPROGRESS;
}

static int start_dial(struct relay *relay, const struct verdict *verdict, bool may_fall_back) {
    struct relays *relays = relay->relays;
    if (!relay->trip.is_private && !relays->passed_over)
        relays->passed_over = proxy_unusable(relays->judge->policy, verdict->to.port);
    relay->dial = (struct dial){relays->loop,  relays->judge,      verdict->to,
                                may_fall_back, verdict->screening, .done = on_dialled};
    return dial_start(&relay->dial);
}

int relay_open(struct relays *relays, const struct trip *trip, const struct verdict *verdict,
               bool may_fall_back, struct relay **out) {
    witness_allowed(trip);
    struct relay *relay = create(relays);
    if (!relay) {
        witness_closed(trip, 0, 0, -EMFILE);
        return -ECONNREFUSED;
    }
    relay->trip = *trip;
    relay->checkpoint = (struct checkpoint){relays->judge,
                                            relays->blocked,
                                            &relay->trip,
                                            verdict->refusal.class,
                                            verdict->screening,
                                            verdict->shared_with,
                                            .screen = screen_for_port(trip->to.port)};
    if (verdict->screening != SCREEN_NOTHING)
        relay->up.allowance = 0;
    int result =
        verdict->proxy ? start_tunnel(relay, verdict) : start_dial(relay, verdict, may_fall_back);
    note_dial_result(relay, result);
    if (result < 0 && result != -EINPROGRESS) {
        destroy(relay, false);
        return result;
    }
    *out = relay;
    return 0;
}

void relay_inwards(struct relays *relays, int outer, int inner) {
    struct relay *relay = create(relays);
    if (relay) {
        note_dial_result(relay, outer);
        relay_join(relay, inner);
    } else {
        close_with_reset(&outer);
        close_with_reset(&inner);
    }
}

int relay_dial_state(const struct relay *relay) {
    return relay->dial_state;
}

void relay_when_dialled(struct relay *relay, void (*dialled)(void *context), void *context) {
    relay->dialled = dialled;
    relay->context = context;
}

void relays_begin_drain(struct relays *relays) {
    relays->is_draining = true;
    for (struct link *link = relays->all.first, *next; link; link = next) {
        next = link->next;
        struct relay *relay = CONTAINER_OF(link, struct relay, link);
        /* Writing to a closed client would make its kernel drop what it has yet to send. */
        flow_stop(&relay->down, &relays->pipes);
        if (relay->dial_state == 0)
            advance(relay);
        else if (is_abandoned(relay))
            destroy(relay, true);
    }
}

void relays_close(struct relays *relays) {
    bulk_end(&relays->bulk);
    for (struct link *link = relays->all.first, *next; link; link = next) {
        next = link->next;
        struct relay *relay = CONTAINER_OF(link, struct relay, link);
        /* A client that never got through, or that reset, already knows that it failed. */
        relays->cut_short +=
            relay->dial_state == 0 && !relay->up.is_over && !relay->inner.end.error;
        destroy(relay, true);
    }
}
