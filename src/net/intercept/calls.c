#include "net/intercept/calls.h"

#include <errno.h>
#include <stdlib.h>

#include "audit/events.h"
#include "net/inside.h"
#include "net/intercept/caller.h"
#include "net/intercept/ports.h"
#include "net/netlink.h"

enum {
    GO_ON = 0,
    CHECK_MS = 100,
};

struct call {
    struct notified notified;
    pid_t thread;
    int descriptor;
    struct endpoint to;
};

struct held {
    struct calls *calls;
    struct link link;
    struct call call;
    struct relay *relay;
    int64_t deadline; /* 0 for none */
    struct timer check;
};

static struct loop *loop_of(const struct calls *calls) {
    return calls->doors->relays->loop;
}

static struct judge *judge_of(const struct calls *calls) {
    return calls->doors->relays->judge;
}

/* False if the caller no longer waits. */
static bool answer(const struct call *call, int error) {
    return error ? notified_return(&call->notified, error) : notified_go_on(&call->notified);
}

/* Answers as far as the dial has got. Takes the relay, unless the caller no longer waits. */
static bool let_through(struct calls *calls, const struct call *call, struct relay *relay) {
    struct door *door = NULL;
    int error = relay_dial_state(relay);
    if (error == 0 || error == -EINPROGRESS)
        error = doors_open(calls->doors, &call->to, &door);
    if (!answer(call, error))
        return false;
    relay_when_dialled(relay, NULL, NULL);
    if (error < 0)
        relay_close(relay);
    else
        door_expect(door, relay);
    return true;
}

static void forget(struct held *held) {
    loop_cancel(loop_of(held->calls), &held->check);
    list_remove(&held->calls->held, &held->link);
    free(held);
}

static void abandon(struct held *held) {
    relay_close(held->relay);
    forget(held);
}

static void release(void *context) {
    struct held *held = context;
    if (let_through(held->calls, &held->call, held->relay))
        forget(held);
}

/* Signals do not interrupt a call that berm has taken, so it ends the wait for them: Ctrl-C and
 * alarm() must work while a server does not answer. */
static void on_check(struct timer *timer) {
    struct held *held = CONTAINER_OF(timer, struct held, check);
    bool is_late = held->deadline && now_ms() >= held->deadline;
    if (is_late)
        answer(&held->call, -ETIMEDOUT);
    if (is_late || !notified_waits(&held->call.notified)) {
        abandon(held);
        return;
    }
    loop_after(loop_of(held->calls), timer, CHECK_MS);
    if (caller_has_signal(held->call.thread))
        release(held);
}

static void hold(struct calls *calls, const struct call *call, struct relay *relay,
                 int64_t timeout_ms) {
    struct held *held = xalloc(sizeof(*held));
    *held = (struct held){.calls = calls,
                          .call = *call,
                          .relay = relay,
                          .deadline = timeout_ms ? now_ms() + timeout_ms : 0,
                          .check.expired = on_check};
    list_append(&calls->held, &held->link);
    relay_when_dialled(relay, release, held);
    loop_after(loop_of(calls), &held->check, CHECK_MS);
}

/* Before Linux 5.19 a signal restarts a held call. Dialling afresh each time might never end. */
static bool resume(struct calls *calls, const struct call *call) {
    for (struct link *link = calls->held.first; link; link = link->next) {
        struct held *held = CONTAINER_OF(link, struct held, link);
        if (held->call.thread == call->thread && endpoint_eq(&held->call.to, &call->to)) {
            held->call = *call;
            release(held);
            return true;
        }
    }
    return false;
}

static struct trip trip_of(const struct call *call, const struct verdict *verdict) {
    struct trip trip = trip_for(verdict);
    trip.pid = audit_pid(call->thread);
    caller_program(call->thread, trip.program);
    return trip;
}

static void start_relay(struct calls *calls, const struct call *call, const struct verdict *verdict,
                        struct caller_socket socket) {
    if (resume(calls, call))
        return;
    struct trip trip = trip_of(call, verdict);
    struct relay *relay;
    int error = relay_open(calls->doors->relays, &trip, verdict, !socket.is_blocking, &relay);
    if (error < 0)
        answer(call, error);
    else if ((socket.is_blocking && relay_dial_state(relay) == -EINPROGRESS) ||
             !let_through(calls, call, relay))
        hold(calls, call, relay, socket.timeout_ms);
}

/* Where descriptors cannot be copied, as under some container profiles, takes it for TCP. */
static struct caller_socket inspect(const struct calls *calls, const struct call *call) {
    AUTO_CLOSE int copy = caller_descriptor(call->thread, call->descriptor);
    if (copy < 0)
        return (struct caller_socket){.kind = copy == -EBADF ? SOCKET_OTHER : SOCKET_STREAM};
    struct caller_socket socket = caller_socket(copy);
    /* An inner sandbox's network leads nowhere, so berm dials nothing for it. */
    if (calls->namespace && namespace_of_socket(copy) != calls->namespace)
        socket.kind = SOCKET_OTHER;
    /* Address sorting and "what is my address" connect a UDP socket, and never send. */
    if (socket.kind == SOCKET_DATAGRAM && calls->namespace)
        inside_let_datagram_connect(copy);
    return socket;
}

static void record(struct calls *calls, const struct call *call, const struct verdict *verdict) {
    struct trip trip = trip_of(call, verdict);
    witness_failed(calls->doors->relays->blocked, &trip, verdict);
}

/* Resolvers connect to each address of a name, with its port, only to sort them. */
static void note_datagram(struct calls *calls, const struct call *call) {
    struct judge *judge = judge_of(calls);
    judge_load(judge);
    if (call->to.port == 0 || inside_owns(&call->to.address) ||
        names_find(&judge->names, &call->to.address) ||
        stand_ins_find(&judge->stand_ins, &call->to.address))
        return;
    struct verdict verdict = {.to = call->to, .refusal.class = address_class(&call->to.address)};
    struct trip trip = trip_of(call, &verdict);
    witness_datagram(&trip);
}

static bool is_published(const struct calls *calls, uint16_t port) {
    VEC_EACH (publication, &judge_of(calls)->policy->publish)
        if (publication->host_port == port)
            return true;
    return false;
}

static bool host_serves(struct calls *calls, const struct endpoint *at) {
    if (calls->host_ports < 0)
        calls->host_ports = netlink_open(NETLINK_SOCK_DIAG);
    return calls->host_ports >= 0 && port_is_served(calls->host_ports, at);
}

static bool sandbox_serves(struct calls *calls, const struct endpoint *at) {
    if (calls->inside_ports < 0)
        calls->inside_ports =
            inside_socket(calls->doors->inside, AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
    return calls->inside_ports >= 0 && !doors_find(calls->doors, at) &&
           port_is_served(calls->inside_ports, at);
}

/* A closed port inside is worth a word only if the same call would have worked outside. */
static void note_missed_host_server(struct calls *calls, const struct call *call,
                                    const struct verdict *verdict) {
    if (inside_owns(&call->to.address) || is_published(calls, call->to.port) ||
        !host_serves(calls, &call->to))
        return;
    if (sandbox_serves(calls, &call->to))
        blocked_retract(calls->doors->relays->blocked, &call->to);
    else if (inspect(calls, call).kind == SOCKET_STREAM)
        record(calls, call, verdict);
}

static void handle(struct calls *calls, struct call *call) {
    struct endpoint resolver = inside_resolver();
    if (endpoint_eq(&call->to, &resolver)) {
        dns_listen_for_streams(calls->dns);
        answer(call, GO_ON);
        return;
    }
    if (address_is_unspecified(&call->to.address)) /* as the kernel takes it */
        call->to.address = address_loopback(address_family(&call->to.address));

    /* Loopback is the hot path, and mostly needs no look at the socket. */
    bool is_loopback = address_class(&call->to.address) == CLASS_LOOPBACK;
    struct caller_socket socket = {.kind = SOCKET_STREAM};
    if (!is_loopback)
        socket = inspect(calls, call);
    if (socket.kind == SOCKET_DATAGRAM)
        note_datagram(calls, call);
    if (socket.kind != SOCKET_STREAM || call->to.port == 0) {
        answer(call, GO_ON);
        return;
    }

    struct verdict verdict = judge_connection(judge_of(calls), &call->to);
    if (verdict.action == VERDICT_INSIDE)
        note_missed_host_server(calls, call, &verdict);
    else if (verdict.action != VERDICT_RELAY)
        record(calls, call, &verdict);
    if (verdict.action != VERDICT_RELAY) {
        answer(call, verdict.error);
        return;
    }
    if (is_loopback)
        socket = inspect(calls, call);
    if (socket.kind != SOCKET_STREAM || (verdict.inside_first && sandbox_serves(calls, &call->to)))
        answer(call, GO_ON);
    else
        start_relay(calls, call, &verdict, socket);
}

void calls_hear(struct calls *calls, const struct notified *notified) {
    struct call call = {*notified, notified->thread, .descriptor = (int)notified->args[0]};
    int error = caller_destination(notified, &call.to);
    if (error == -EPERM || error == -ENOSYS)
        calls->unreadable = error;
    if (error < 0)
        answer(&call, GO_ON);
    else if (notified_waits(notified))
        handle(calls, &call);
}

void calls_close(struct calls *calls) {
    for (struct link *link = calls->held.first, *next; link; link = next) {
        next = link->next;
        abandon(CONTAINER_OF(link, struct held, link));
    }
    close_fd(&calls->host_ports);
    close_fd(&calls->inside_ports);
}
