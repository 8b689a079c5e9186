#include "supervisor/caches.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "changes/layer.h"
#include "changes/rebuild.h"
#include "landing/rights.h"
#include "plan/view/past_grants.h"
#include "policy/mode.h"
#include "sandbox/sandbox.h"
#include "state/fitness.h"
#include "state/state.h"

#define NEW_LAYER "new-cache-layer"

static const struct record_type told_record = {"cache-notice", 1};

static void tell_once(const struct plan *plan, const strings *texts) {
    const char *folder = workspace_state(plan->places, plan->workspace);
    const char *all = strings_join(texts, "\n");
    AUTO_BUF struct buf told = {0};
    (void)record_read(folder, &told_record, &told);
    if (policy_is_on(plan->policy, KEY_QUIET) || str_eq(buf_str(&told), all))
        return;
    VEC_EACH (text, texts)
        notice("%s", *text);
    buf_resize(&told, 0);
    buf_add_str(&told, all);
    (void)record_write(folder, &told_record, &told);
}

int caches_begin(const struct plan *plan) {
    int error = past_grants_note(plan);
    if (error < 0)
        return fail_errno(error,
                          "cannot write to %s: %m\n"
                          "free some space there, or set XDG_STATE_HOME to another disk",
                          shown(plan->places->state));
    if (plan->caches.losses.count > 0)
        tell_once(plan, &plan->caches.losses);
    if (plan->caches.store.layers.count > 0)
        cache_store_touch(&plan->caches.store);
    return 0;
}

static const char *private_place(const struct plan *plan, const struct cache *cache) {
    const struct view_entry *on =
        view_at(&plan->view, cache->removed ? path_parent(cache->path) : cache->path);
    if (!on || on->kind != ENTRY_PRIVATE)
        return NULL;
    return path_join(sandbox_private_name(plan, on), path_below(cache->path, on->path));
}

static bool was_written(const struct live_run *run, const char *path) {
    AUTO_CLOSEDIR DIR *dir = path ? open_dir_no_links(run->dir, path) : NULL;
    return dir ? dir_next(dir) != NULL : path && errno == EACCES;
}

static bool was_made_again(const struct plan *plan, const struct live_run *run,
                           const struct cache *cache) {
    return cache->removed && was_written(run, private_place(plan, cache));
}

/* Where the command's writes to a cache went, in the run's folder. */
static const char *written_at(const struct plan *plan, const struct live_run *run,
                              const struct cache *cache) {
    if ((!cache->mounted && !cache->removed) || was_made_again(plan, run, cache))
        return private_place(plan, cache);
    const struct cache_overlay *overlay = &plan->caches.overlays.at[cache->overlay];
    return path_join(path_join(overlay->layer, "files"), path_below(cache->key, overlay->top));
}

bool caches_were_written(const struct plan *plan, const struct live_run *run) {
    VEC_EACH (cache, &plan->caches.list)
        if (run->dir >= 0 && was_written(run, written_at(plan, run, cache)))
            return true;
    return false;
}

/* One cache's path may lead through what the command wrote to another. */
static int open_or_make(const struct live_run *run, const char *path) {
    AUTO_CLOSE int parent = str_eq(path, "/") ? fcntl(run->dir, F_DUPFD_CLOEXEC, 0)
                                              : open_or_make(run, path_parent(path));
    const char *name = str_eq(path, "/") ? NEW_LAYER : path_name(path);
    if (parent < 0)
        return parent;
    if (mkdirat(parent, name, S_IRWXU) == 0)
        (void)!fchmodat(parent, name, 0755, 0); /* root's runs read it as another user */
    else if (errno != EEXIST)
        return -errno;
    return open_no_links(parent, name, O_PATH | O_DIRECTORY, 0);
}

static int move_to_layer(const struct live_run *run, const char *from, const char *key) {
    AUTO_CLOSE int parent =
        open_no_links(run->dir, keep_copy(from, (size_t)(strrchr(from, '/') - from)), O_PATH, 0);
    struct stat info;
    if (parent < 0 || fstatat(parent, path_name(from), &info, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISDIR(info.st_mode))
        return 0;
    AUTO_CLOSE int to = open_or_make(run, path_parent(key));
    return to < 0 ? to : renameat(parent, path_name(from), to, path_name(key)) < 0 ? -errno : 0;
}

static int keep_cache(const struct plan *plan, const struct live_run *run,
                      const struct cache *cache) {
    const char *from = written_at(plan, run, cache);
    if (was_made_again(plan, run, cache)) {
        AUTO_CLOSE int folder = open_no_links(run->dir, from, O_RDONLY | O_DIRECTORY, 0);
        int error = folder < 0 ? folder : layer_mark(folder, MARK_OPAQUE);
        if (error < 0)
            return error;
    }
    return move_to_layer(run, from, cache->key);
}

static int keep_writes(struct plan *plan, const struct live_run *run) {
    struct cache_plan *caches = &plan->caches;
    VEC(const struct cache *) written = {0};
    VEC_EACH (cache, &caches->list)
        if (was_written(run, written_at(plan, run, cache)))
            VEC_PUSH(&written, cache);
    if (written.count == 0)
        return 0;
    const char *unfit = state_unfit_for_layers(plan->places);
    if (unfit) {
        const char *text = cache_loss_of_state(plan, unfit);
        tell_once(plan, &(strings){&text, 1, 1});
        return 0;
    }
    claim_own_files(); /* Go, for one, makes its folders read-only */
    int error = 0;
    VEC_EACH (overlay, &caches->overlays)
        error = error < 0 ? error : rebuild_recover(path_join(run->path, overlay->layer));
    VEC_EACH (cache, &written)
        error = error < 0 ? error : keep_cache(plan, run, *cache);
    const char *layer = path_join(run->path, NEW_LAYER);
    return error < 0 || access(layer, F_OK) < 0 ? error : cache_store_add(&caches->store, layer);
}

void caches_end(struct plan *plan, const struct live_run *run, bool keep) {
    keep = keep && run->dir >= 0 && policy_in_phase(plan->policy, "edit");
    int error = keep ? keep_writes(plan, run) : 0;
    if (error < 0)
        notice("cannot keep what this run added to caches, in %s: %s\n"
               "see what berm stores, and free space: berm gc",
               shown(plan->caches.store.folder), strerror(-error));
    cache_store_close(&plan->caches.store);
}
