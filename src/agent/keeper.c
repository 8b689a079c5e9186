#include "agent/keeper.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/parts.h"
#include "base/diag.h"
#include "base/fs.h"
#include "base/shortage.h"

enum {
    SHARE_EVERY_MS = 1000
};

static int lock_for(const struct plan *plan, bool wait) {
    return store_lock(path_parent(plan->agent.store), wait);
}

/* Takes in what killed runs left. Returns the number of those that are alive. */
static int settle_runs(const struct plan *plan, const struct live_run *live) {
    const char *runs = path_join(plan->agent.store, STORE_RUNS);
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, runs);
    int alive = dir ? 0 : -errno;
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (store_run_is_alive(dirfd(dir), entry->d_name)) {
            alive++;
            continue;
        }
        const char *run = path_join(runs, entry->d_name);
        const char *home = path_join(run, RUN_HOME);
        /* Unless a sweep has done so. */
        (void)rename(str_fmt("%s/%s/" RUN_HOME, path_parent(live->path), entry->d_name), home);
        int error = home_files_take(plan, run, home);
        /* The record goes first, or a half-removed home would count as deletions. */
        if (error < 0 || (error = home_files_forget(run)) < 0 ||
            (error = remove_tree(dirfd(dir), entry->d_name)) < 0)
            return error;
    }
    return alive;
}

/* The kept folder that `entry` lies in, or NULL. */
static const struct view_entry *kept_around(const struct plan *plan,
                                            const struct view_entry *entry) {
    VEC_EACH (other, &plan->view.entries)
        if (other != entry && other->kind == ENTRY_PRIVATE && other->from &&
            path_within(entry->path, other->path))
            return other;
    return NULL;
}

/* A toolchain or even the workspace may lie in the agent's folder, where earlier runs left things.
 */
static int clear_mount_point(const struct plan *plan, const struct view_entry *entry,
                             const struct view_entry *kept) {
    const char *path = path_below(entry->path, kept->path);
    bool is_file = entry->kind == ENTRY_FILE || entry->kind == ENTRY_LINK ||
                   (entry_is_host(entry) && !S_ISDIR(entry->source.st_mode));
    AUTO_CLOSE int dir = open_way(plan, kept->from, is_file ? path : path_join(path, "x"));
    const char *name = path_name(entry->path);
    struct stat info;
    if (dir < 0 || !is_file || fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return dir < 0 ? dir : 0;
    if (info.st_size > 0 && renameat(dir, name, dir, str_fmt("%s" SET_ASIDE, name)) == 0)
        return 0;
    return remove_tree(dir, name);
}

/* Returns how many there are in kept folders. Calls fail(). */
static int prepare_mounts(const struct plan *plan, bool alone) {
    int count = 0;
    VEC_EACH (entry, &plan->view.entries) {
        const struct view_entry *kept = kept_around(plan, entry);
        if (!kept)
            continue;
        count++;
        /* The other run's command could move the tree away before the cover is on it. */
        if (entry->covers_host && !alone)
            return fail("cannot protect %s while another run of this workspace has %s\n"
                        "wait for that run to end",
                        shown(entry->path), shown(kept->path));
        int error = view_at(&plan->view, path_parent(entry->path)) == kept
                        ? clear_mount_point(plan, entry, kept)
                        : 0;
        if (error < 0)
            return fail_errno(error, "cannot make room for %s in the agent's state: %m",
                              shown(entry->path));
    }
    return count;
}

static int enter_run(struct keeper *keeper, const struct plan *plan, const struct live_run *live) {
    keeper->run = str_fmt("%s/" STORE_RUNS "/%s", plan->agent.store, live->id);
    keeper->home = path_join(live->path, RUN_HOME);
    if ((keeper->run_lock = store_lock(keeper->run, false)) < 0)
        return keeper->run_lock;
    if (plan->agent.profile->patterns.count == 0)
        return 0;
    if ((mkdir(keeper->home, S_IRWXU) < 0 && errno != EEXIST) ||
        symlinkat(keeper->run, live->dir, RUN_HEIR) < 0)
        return -errno;
    return home_files_give(plan, keeper->run, keeper->home);
}

static void tell_of_login(struct keeper *keeper) {
    if (keeper->login_from)
        notice("took over %s's login from a run in %s", keeper->plan->agent.profile->name,
               shown(keeper->login_from));
    free_pointer(&keeper->login_from);
    keeper->login_from = NULL;
}

int keeper_begin(struct keeper *keeper, const struct plan *plan, const struct live_run *live) {
    if (!plan->agent.profile)
        return 0;
    *keeper = (struct keeper){plan, .store_lock = lock_for(plan, true), .run_lock = -1};
    int error = keeper->store_lock < 0 ? keeper->store_lock : store_create(plan);
    int others = error ?: settle_runs(plan, live);
    error = others < 0 ? others : copies_refresh(plan);
    error = error ?: login_share(plan, others > 0, &keeper->login_from);
    error = error ?: enter_run(keeper, plan, live);
    if (error == -EPROTO)
        return fail("the agent's state in %s is damaged, or from a later berm\n"
                    "upgrade berm, or remove it with its login: berm gc --profile %s",
                    shown(path_parent(plan->agent.store)), plan->agent.profile->name);
    if (error < 0)
        return fail_errno(error,
                          "cannot prepare the agent's state in %s: %m\n"
                          "%s, or start afresh: berm gc --profile %s --workspace %s",
                          shown(plan->agent.store), shortage_fix(error), plan->agent.profile->name,
                          shown(str_shell_word(plan->workspace)));
    tell_of_login(keeper);
    int mounts = prepare_mounts(plan, others == 0);
    if (mounts == 0) /* otherwise no other run may start until they are built */
        store_unlock(&keeper->store_lock);
    return mounts < 0 ? -1 : 0;
}

/* So that a run elsewhere does not go on with a token that this one has used up. */
static void share_now(struct timer *timer) {
    struct keeper *keeper = CONTAINER_OF(timer, struct keeper, timer);
    const void *mark = keep_mark();
    AUTO_UNLOCK int lock = lock_for(keeper->plan, false);
    if (lock >= 0)
        (void)login_share(keeper->plan, true, &keeper->login_from);
    keep_release(mark);
    loop_after(keeper->loop, timer, SHARE_EVERY_MS);
}

void keeper_watch(struct keeper *keeper, struct loop *loop) {
    if (!keeper->plan)
        return;
    store_unlock(&keeper->store_lock);
    if (keeper->plan->agent.profile->login.count == 0)
        return;
    keeper->loop = loop;
    keeper->timer.expired = share_now;
    loop_after(loop, &keeper->timer, SHARE_EVERY_MS);
}

void keeper_end(struct keeper *keeper) {
    const struct plan *plan = keeper->plan;
    if (!plan)
        return;
    if (keeper->loop)
        loop_cancel(keeper->loop, &keeper->timer);
    AUTO_UNLOCK int lock =
        keeper->store_lock >= 0 ? take_fd(&keeper->store_lock) : lock_for(plan, true);
    if (keeper->run_lock < 0)
        return;
    int error = lock < 0 ? lock : home_files_take(plan, keeper->run, keeper->home);
    if (error < 0) /* for the next run to take in */
        (void)rename(keeper->home, path_join(keeper->run, RUN_HOME));
    error = error ?: remove_tree(AT_FDCWD, keeper->run);
    error = error ?: login_share(plan, false, &keeper->login_from);
    store_unlock(&keeper->run_lock);
    tell_of_login(keeper);
    if (error < 0)
        say("cannot store the agent's state in %s: %s\n%s; the next run tries again",
            shown(plan->agent.store), strerror(-error), shortage_fix(error));
}
