#include "net/intercept/knock.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "net/inside.h"
#include "net/intercept/segment.h"

enum {
    KNOCKS_PER_TURN = 64
};

struct knock {
    struct knocks *knocks;
    struct link link;
    int socket;
    struct segment syn;
    struct relay *relay;
};

static void forget(struct knock *knock) {
    list_remove(&knock->knocks->waiting, &knock->link);
    free(knock);
}

static void on_dialled(void *context) {
    struct knock *knock = context;
    struct door *door = NULL;
    relay_when_dialled(knock->relay, NULL, NULL);
    if (relay_dial_state(knock->relay) == 0 &&
        doors_open(knock->knocks->doors, &knock->syn.to, &door) == 0) {
        door_expect(door, knock->relay);
        segment_send(knock->socket, &knock->syn);
    } else {
        relay_close(knock->relay);
        segment_refuse(knock->socket, &knock->syn);
    }
    forget(knock);
}

static bool is_repeated(const struct knocks *knocks, const struct segment *syn) {
    for (struct link *link = knocks->waiting.first; link; link = link->next) {
        struct knock *knock = CONTAINER_OF(link, struct knock, link);
        if (endpoint_eq(&knock->syn.from, &syn->from) && endpoint_eq(&knock->syn.to, &syn->to)) {
            knock->syn = *syn; /* it may be a new client on the old one's port */
            return true;
        }
    }
    return false;
}

static bool is_opened_port(const struct net_policy *policy, uint16_t port) {
    VEC_EACH (rule, &policy->allow_private)
        if (rule->port == port && net_rule_class(rule) == CLASS_LOOPBACK)
            return true;
    return false;
}

static void hear(struct knocks *knocks, int socket, const struct segment *syn) {
    struct relays *relays = knocks->doors->relays;
    if (is_repeated(knocks, syn))
        return;
    struct verdict verdict = judge_connection(relays->judge, &syn->to);
    /* The kernel has answered these. */
    if (verdict.inside_first && !is_opened_port(relays->judge->policy, syn->to.port))
        return;
    struct trip trip = trip_for(&verdict);
    struct relay *relay = NULL;
    if (verdict.action != VERDICT_RELAY)
        witness_failed(relays->blocked, &trip, &verdict);
    if (verdict.action != VERDICT_RELAY || relay_open(relays, &trip, &verdict, false, &relay) < 0) {
        segment_refuse(socket, syn);
        return;
    }
    struct knock *knock = xalloc(sizeof(*knock));
    *knock = (struct knock){knocks, .socket = socket, .syn = *syn, .relay = relay};
    list_append(&knocks->waiting, &knock->link);
    if (relay_dial_state(relay) == -EINPROGRESS)
        relay_when_dialled(relay, on_dialled, knock);
    else
        on_dialled(knock);
}

static void on_segment(struct watch *watch, uint32_t events) {
    (void)events;
    struct knocks *knocks = CONTAINER_OF(watch, struct knock_socket, watch)->knocks;
    struct segment syn;
    for (int i = 0, error = 0; i < KNOCKS_PER_TURN && error != -EAGAIN; i++)
        if ((error = segment_receive(watch->fd, &syn)) == 0)
            hear(knocks, watch->fd, &syn);
}

struct visit {
    struct knocks *knocks;
    int sibling, route_socket;
};

static int open_sockets(void *context) {
    struct visit *visit = context;
    AUTO_CLOSE int network = ioctl(visit->sibling, SIOCGSKNS);
    if (network < 0 || setns(network, CLONE_NEWNET) < 0 ||
        (visit->route_socket = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE)) < 0)
        return -errno;
    visit->knocks->v6.watch.fd = segment_socket(AF_INET6); /* a kernel may lack it */
    visit->knocks->v4.watch.fd = segment_socket(AF_INET);
    return visit->knocks->v4.watch.fd < 0 ? visit->knocks->v4.watch.fd : 0;
}

int knocks_start(struct knocks *knocks, int sibling) {
    knocks->v4 = knocks->v6 = (struct knock_socket){knocks, {.fd = -1, .ready = on_segment}};
    const struct net_inside *inside = knocks->doors->inside;
    struct relays *relays = knocks->doors->relays;
    struct visit visit = {knocks, sibling, -1};
    int error = inside->with_powers(inside->context, open_sockets, &visit);
    AUTO_CLOSE int route_socket = visit.route_socket;

    struct judge *judge = relays->judge;
    judge_load(judge);
    if (error == 0)
        error = inside_silence(route_socket, &judge->policy->allow_private,
                               judge->own_name_addresses, judge->own_name_address_count);
    if (error == 0)
        error = loop_watch(relays->loop, &knocks->v4.watch, EPOLLIN);
    if (error == 0 && knocks->v6.watch.fd >= 0)
        error = loop_watch(relays->loop, &knocks->v6.watch, EPOLLIN);
    knocks->doors->takes_marked_only = true;
    return error;
}

void knocks_close(struct knocks *knocks) {
    if (!knocks->v4.knocks)
        return;
    for (struct link *link = knocks->waiting.first, *next; link; link = next) {
        next = link->next;
        relay_close(CONTAINER_OF(link, struct knock, link)->relay);
        forget(CONTAINER_OF(link, struct knock, link));
    }
    loop_drop(knocks->doors->relays->loop, &knocks->v4.watch);
    loop_drop(knocks->doors->relays->loop, &knocks->v6.watch);
}
