/* Which caches are mounted, and on which overlays. */
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "plan/steps.h"
#include "state/fitness.h"

const struct cache *cache_at(const struct cache_plan *caches, const char *path) {
    VEC_EACH (cache, &caches->list)
        if (cache->mounted && path_within(path, cache->path))
            return cache;
    return NULL;
}

const char *cache_place(const struct cache_plan *caches, const struct cache *cache) {
    const char *place = path_below(cache->key, caches->overlays.at[cache->overlay].top);
    return *place ? place : ".";
}

static bool is_kept(const struct cache_store *store, const struct cache *cache) {
    VEC_EACH (layer, &store->layers) {
        AUTO_CLOSE int kept = open_no_links(layer->dir, cache->key + 1, O_PATH | O_DIRECTORY, 0);
        if (kept >= 0)
            return true;
    }
    return false;
}

/* What the view has inside a cache is made anew in each run. */
static void omit_entries(const struct view *view, struct cache *cache) {
    VEC_EACH (entry, &view->entries) {
        const char *name = path_below(entry->path, cache->path);
        if (name && *name && entry->kind != ENTRY_HIDDEN)
            strings_add_once(&cache->omitted, name);
    }
}

static bool needs_mount(const struct plan *plan, const struct cache *cache) {
    const struct view_entry *there = view_at(&plan->view, cache->path);
    return cache->mounted || cache->hosted || cache->omitted.count > 0 || !there ||
           there->kind != ENTRY_PRIVATE || str_eq(there->path, cache->path) ||
           is_kept(&plan->caches.store, cache);
}

static bool has_mount_below(const struct plan *plan, const char *folder) {
    VEC_EACH (point, &plan->host_mounts)
        if (path_within(*point, folder) && !str_eq(*point, folder))
            return true;
    return false;
}

/* As much of home as can lie below an overlay. */
static const char *top_for(const struct plan *plan, const struct cache *cache,
                           const struct stat *home) {
    const char *top = cache->key;
    if (home->st_uid != cache->source.st_uid || str_eq(plan->places->home, "/"))
        return top;
    if (path_within(top, plan->places->home) && !has_mount_below(plan, plan->places->home))
        return plan->places->home;
    while (path_within(path_parent(top), plan->places->home) &&
           !has_mount_below(plan, path_parent(top)))
        top = path_parent(top);
    return top;
}

static size_t overlay_like(struct cache_plan *caches, struct cache_overlay wanted) {
    VEC_EACH (overlay, &caches->overlays)
        if (str_eq(overlay->top, wanted.top) && overlay->hosted == wanted.hosted &&
            overlay->idmapped == wanted.idmapped)
            return (size_t)(overlay - caches->overlays.at);
    wanted.layer = str_fmt(RUN_CACHES "/%zu", caches->overlays.count);
    VEC_PUSH(&caches->overlays, wanted);
    return caches->overlays.count - 1;
}

static const char *why_no_lower(const struct plan *plan, const struct cache *cache, bool idmapped) {
    struct statfs disk;
    if (has_mount_below(plan, cache->key))
        return "an overlay cannot show the mount that is inside it";
    if (idmapped && statfs(cache->key, &disk) == 0 && disk.f_type == OVERLAYFS_SUPER_MAGIC)
        return "it belongs to root, and a container's own files cannot be idmapped\n"
               "put it on a volume, or start berm as an ordinary user";
    VEC_EACH (other, &plan->caches.list)
        if (other < cache && other->hosted &&
            (path_within(other->key, cache->key) || path_within(cache->key, other->key)))
            return str_fmt("it overlaps with %s", shown(other->path));
    return NULL;
}

static void place_hosted(struct plan *plan, struct cache *cache, const struct stat *home) {
    bool idmapped = plan->identity.switched && cache->source.st_uid == 0;
    const char *why = why_no_lower(plan, cache, idmapped);
    if (!why) {
        cache->overlay =
            overlay_like(&plan->caches, (struct cache_overlay){top_for(plan, cache, home), true,
                                                               .idmapped = idmapped});
        return;
    }
    VEC_PUSH(&plan->caches.losses, str_fmt("the cache %s is not used: %s", shown(cache->key), why));
    *cache =
        (struct cache){cache->tool, cache->path, cache->path, .refused = true, .mounted = true};
    omit_entries(&plan->view, cache);
}

static void place_unhosted(struct cache_plan *caches, struct cache *cache) {
    VEC_EACH (overlay, &caches->overlays) {
        if (!cache->refused && path_within(cache->key, overlay->top)) {
            cache->overlay = (size_t)(overlay - caches->overlays.at);
            return;
        }
    }
    cache->overlay = overlay_like(caches, (struct cache_overlay){.top = "/"});
}

static void place_all(struct plan *plan) {
    struct cache_plan *caches = &plan->caches;
    struct stat home = {0};
    (void)lstat(plan->places->home, &home);
    VEC_EACH (cache, &caches->list)
        if (cache->hosted)
            place_hosted(plan, cache, &home);
    VEC_EACH (cache, &caches->list) {
        if (!cache->mounted)
            continue;
        if (!cache->hosted)
            place_unhosted(caches, cache);
        view_add(&plan->view,
                 (struct view_entry){ENTRY_CACHE, FROM_CACHE, cache->path,
                                     .why = str_fmt("%s; %s", cache->tool,
                                                    cache->hosted
                                                        ? "over the host's, which stays as it is"
                                                        : "this workspace's own")});
    }
}

const char *cache_loss_of_state(const struct plan *plan, const char *why) {
    return str_fmt("caches are neither used nor kept: berm's state folder %s %s\n"
                   "set XDG_STATE_HOME to a folder on a local disk or a volume",
                   shown(plan->places->state), why);
}

/* Without layers, a cache is a folder like any other in the private home. */
static void do_without(struct plan *plan, const char *why) {
    struct cache_plan *caches = &plan->caches;
    VEC_PUSH(&caches->losses, cache_loss_of_state(plan, why));
    VEC_EACH (cache, &caches->list) {
        const struct view_entry *there = view_at(&plan->view, cache->path);
        if (!there || there->kind == ENTRY_READ)
            view_add(&plan->view,
                     (struct view_entry){ENTRY_PRIVATE, FROM_SANDBOX, cache->path,
                                         .why = str_fmt("cache-%td", cache - caches->list.at)});
    }
    caches->list.count = 0;
}

static bool may_run_pnpm(const struct plan *plan) {
    if (cache_at(&plan->caches, plan->caches.pnpm_store) ||
        access(path_join(plan->workspace, "package.json"), F_OK) == 0 ||
        access(path_join(plan->cwd, "package.json"), F_OK) == 0)
        return true;
    const char *path = getenv("PATH");
    strings folders = str_split(path ? path : "", ':');
    VEC_EACH (folder, &folders)
        if (access(path_join(*folder, "pnpm"), F_OK) == 0)
            return true;
    return false;
}

/* pnpm moves its store into the project when it cannot link across. Before version 11 it shares
 * its variables with npm, which warns of those it does not know; so that one is told by its file.
 */
static void steer_pnpm(struct plan *plan) {
    const char *store = plan->caches.pnpm_store;
    if (!store || strpbrk(store, "\n\"\\$") || !may_run_pnpm(plan))
        return;
    VEC_PUSH(&plan->caches.environment, str_fmt("pnpm_config_store_dir=%s", store));
    const char *path = places_expand(plan->places, "~/.config/pnpm/rc");
    const char *line = str_fmt("store-dir=\"%s\"\n", store);
    struct view_entry *there = (struct view_entry *)view_at(&plan->view, path);
    if (there && there->kind == ENTRY_FILE && str_eq(there->path, path)) {
        there->content = str_fmt("%s%.*s", line, (int)there->size, there->content);
        there->size = strlen(there->content);
        return;
    }
    VEC_EACH (entry, &plan->view.entries)
        if (entry->kind == ENTRY_LINK && path_within(path, entry->path))
            return;
    if (there && there->kind == ENTRY_PRIVATE)
        view_add(&plan->view,
                 (struct view_entry){ENTRY_FILE, FROM_SANDBOX, path,
                                     "keeps pnpm's store out of the project", .content = line,
                                     .size = strlen(line), .mode = 0644});
}

int plan_caches(struct plan *plan) {
    struct cache_plan *caches = &plan->caches;
    if (caches_locate(plan) < 0)
        return -1;
    caches->store = cache_store_for(plan->places, plan->workspace, plan->identity.uid);
    cache_store_open(&caches->store);
    bool any = false;
    VEC_EACH (cache, &caches->list) {
        omit_entries(&plan->view, cache);
        cache->mounted = needs_mount(plan, cache);
        any = any || cache->mounted;
    }
    const char *unfit = any ? state_unfit_for_layers(plan->places) : NULL;
    if (unfit)
        do_without(plan, unfit);
    else if (any)
        place_all(plan);
    VEC_EACH (loss, &caches->losses)
        VEC_PUSH(&plan->remarks, *loss);
    steer_pnpm(plan);
    /* uv copies anyway when it cannot link, but warns each time. */
    VEC_PUSH(&caches->environment, "UV_LINK_MODE=copy");
    /* npm notes its weekly check in home, which is private, so it would check on every run. */
    VEC_PUSH(&caches->environment, "npm_config_update_notifier=false");
    return 0;
}
