/* One run, from the plan to the last private file removed. */
#include "supervisor/supervisor.h"

#include "agent/keeper.h"
#include "base/diag.h"
#include "base/fs.h"
#include "live/warden.h"
#include "net/net.h"
#include "plan/view/owners.h"
#include "sandbox/covers.h"
#include "sandbox/listener.h"
#include "sandbox/spent.h"
#include "supervisor/caches.h"
#include "supervisor/calls/cache_removal.h"
#include "supervisor/calls/datagrams.h"
#include "supervisor/calls/inner.h"
#include "supervisor/calls/local_clones.h"
#include "supervisor/calls/renames.h"
#include "supervisor/door.h"
#include "supervisor/limits.h"
#include "supervisor/log/audit.h"
#include "supervisor/log/scrub.h"
#include "supervisor/presets.h"
#include "supervisor/selftest.h"
#include "supervisor/transaction.h"

enum {
    COMMAND_SHOWN_MAX = 200
};

struct run {
    const struct plan *plan;
    char *const *argv;
    const struct mask *mask;
    struct loop loop;
    struct live_run live;
    struct sandbox sandbox;
    struct covers covers;
    struct listener listener;
    struct renames renames;
    struct cache_plan *caches;
    struct door door;
    struct inner inner;
    const struct net_policy *net_policy;
    struct net *net;
    struct limiter limiter;
    struct attendant attendant;
    struct transaction transaction;
    struct keeper keeper;
    const char *listed;    /* the command, as `berm runs` shows it */
    struct warden *warden; /* with --live */
};

const struct mask *mask_secrets(const plan_secrets *secrets) {
    struct mask *mask = keep_alloc(sizeof(*mask));
    VEC_EACH (secret, secrets)
        mask_add(mask, secret->value);
    diag_set_filter(mask_text, mask);
    return mask;
}

static const char *command_for_listing(const struct run *run) {
    AUTO_BUF struct buf text = {0};
    strings words = {0};
    for (char *const *word = run->argv; *word && text.size < COMMAND_SHOWN_MAX; word++) {
        AUTO_BUF struct buf masked = {0};
        mask_text((void *)run->mask, *word, strlen(*word), &masked);
        VEC_PUSH(&words, buf_keep(&masked));
        AUTO_BUF struct buf clean = {0};
        scrub(words.at, words.count - 1, &clean);
        buf_printf(&text, "%s%s", text.size ? " " : "", str_shell_word(buf_str(&clean)));
    }
    return str_fmt("%.*s", COMMAND_SHOWN_MAX, buf_str(&text));
}

static int open_door(struct run *run) {
    struct live_info info = {run->live.id, run->plan->workspace, run->listed, time(NULL)};
    run->door = (struct door){
        {live_run_publish(&run->live, &info), door_ready, 0}, run->plan, &run->sandbox};
    int error = run->door.listener.fd;
    if (error < 0 || (error = loop_watch(&run->loop, &run->door.listener, EPOLLIN)) < 0)
        return fail_errno(error,
                          "cannot register the run in %s: %m\n"
                          "set XDG_STATE_HOME to a folder on a local disk with free space",
                          shown(run->live.path));
    return 0;
}

static void hear(struct listener *listener, const struct notified *call) {
    struct run *run = CONTAINER_OF(listener, struct run, listener);
    if (warden_hear(run->warden, call))
        return;
    if (call->kind == CALL_CONNECT)
        net_hear(run->net, call);
    else if (CALLS_EXEC & 1U << call->kind)
        audit_hear(call);
    else if (call->kind == CALL_SENDTO)
        datagrams_hear(call);
    else if (CALLS_RENAME & 1U << call->kind)
        renames_hear(&run->renames, call);
    else if (CALLS_LINK & 1U << call->kind)
        local_clones_hear(&run->plan->view, call);
    else if (CALLS_RMDIR & 1U << call->kind)
        cache_removal_hear(run->caches, &run->sandbox, &run->live, call);
    else if (call->kind == CALL_ALLOCATE)
        limits_hear(&run->limiter, call);
    else if ((CALLS_NEW_USERS | CALLS_PARENT) & 1U << call->kind)
        inner_hear(&run->inner, call);
    else
        notified_go_on(call);
}

static int prepare(struct run *run) {
    const struct plan *plan = run->plan;
    covers_note(&run->covers, plan);
    sandbox_skeleton(plan, &run->live);
    spent_skeleton(plan, &run->live);
    if (live_run_create(plan->places, &run->live) < 0 ||
        keeper_begin(&run->keeper, plan, &run->live) < 0 ||
        limits_prepare(&run->limiter, plan, &run->live) < 0 ||
        sandbox_launch(plan, &run->live, &run->sandbox) < 0)
        return -1;
    /* These overlap with init's work on the mounts. */
    raise_descriptor_limit(); /* for the relay; init is started, so the command keeps the user's */
    int error = loop_open(&run->loop);
    if (error < 0)
        return fail_errno(error, "cannot make an event loop: %m");
    struct net_inside inside;
    if (sandbox_create_network(&run->sandbox, &inside) < 0 ||
        net_start(&run->loop, run->net_policy, inside, &run->net) < 0 || open_door(run) < 0 ||
        plan_remember(plan, !policy_is_on(plan->policy, KEY_QUIET)) < 0 ||
        audit_begin(&(struct audited_run){plan, &run->live, &run->sandbox, &run->loop, run->argv,
                                          run->mask}) < 0)
        return -1;
    if (transaction_begin(&run->transaction, &run->live) < 0 ||
        warden_begin(run->warden, &run->live, run->listed) < 0)
        return -1;
    VEC_EACH (text, &plan->notices)
        notice("%s", *text);
    if (caches_begin(plan) < 0)
        return -1;
    covers_watch(&run->covers, &run->sandbox, &run->loop);
    live_runs_sweep(plan->places);
    limits_survey(&run->limiter, plan, &run->live);
    spent_remove(&run->live);
    if (sandbox_await(&run->sandbox) < 0 ||
        warden_watch(run->warden, &run->sandbox, &run->loop) < 0 ||
        limits_start(&run->limiter, &run->sandbox, &run->loop) < 0)
        return -1;
    keeper_watch(&run->keeper, &run->loop);
    if (plan->untested)
        return fail("the sandbox's self-test could not start, so nothing was run: %s\n"
                    "it needs room in berm's state folder, and runs a program from there or from "
                    "$TMPDIR",
                    plan->untested);
    if (audit_ready(run->sandbox.notifications >= 0) < 0)
        return -1;
    if (run->sandbox.notifications < 0 && net_go_unheard(run->net, plan->reported != 0) < 0)
        return -1;
    run->renames = (struct renames){plan, &run->live, &run->sandbox, .loop = &run->loop};
    run->inner = (struct inner){.plan = plan, .id = run->live.id, .sandbox = &run->sandbox};
    run->listener.heard = hear;
    error = listener_start(&run->listener, &run->loop, take_fd(&run->sandbox.notifications));
    return error < 0 ? fail_errno(error, "cannot watch the sandbox's system calls: %m") : 0;
}

static int run_command(struct run *run) {
    const struct identity *identity = &run->plan->identity;
    int result = attend(&run->attendant,
                        &(struct attend_job){&run->loop, take_fd(&run->sandbox.job), run->argv,
                                             run->mask, identity->uid, identity->gid});
    audit_command_ended(&run->attendant);
    loop_drop(&run->loop, &run->door.listener);
    if (run->attendant.deserted && !run->warden && !streams_busy(&run->attendant.streams)) {
        run->sandbox.used = run->attendant.used;
        sandbox_kill(&run->sandbox);
    } else {
        sandbox_end(&run->sandbox);
    }
    result = warden_stand_down(run->warden) ?: result;
    renames_end(&run->renames);
    covers_close(&run->covers);
    result = limits_settle(&run->limiter, result, &run->attendant.outcome);
    if (attend_finish(&run->attendant) < 0)
        result = -1;
    limits_report(&run->limiter);
    if (run->covers.lost)
        result =
            fail("stopped the command: %s was replaced on the host, and could not be hidden again\n"
                 "run the command again",
                 shown(run->covers.lost));
    net_drain(run->net);
    net_report(run->net);
    inner_end(&run->inner);
    if (run->attendant.outcome.status != 0)
        owners_explain_failure(run->plan);
    return result;
}

static void see_off(struct run *run) {
    sandbox_end(&run->sandbox);
    limits_free(&run->limiter);
}

static int conclude(struct run *run, struct plan *plan, int result) {
    const struct outcome *outcome = &run->attendant.outcome;
    if (!run->attendant.deserted)
        see_off(run);
    net_free(run->net);
    listener_close(&run->listener);
    keeper_end(&run->keeper);
    /* A command that was cut short may have left a cache's file half written. */
    bool keeps_caches = result >= 0 && !outcome->stopped && caches_were_written(plan, &run->live);
    /* With nothing to land or keep, tidying up need not wait for init to take the mounts down. */
    if (transaction_has_work(&run->transaction, plan) || keeps_caches)
        see_off(run);
    spent_set_aside(plan, &run->live);
    const char *why_all = reason_to_hold(plan, outcome, result < 0);
    if (transaction_end(&run->transaction, plan, &run->live, why_all) < 0 ||
        warden_end(run->warden, why_all) < 0)
        result = -1;
    caches_end(plan, &run->live, keeps_caches);
    live_run_empty(&run->live);
    see_off(run);
    live_run_end(&run->live);
    return result;
}

int supervise(struct plan *plan, char *const *argv, struct outcome *outcome) {
    struct run run = {
        .plan = plan,
        .argv = argv,
        .caches = &plan->caches,
        .mask = mask_secrets(&plan->secrets),
        .loop.epoll = -1,
        .live.dir = -1,
        .live.left = audit_left,
        .sandbox = NO_SANDBOX,
    };
    if (selftest_if_due(plan) < 0)
        return -1;
    run.net_policy = presets_expand(plan);
    run.listed = command_for_listing(&run);
    if (transaction_prepare(&run.transaction, plan, run.listed) < 0 ||
        warden_plan(plan, &run.warden) < 0)
        return -1;
    attend_block_signals(&run.attendant);
    int result = prepare(&run) < 0 ? -1 : run_command(&run);
    result = conclude(&run, plan, result);
    result = audit_end(result, &run.attendant.outcome);
    loop_close(&run.loop);
    *outcome = run.attendant.outcome;
    return result;
}
