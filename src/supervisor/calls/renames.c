#include "supervisor/calls/renames.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/programs/exec_call.h"
#include "base/channel.h"
#include "base/diag.h"
#include "base/fs.h"
#include "changes/layer.h"
#include "plan/view/owners.h"
#include "supervisor/calls/rename_call.h"

enum {
    REBUILDS_MAX = 2, /* for one call: an exchange moves two folders */
};

/* A folder on a writable overlay. */
struct target {
    char path[PATH_MAX];
    const char *layer; /* holds `files`; a relative one is in the run's folder */
    char in_layer[PATH_MAX];
    char other[PATH_MAX]; /* the call's other name */
};

/* The kernel refuses these with EBUSY, and rightly. */
static bool holds_mount(const struct view *view, const struct view_entry *tree, const char *path) {
    VEC_EACH (entry, &view->entries)
        if (path_within(entry->path, path) && !entry->in_layer)
            return true;
    return strings_have(&tree->pins, path);
}

static bool locate(const struct plan *plan, const char *path, struct target *target) {
    const struct view_entry *tree = view_at(&plan->view, path);
    if (!tree || tree->sealed || holds_mount(&plan->view, tree, path))
        return false;
    const struct cache *cache = tree->kind == ENTRY_CACHE ? cache_at(&plan->caches, path) : NULL;
    const char *place = cache ? cache_place(&plan->caches, cache) : ".";
    target->layer = cache ? plan->caches.overlays.at[cache->overlay].layer : tree->layer;
    snprintf(target->path, PATH_MAX, "%s", path);
    return target->layer && snprintf(target->in_layer, PATH_MAX, "%s/%s", place,
                                     path_below(path, tree->path)) < PATH_MAX;
}

/* A folder that began in a lower layer is either absent from the upper one or marked as a copy. */
static bool is_older(const struct renames *renames, const struct rename_end *end,
                     struct target *target) {
    if (!end->is_folder || !locate(renames->plan, end->path, target))
        return false;
    AUTO_CLOSE int layer = open_no_links(renames->run->dir, target->layer, O_PATH, 0);
    AUTO_CLOSE int files = open_no_links(layer, "files", O_PATH, 0);
    AUTO_CLOSE int folder = open_no_links(files, target->in_layer, O_RDONLY | O_DIRECTORY, 0);
    return folder < 0 || (layer_marks(folder) & (MARK_COPIED | MARK_OPAQUE)) == MARK_COPIED;
}

static bool has_entries(int root, const char *path) {
    AUTO_CLOSE int fd = rename_call_open(root, path, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : open_dir_no_links(fd, ".");
    return dir && dir_next(dir);
}

/* True if a folder must be rebuilt first; otherwise it answers the call. */
static bool examine(const struct renames *renames, const struct notified *call,
                    struct target *target) {
    struct rename_call rename;
    const struct rename_end *from = &rename.from;
    const struct rename_end *to = &rename.to;
    bool possible = rename_call_read(call, renames->root, &rename) &&
                    !path_within(to->path, from->path) && !path_within(from->path, to->path) &&
                    locate(renames->plan, from->path, target) &&
                    locate(renames->plan, to->path, target);
    bool exchange = possible && rename.flags == RENAME_EXCHANGE;
    if (!possible ||
        !(is_older(renames, from, target) || (exchange && is_older(renames, to, target)))) {
        notified_go_on(call);
        return false;
    }
    if (!exchange && to->is_folder && has_entries(renames->root, to->path)) {
        notified_return(call, -ENOTEMPTY);
        return false;
    }
    snprintf(target->other, PATH_MAX, "%s", (str_eq(target->path, to->path) ? from : to)->path);
    return notified_waits(call);
}

static void tell_failure(struct renames *renames, int error) {
    if (renames->told_failure || error == -EACCES || error == -ENOENT)
        return;
    renames->told_failure = true;
    const char *path = shown(renames->path);
    if (error == -EOVERFLOW)
        notice("cannot rename %s: something in it has another owner or group\n%s", path,
               owners_fix(renames->plan, renames->path));
    else if (error == -ENOSPC || error == -EDQUOT)
        notice("cannot rename %s: on an overlay that takes a copy, and there is no room\n"
               "free some space in %s, or write straight through: --live",
               path, shown(renames->plan->places->state));
    else
        notice("cannot rename %s on an overlay: %s\nto write straight through instead: --live",
               path, error == -ELOOP ? "it is nested too deeply" : strerror(-error));
}

/* The kernel cannot move a process's current folder from one layer to another. */
static void tell_of_lost_cwd(struct renames *renames) {
    AUTO_CLOSE int proc = renames->told_cwd ? -1 : rename_call_open(renames->root, "/proc", O_PATH);
    AUTO_CLOSEDIR DIR *processes = proc < 0 ? NULL : open_dir_no_links(proc, ".");
    for (struct dirent *entry; processes && !renames->told_cwd && (entry = dir_next(processes));) {
        char link[NAME_MAX + sizeof("/cwd")];
        char cwd[PATH_MAX] = "";
        snprintf(link, sizeof(link), "%s/cwd", entry->d_name);
        if (!isdigit((unsigned char)*link) || readlinkat(proc, link, cwd, sizeof(cwd) - 1) < 0 ||
            !str_ends(cwd, " (deleted)"))
            continue;
        cwd[strlen(cwd) - strlen(" (deleted)")] = '\0';
        renames->told_cwd = path_within(cwd, renames->path);
        if (renames->told_cwd)
            notice("process %s was in %s while that was renamed, and cannot follow on an overlay\n"
                   "have it change to the new name, or write straight through: --live",
                   entry->d_name, shown(cwd));
    }
}

static void drop_first(struct renames *renames) {
    struct waiting_rename *served = renames->first;
    renames->first = served->next;
    free(served);
}

/* After EXDEV many tools copy and delete instead, which needs both room and a whole folder. */
static void give_up(struct renames *renames, int error, bool whole) {
    tell_failure(renames, error);
    if (error == -ENOSPC || error == -EDQUOT || error == -EACCES)
        notified_return(&renames->first->call, error);
    else if (!whole)
        notified_return(&renames->first->call, -EIO);
    else
        notified_go_on(&renames->first->call);
    drop_first(renames);
}

static void reap_helper(struct renames *renames) {
    if (renames->helper > 0 && kill(renames->helper, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(renames->helper, NULL, 0));
    renames->helper = 0;
    loop_drop(renames->loop, &renames->results);
}

static int start_helper(struct renames *renames) {
    renames->helper = rebuilder_start(&renames->job, &renames->results.fd);
    int error = renames->helper < 0 ? renames->helper
                                    : loop_watch(renames->loop, &renames->results, EPOLLIN);
    if (error < 0)
        reap_helper(renames);
    return error;
}

static int start_rebuild(struct renames *renames, const struct target *target) {
    struct rebuild_job *job = &renames->job;
    *job = (struct rebuild_job){renames->plan, renames->sandbox, renames->path, renames->other,
                                .lock = -1};
    snprintf(renames->other, sizeof(renames->other), "%s", target->other);
    snprintf(renames->path, sizeof(renames->path), "%s", target->path);
    renames->layer = target->layer;
    const void *mark = keep_mark();
    const char *layer = path_join(renames->run->path, target->layer);
    job->lock = rebuild_begin(layer, target->in_layer, &job->spare);
    int error = job->lock < 0 ? job->lock : start_helper(renames);
    if (error < 0 && job->lock >= 0) {
        rebuild_end(layer);
        close_fd(&job->lock);
    }
    keep_release(mark);
    return error;
}

static void serve(struct renames *renames) {
    while (renames->first && renames->helper == 0) {
        struct waiting_rename *first = renames->first;
        struct target target;
        bool needed = false;
        if (first->rebuilds++ < REBUILDS_MAX)
            needed = examine(renames, &first->call, &target);
        else
            notified_go_on(&first->call);
        int error = needed ? start_rebuild(renames, &target) : 0;
        if (!needed)
            drop_first(renames);
        else if (error < 0)
            give_up(renames, error, error != -EBUSY);
    }
}

static void on_result(struct watch *watch, uint32_t events) {
    (void)events;
    struct renames *renames = CONTAINER_OF(watch, struct renames, results);
    struct rebuild_result result;
    if (channel_receive(watch->fd, &result, sizeof(result), NULL) != sizeof(result))
        result = (struct rebuild_result){-ECANCELED, false};
    reap_helper(renames);
    if (!result.put_back && !renames->job.only_put_back) {
        renames->job.only_put_back = true;
        renames->first_error = result.error;
        if (start_helper(renames) == 0)
            return;
    }
    if (result.put_back) { /* otherwise the note stays, for rebuild_recover */
        const void *mark = keep_mark();
        rebuild_end(path_join(renames->run->path, renames->layer));
        keep_release(mark);
    }
    close_fd(&renames->job.lock);
    tell_of_lost_cwd(renames);
    if (result.error < 0)
        give_up(renames, renames->job.only_put_back ? renames->first_error : result.error,
                result.put_back);
    serve(renames);
}

void renames_hear(struct renames *renames, const struct notified *call) {
    if (!renames->began) {
        AUTO_CLOSE int root = exec_call_root(call);
        if (root < 0 || !notified_waits(call)) {
            notified_go_on(call);
            return;
        }
        renames->began = true;
        renames->root = take_fd(&root);
        renames->job.lock = -1;
        renames->results = (struct watch){-1, on_result, 0};
    }
    if (renames->plan->nests && !renames->first) { /* an inner sandbox has a root of its own */
        close_fd(&renames->root);
        renames->root = exec_call_root(call);
    }
    struct target target;
    if (renames->first && !examine(renames, call, &target))
        return;
    struct waiting_rename **end = &renames->first;
    /* A thread waits in one call at a time, so an earlier one of its own was interrupted. */
    while (*end && (*end)->call.thread != call->thread)
        end = &(*end)->next;
    if (!*end)
        *end = xalloc(sizeof(**end));
    (*end)->call = *call;
    (*end)->rebuilds = 0;
    serve(renames);
}

void renames_end(struct renames *renames) {
    if (!renames->began)
        return;
    renames->began = false;
    reap_helper(renames);
    close_fd(&renames->job.lock);
    close_fd(&renames->root);
    while (renames->first)
        drop_first(renames);
}
