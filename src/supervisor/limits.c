#include "supervisor/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "audit/events.h"
#include "base/channel.h"
#include "base/diag.h"
#include "limits/allocate.h"
#include "limits/walk.h"
#include "supervisor/limit_log.h"

enum {
    /* A run that is over sooner, and has no limit to meet, never pays for a watcher. */
    WATCHER_DELAY_MS = 100,
    UNUSUAL_DISK_LEAST = 256 << 20,
    WORTH_A_WALK = 1 << 20,
};

static struct board *board_of(struct limiter *limiter) {
    return limiter->watcher.board ? limiter->watcher.board : &limiter->board;
}

int limits_prepare(struct limiter *limiter, const struct plan *plan, const struct live_run *live) {
    struct limits *limits = &limiter->limits;
    *limits = plan->limits;
    const struct limit *cpus = &limits->of[LIMIT_CPUS];
    int error = limits->cpu_home.path
                    ? cgroups_add_cpu(&limiter->groups, &limits->cpu_home, live->id, cpus->max)
                    : 0;
    if (error < 0)
        return fail_errno(error,
                          "%s: cannot set up a cgroup below %s (%m), so nothing was run\n"
                          "remove the limit to run without it",
                          cpus->origin, shown(limits->cpu_home.path));
    if (limits->memory_home.path &&
        (error = cgroups_add_memory(&limiter->groups, &limits->memory_home, live->id)) < 0)
        notice("cannot set up a cgroup below %s (%s), so berm watches the command's memory itself",
               shown(limits->memory_home.path), strerror(-error));
    if (limits->fence_home.path &&
        (error = cgroups_add_fence(&limiter->groups, &limits->fence_home, live->id)) < 0)
        return fail_errno(error,
                          "--allow-nested: cannot give the command a cgroup of its own below %s "
                          "(%m)\nstart berm with: " CGROUP_ADVICE,
                          shown(limits->fence_home.path));
    return 0;
}

void limits_survey(struct limiter *limiter, const struct plan *plan, const struct live_run *live) {
    VEC_EACH (entry, &plan->view.entries)
        if (entry->kind == ENTRY_PRIVATE)
            disks_add(&limiter->disks,
                      (struct watched_folder){
                          path_join(live->path, sandbox_private_name(plan, entry)), entry->path,
                          .kind = entry->from ? FOLDER_LAYER : FOLDER_TEMPORARY});
    VEC_EACH (entry, &plan->view.entries) {
        mode_t mode = entry->source.st_mode;
        if (entry->kind != ENTRY_WRITE || !(S_ISDIR(mode) || S_ISREG(mode)))
            continue;
        struct watched_folder folder = {entry->from ? entry->from : entry->path, entry->path,
                                        .kind = FOLDER_HOST};
        if (entry->layer) {
            folder.path = path_join(path_join(live->path, entry->layer), "files");
            folder.kind = FOLDER_LAYER;
            folder.began_empty = *entry->layer != '/'; /* else it is a session's */
        }
        disks_add(&limiter->disks, folder);
    }
    VEC_EACH (overlay, &plan->caches.overlays)
        disks_add(&limiter->disks,
                  (struct watched_folder){str_fmt("%s/%s/files", live->path, overlay->layer),
                                          str_eq(overlay->top, "/") ? "" : overlay->top,
                                          .kind = FOLDER_LAYER, .began_empty = true});
}

static bool needs_watcher(const struct limiter *limiter) {
    const struct limit *of = limiter->limits.of;
    return of[LIMIT_MEMORY].max || of[LIMIT_TIME].max || of[LIMIT_DISK].max;
}

static void stop_listening(struct limiter *limiter) {
    loop_watch(limiter->loop, &limiter->reports, 0);
    loop_cancel(limiter->loop, &limiter->delay);
}

static void lose_watcher(struct limiter *limiter, const char *why) {
    stop_listening(limiter);
    audit_gap("memory and disk", why);
    limiter->unwatched = needs_watcher(limiter);
    if (limiter->unwatched)
        kill(limiter->sandbox->init, SIGKILL);
    else
        notice("the command's use of the disk is not being watched: %s", why);
}

/* Returns a negative errno if there was none to take. */
static int take_report(struct limiter *limiter) {
    struct limit_report report;
    ssize_t size = channel_receive(limiter->watcher.channel, &report, sizeof(report), NULL);
    if (size != sizeof(report))
        return size < 0 ? (int)size : -EBADMSG;
    if (report.action == ACTION_SAMPLED) {
        log_sample(limiter->watcher.board);
        return 0;
    }
    log_limit(limiter, report.kind, limit_actions[report.action], report.value, report.text);
    if (report.action == ACTION_GREW)
        limiter->logged_growth = true;
    else
        notice("%s", report.text);
    return 0;
}

static void report_ready(struct watch *watch, uint32_t events) {
    (void)events;
    struct limiter *limiter = CONTAINER_OF(watch, struct limiter, reports);
    if (take_report(limiter) == -EPIPE)
        lose_watcher(limiter, "the process that did so was killed");
}

static uint64_t unusual_disk(void) {
    struct audit_usage usual = {0};
    (void)audit_usual(&usual);
    return most(UNUSUAL_DISK_LEAST, AUTO_FACTOR * usual.temporary);
}

static int start_watcher(struct limiter *limiter) {
    const struct sandbox *sandbox = limiter->sandbox;
    struct watcher_job job = {
        .limits = &limiter->limits,
        .groups = &limiter->groups,
        .disks = &limiter->disks,
        .unusual_disk = unusual_disk(),
        .began = limiter->began,
        .init = sandbox->init,
        .users = sandbox->users,
        .mounts = sandbox->mounts,
        .ipc = sandbox->ipc,
    };
    int error = watcher_start(&job, &limiter->watcher);
    limiter->reports = (struct watch){limiter->watcher.channel, report_ready, 0};
    return error < 0 ? error : loop_watch(limiter->loop, &limiter->reports, EPOLLIN);
}

static void delay_over(struct timer *timer) {
    struct limiter *limiter = CONTAINER_OF(timer, struct limiter, delay);
    int error = limiter->board.stopped_at ? 0 : start_watcher(limiter);
    if (error < 0)
        lose_watcher(limiter, strerror(-error));
}

static void settle_auto_memory(struct limits *limits) {
    struct audit_usage usual;
    if (audit_usual(&usual))
        limits->of[LIMIT_MEMORY].max = most(AUTO_FACTOR * usual.memory, AUTO_LEAST);
    else
        notice("%s: this command has no usual peak yet, so this run has no memory limit",
               limits->of[LIMIT_MEMORY].origin);
}

int limits_start(struct limiter *limiter, const struct sandbox *sandbox, struct loop *loop) {
    const struct limit *of = limiter->limits.of;
    limiter->sandbox = sandbox;
    limiter->loop = loop;
    if (limiter->limits.pinned &&
        sched_setaffinity(sandbox->init, sizeof(cpu_set_t), &limiter->limits.cores) < 0)
        return fail("%s: cannot keep the command to its cores (%m), so nothing was run\n"
                    "remove the limit to run without it",
                    of[LIMIT_CPUS].origin);
    if (limiter->limits.memory_auto)
        settle_auto_memory(&limiter->limits);
    int error = limiter->groups.memory && of[LIMIT_MEMORY].max
                    ? cgroups_limit_memory(&limiter->groups, of[LIMIT_MEMORY].max)
                    : 0;
    if (error < 0 || (error = cgroups_admit(&limiter->groups, sandbox->init)) < 0)
        return fail_errno(error, "cannot put the sandbox in its cgroup (%m), so nothing was run\n"
                                 "remove --memory and --cpus to run without them");
    limiter->began = now_ms();
    if (needs_watcher(limiter) || of[LIMIT_PIDS].origin || limiter->groups.count > 0) {
        error = start_watcher(limiter);
        return error < 0 ? fail_errno(error, "cannot watch the command's limits (%m), so nothing "
                                             "was run\nremove them to run without them")
                         : 0;
    }
    uint64_t delay = WATCHER_DELAY_MS;
    for (const struct disk *disk = limiter->disks.at;
         disk < limiter->disks.at + limiter->disks.count; disk++)
        delay = least(delay, (uint64_t)watcher_pause_ms(disk->start[BYTES].free, false));
    limiter->delay.expired = delay_over;
    loop_after(loop, &limiter->delay, (int64_t)delay);
    return 0;
}

void limits_hear(struct limiter *limiter, const struct notified *call) {
    AUTO_BUF struct buf why = {0};
    enum allocation_answer answer =
        allocation_judge(call, &limiter->disks, &limiter->limits, &limiter->allocated, &why);
    if (answer == ALLOCATION_FITS) {
        notified_go_on(call);
    } else if (answer == ALLOCATION_HOPELESS) {
        log_limit(limiter, LIMIT_DISK, limit_actions[ACTION_REFUSED], 0, buf_str(&why));
        notified_return(call, -ENOSPC);
    } else {
        if (board_claim(board_of(limiter), LIMIT_DISK))
            board_explain(board_of(limiter), 0, &why);
        if (limiter->sandbox->init > 0)
            kill(limiter->sandbox->init, SIGKILL);
    }
}

static void check_memory_at_end(struct limiter *limiter) {
    struct board *board = &limiter->board;
    uint64_t limit = limiter->limits.of[LIMIT_MEMORY].max;
    if (!limit || !cgroups_ran_out(&limiter->groups, limit) || !board_claim(board, LIMIT_MEMORY))
        return;
    AUTO_BUF struct buf text = {0};
    board->memory_peak = limit;
    describe_memory_stop(&limiter->limits, &board->last_use, limit, &text);
    board_explain(board, limit, &text);
}

/* The command may have ended between two looks. One that succeeded is not failed for a disk that is
 * nearly full, since its temporary files are about to go. */
static void check_disk_at_end(struct limiter *limiter, bool watched, bool succeeded) {
    struct board *board = &limiter->board;
    struct disks *disks = &limiter->disks;
    uint64_t limit = limiter->limits.of[LIMIT_DISK].max;
    disks_refresh(disks);
    bool low = false;
    for (const struct disk *disk = disks->at; disk < disks->at + disks->count; disk++)
        low = low || (!succeeded && (disk_is_low(disk, BYTES) || disk_is_low(disk, FILES)));
    if (!watched && !low && disk_growth(disks->at, BYTES) < WORTH_A_WALK)
        return;
    struct tally tally;
    disks_open(disks);
    (void)walk_disks(
        &(struct walk_order){disks, .temporary_only = !limit && !low, .slack = WORTH_A_WALK},
        &tally);
    disks_close(disks);
    board->temporary = tally.temporary;
    board->disk = most(tally_total(disks, &tally, BYTES), limit || low ? 0 : board->disk);
    AUTO_BUF struct buf text = {0};
    if (!limiter->logged_growth && board->disk >= unusual_disk()) {
        describe_disk_use(disks, &tally, &text);
        log_limit(limiter, LIMIT_DISK, limit_actions[ACTION_GREW], board->disk, buf_str(&text));
        buf_resize(&text, 0);
    }
    struct disk_verdict verdict = disks_judge(disks, &tally, true, limit);
    if (!verdict.stop || (verdict.low && succeeded) || !board_claim(board, LIMIT_DISK))
        return;
    describe_disk_stop(disks, &tally, &verdict, &limiter->limits, &text);
    board_explain(board, board->disk, &text);
}

int limits_settle(struct limiter *limiter, int result, struct outcome *outcome) {
    struct board *board = &limiter->board;
    bool watched = limiter->watcher.board;
    stop_listening(limiter);
    if (watched && fcntl(limiter->watcher.channel, F_SETFL, O_NONBLOCK) == 0)
        while (take_report(limiter) == 0)
            continue;
    watcher_end(&limiter->watcher, board);
    check_memory_at_end(limiter);
    if (!board->stopped_at)
        check_disk_at_end(limiter, watched, result == 0 && outcome->status == 0);
    if (watched || board->temporary)
        log_sample(board);
    log_peaks(limiter);
    if (cgroups_times_throttled(&limiter->groups) > 0)
        log_limit(limiter, LIMIT_CPUS, "throttled", 0, "the command was paused to keep to --cpus");
    enum limit_kind kind = board->stopped_at;
    if (kind == LIMIT_NONE)
        return limiter->unwatched ? fail("stopped the command: the process that enforced its "
                                         "limits was killed\nrun the command again")
                                  : result;
    log_limit(limiter, kind, limit_actions[ACTION_STOPPED], board->stop.value, board->stop.text);
    *outcome = (struct outcome){
        .status = W_EXITCODE(kind == LIMIT_TIME ? EXIT_TIME_LIMIT : EXIT_OTHER_LIMIT, 0),
        .stopped = limit_words[kind].stopped,
    };
    return 0;
}

void limits_report(const struct limiter *limiter) {
    const struct board *board = &limiter->board;
    if (board->explained)
        say("%s", board->stop.text);
    else if (board->stopped_at)
        say("stopped the command at %s", limit_words[board->stopped_at].stopped);
}

void limits_free(struct limiter *limiter) {
    watcher_end(&limiter->watcher, &limiter->board);
    cgroups_remove(&limiter->groups);
}
