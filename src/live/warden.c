#include "live/warden.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/shortage.h"
#include "live/parts.h"
#include "sandbox/errand.h"
#include "state/state.h"

/* The host's files are told from the command's only from the first tick of a calm on. */
enum {
    BUSY_TICK_MS = 25,
    CALM_TICK_MS = 100,
    TICKS_PER_COST = 100, /* so that watching takes at most a hundredth of a CPU */
};

void warden_give_up(struct warden *warden, const char *what, const char *path, int error) {
    if (warden->lost)
        return;
    struct buf text = {0};
    buf_printf(&text, "cannot %s ", what);
    buf_add_shown(&text, path, strlen(path), "");
    buf_printf(&text, ": %s", strerror(-error));
    warden->lost = text.data;
    if (warden->loop && warden->sandbox->init > 0)
        kill(warden->sandbox->init, SIGKILL);
}

void warden_remind(struct warden *warden) {
    int64_t due = warden->pending_count > 0 ? warden->pending->due : INT64_MAX;
    for (size_t i = 0; i < warden->shield_count; i++)
        if (warden->shields[i].check_at && warden->shields[i].check_at < due)
            due = warden->shields[i].check_at;
    if (warden->loop && due < INT64_MAX)
        loop_after(warden->loop, &warden->verdicts, due > now_ms() ? due - now_ms() : 0);
}

static void on_verdicts_due(struct timer *timer) {
    verdicts_give(CONTAINER_OF(timer, struct warden, verdicts), false);
}

static void on_tick(struct timer *timer) {
    struct warden *warden = CONTAINER_OF(timer, struct warden, tick);
    struct calm *calm = &warden->calm;
    bool slept = calm_check(calm);
    scanner_tick(warden);
    shields_refresh_again(warden);
    int64_t since = calm->since;
    if (since && !calm->caught_up && scanner_catch_up(warden))
        calm->caught_up = calm->since == since;
    if (warden->publish_at && warden->publish_at <= now_ms()) {
        const void *mark = keep_mark();
        custody_publish(warden);
        keep_release(mark);
    }
    if (warden->unrecorded)
        (void)records_update(warden);
    int64_t pause = slept ? CALM_TICK_MS : BUSY_TICK_MS;
    int64_t least = calm->cost * TICKS_PER_COST / 1000000;
    loop_after(warden->loop, timer, least > pause && least < 1000 ? least : pause);
}

int warden_open_tree(struct warden *warden) {
    struct change_set *tree = &warden->tree;
    *tree = (struct change_set){.folder = path_join(warden->places->state, "empty"),
                                .dir = -1,
                                .workspace = warden->custody.workspace};
    (void)mkdir(tree->folder, S_IRWXU);
    VEC_EACH (each, &warden->custody.roots) {
        struct set_root root = *each;
        root.tree = open_no_links(AT_FDCWD, root.path, O_PATH | O_DIRECTORY, 0);
        root.layer = open_no_links(AT_FDCWD, tree->folder, O_RDONLY | O_DIRECTORY, 0);
        if (root.tree < 0 || root.layer < 0)
            return fail_errno(root.tree < 0 ? root.tree : root.layer, "cannot open %s: %m",
                              shown(root.tree < 0 ? root.path : tree->folder));
        VEC_PUSH(&tree->roots, root);
    }
    warden->job = (struct gate_job){.places = warden->places,
                                    .set = tree,
                                    .strict = warden->is_strict,
                                    .verdict = keep_alloc(sizeof(struct verdict))};
    return 0;
}

static void add_root(struct warden *warden, const char *path, bool is_git_dir) {
    const struct view_entry *entry = path ? view_at(&warden->plan->view, path) : NULL;
    if (entry && entry->kind == ENTRY_WRITE && !set_root_of(&warden->custody, path))
        VEC_PUSH(&warden->custody.roots, {path, -1, -1, is_git_dir});
}

/* Only a grant of the very trigger counts, not one of a folder around it. */
static void find_granted(struct warden *warden) {
    settings grants = policy_list(warden->plan->policy, KEY_WRITE);
    VEC_EACH (grant, &grants) {
        const char *real = NULL;
        const struct set_root *root = NULL;
        path_links links = {0};
        struct stat info;
        if (path_resolve(grant->value, &real, &links) < 0 || lstat(real, &info) < 0 ||
            !(root = set_root_of(&warden->tree, real)))
            continue;
        bool is_led = false; /* by a link that an earlier command may have made */
        VEC_EACH (link, &links)
            is_led |= set_root_of(&warden->tree, link->path) != NULL;
        const char *relative = path_below(real, root->path);
        const struct trigger *trigger =
            root->is_git_dir ? trigger_in_git_folder(relative) : trigger_find(relative).trigger;
        if (!is_led && ((trigger && !(trigger->traits & TRIGGER_ITSELF)) ||
                        gate_leads_to(warden->survey, real, info.st_mode)))
            VEC_PUSH(&warden->granted, real);
    }
}

static void note_reach(struct warden *warden) {
    const struct plan *plan = warden->plan;
    VEC_EACH (entry, &plan->view.entries)
        if (entry->kind == ENTRY_HIDDEN && entry->origin == FROM_PROTECTION)
            VEC_PUSH(&warden->inventory.closed, entry->path);
    /* Some filesystems give every file one owner, whoever makes it. */
    const struct view_entry *tree = view_at(&plan->view, plan->workspace);
    uid_t owner = tree->idmapped ? 0 : plan->identity.uid;
    warden->owner = tree->source.st_uid == owner ? (int64_t)owner : -1;
}

int warden_plan(struct plan *plan, struct warden **made) {
    *made = NULL;
    if (!plan->live)
        return 0;
    struct warden *warden = keep_alloc(sizeof(*warden));
    warden->places = plan->places;
    warden->plan = plan;
    warden->calm.processes = -1;
    warden->inventory.is_strict = warden->is_strict =
        str_eq(policy_value(plan->policy, KEY_GATE), "strict");
    warden->custody = (struct change_set){
        .folder = path_join(wardens_folder(plan->places),
                            str_fmt("%s%s", new_set_id(plan->places), new_set_id(plan->places))),
        .dir = -1,
        .workspace = plan->workspace,
        .session = "",
        .index_path = "",
        .index_was = ""};
    warden->custody.began = warden->custody.since = wall_clock();
    add_root(warden, plan->workspace, false);
    add_root(warden, plan->common_dir, true);
    if (warden->custody.roots.count == 0)
        return 0;
    if (warden_open_tree(warden) < 0)
        return -1;
    trigger_list found = {0};
    unsigned mark = shortage_mark();
    note_reach(warden);
    inventory_take(&warden->inventory, &warden->tree,
                   workspace_state(plan->places, plan->workspace), &found);
    protect_survey(warden, &found);
    find_granted(warden);
    protect_plan(warden, plan, &found);
    if (shortage_since(mark))
        return fail_errno(shortage_since(mark),
                          "cannot find all of the triggers to protect: %m\n%s, and try again",
                          shortage_fix(shortage_since(mark)));
    *made = warden;
    return 0;
}

static int cannot_record(const struct warden *warden, int error) {
    return fail_errno(error,
                      "cannot write to %s: %m\n"
                      "free some space there, or set XDG_STATE_HOME to another disk",
                      shown(warden->custody.folder));
}

int warden_begin(struct warden *warden, const struct live_run *run, const char *command) {
    if (!warden)
        return 0;
    warden->custody.id = run->id;
    warden->custody.command = command;
    snprintf(warden->set_id, sizeof(warden->set_id), "%s", run->id);
    int error = records_begin(warden);
    if (error < 0)
        return cannot_record(warden, error);
    const void *mark = keep_mark();
    gate_note_commits(&warden->job, &warden->commits);
    keep_release(mark);
    for (size_t i = 0; i < warden->shield_count; i++)
        if (warden->shields[i].is_config)
            config_remember(warden, warden->shields[i].path);
    return 0;
}

static int open_processes(void *context) {
    const struct warden *warden = context;
    return setns(warden->sandbox->mounts, CLONE_NEWNS) < 0
               ? -errno
               : open_no_links(AT_FDCWD, "/proc", O_PATH, 0);
}

int warden_watch(struct warden *warden, const struct sandbox *sandbox, struct loop *loop) {
    if (!warden)
        return 0;
    warden->sandbox = sandbox;
    warden->loop = loop;
    warden->hears = sandbox->notifications >= 0 && (warden->plan->reported & CALLS_RENAME);
    /* Unheard, git could not edit a shielded config. Its edits are then judged afterwards. */
    for (size_t i = 0; !warden->hears && i < warden->shield_count; i++)
        if (warden->shields[i].is_config && warden->shields[i].kind == SHIELD_SEAL)
            shield_drop(warden, &warden->shields[i]);
    int error = shield_raise(warden, NULL);
    warden->verdicts.expired = on_verdicts_due;
    warden->tick.expired = on_tick;
    scanner_open(warden);
    if (error < 0)
        return fail_errno(error, "cannot make the workspace's triggers read-only: %m\n"
                                 "run without --live");
    if ((error = records_update(warden)) < 0)
        return cannot_record(warden, error);
    warden->calm.processes = sandbox_errand(sandbox, open_processes, warden);
    loop_after(loop, &warden->tick, BUSY_TICK_MS);
    sentinel_start(warden);
    warden->has_begun = true;
    return 0;
}

int warden_stand_down(struct warden *warden) {
    if (!warden || !warden->loop)
        return 0;
    struct calm *calm = &warden->calm;
    int result = warden->lost ? fail("stopped the command: %s", warden->lost) : 0;
    close_fd(&calm->processes);
    (void)calm_check(calm);
    calm_from(calm, wall_clock());
    scanner_close(warden);
    loop_cancel(warden->loop, &warden->verdicts);
    loop_cancel(warden->loop, &warden->tick);
    warden->loop = NULL;
    return result;
}

int warden_end(struct warden *warden, const char *why_all) {
    if (!warden)
        return 0;
    (void)warden_stand_down(warden);
    sentinel_stop(warden);
    if (warden->has_begun)
        return warden_conclude(warden, why_all);
    records_remove(warden);
    return 0;
}
