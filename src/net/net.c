#include "net/net.h"

#include <stdlib.h>

#include "base/diag.h"
#include "net/inside.h"
#include "net/intercept/calls.h"
#include "net/intercept/knock.h"
#include "net/relay/publish.h"

enum {
    DRAIN_STALL_MS = 2000,
    DRAIN_MAX_MS = 10000,
    DRAIN_TICK_MS = 100,
};

struct net {
    struct loop *loop;
    struct net_inside inside;
    struct judge judge;
    struct blocked blocked;
    struct relays relays;
    struct doors doors;
    struct dns dns;
    struct calls calls;
    struct knocks knocks;
    struct published published;
};

int net_start(struct loop *loop, const struct net_policy *policy, struct net_inside inside,
              struct net **out) {
    AUTO_CLOSE int route_socket = take_fd(&inside.route_socket);
    AUTO_CLOSE int dns_socket = take_fd(&inside.dns_socket);
    int error = inside_configure(route_socket, policy->mode);
    if (error < 0)
        return error;

    struct net *net = xalloc(sizeof(*net));
    *net = (struct net){
        .loop = loop,
        .inside = inside,
        .relays = {loop,
                   &net->judge,
                   &net->blocked,
                   {.upstream = &net->dns.lookups.upstream},
                   .https_proxy.upstream = &net->dns.lookups.upstream},
        .doors = {&net->relays, .inside = &net->inside},
        .dns = {loop, &net->inside, .lookups = {&net->judge, .blocked = &net->blocked}},
        .knocks.doors = &net->doors,
        .published = {&net->relays, .inside = &net->inside},
        .calls = {&net->doors, &net->dns, .namespace = namespace_of_socket(route_socket),
                  .host_ports = -1, .inside_ports = -1},
    };
    judge_init(&net->judge, policy);
    if ((error = dns_start(&net->dns, take_fd(&dns_socket))) < 0) {
        net_free(net);
        return fail_errno(error, "cannot start the sandbox's name server: %m");
    }
    VEC_EACH (publication, &policy->publish)
        if (published_open(&net->published, publication) < 0) {
            net_free(net);
            return -1;
        }
    *out = net;
    return 0;
}

int net_go_unheard(struct net *net, bool is_forced) {
    if (is_forced)
        notice("the audit is reduced: something around berm, such as WSL2, holds the only seccomp\n"
               "listener, so the log names no programs. The sandbox is as tight as ever\n"
               "to accept that without this message: --notify=false");
    dns_listen_for_streams(&net->dns);
    int error =
        net->judge.policy->mode == NET_OFF ? 0 : knocks_start(&net->knocks, net->dns.datagrams.fd);
    if (error < 0)
        return fail_errno(error,
                          "cannot give the sandbox a network without seccomp notifications: %m\n"
                          "that takes raw sockets and CONFIG_IP_MULTIPLE_TABLES; to go without: "
                          "--net off");
    return 0;
}

void net_hear(struct net *net, const struct notified *call) {
    calls_hear(&net->calls, call);
}

static void wake_up(struct timer *timer) {
    (void)timer;
}

void net_drain(struct net *net) {
    published_close(&net->published);
    calls_close(&net->calls);
    knocks_close(&net->knocks);
    doors_flush(&net->doors);
    relays_begin_drain(&net->relays);

    struct timer tick = {.expired = wake_up};
    int64_t start = now_ms(), last_progress = start;
    while (net->relays.all.count > 0 && now_ms() - start < DRAIN_MAX_MS &&
           now_ms() - last_progress < DRAIN_STALL_MS) {
        uint64_t before = net->relays.progress;
        loop_after(net->loop, &tick, DRAIN_TICK_MS);
        if (loop_turn(net->loop) < 0)
            break;
        if (net->relays.progress != before)
            last_progress = now_ms();
    }
    loop_cancel(net->loop, &tick);
    relays_close(&net->relays);
}

static const char *connections(size_t count) {
    return str_fmt("%zu connection%s", count, count == 1 ? "" : "s");
}

void net_report(const struct net *net) {
    strings messages = blocked_messages(&net->blocked, net->judge.policy->mode);
    VEC_EACH (message, &messages)
        notice("%s", *message);
    if (net->relays.passed_over)
        notice("connected directly, since %s is not an http:// proxy that berm can use",
               net->relays.passed_over->variable);
    if (net->relays.turned_away > 0)
        notice("refused %s: %zu were open already, which is the limit%s",
               connections(net->relays.turned_away), net->relays.limit,
               net->relays.limit < RELAYS_MAX ? "\nto raise it: raise the hard limit on open files"
                                              : "");
    if (net->relays.cut_short > 0)
        notice("reset %s: the server did not take the command's last bytes in time",
               connections(net->relays.cut_short));
    if (net->calls.unreadable && net->judge.policy->mode != NET_OFF)
        notice("could not read where a program was connecting to, so it had no network: %s\n"
               "berm needs process_vm_readv: check kernel.yama.ptrace_scope (at most 2), any\n"
               "container's seccomp profile, and that the program's file is readable",
               strerror(-net->calls.unreadable));
}

void net_free(struct net *net) {
    if (!net)
        return;
    published_close(&net->published);
    calls_close(&net->calls);
    knocks_close(&net->knocks);
    doors_close(&net->doors);
    relays_close(&net->relays);
    dns_close(&net->dns);
    blocked_free(&net->blocked);
    judge_free(&net->judge);
    free(net);
}
