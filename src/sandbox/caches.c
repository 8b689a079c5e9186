#include "sandbox/caches.h"

#include "base/diag.h"
#include "base/fs.h"
#include "changes/layer.h"
#include "sandbox/mount_api.h"

enum {
    FOLDER_MODE = 0755
};

static strings folders_of(const struct plan *plan) {
    strings folders = {0};
    if (plan->caches.overlays.count > 0)
        VEC_PUSH(&folders, RUN_CACHES);
    VEC_EACH (overlay, &plan->caches.overlays) {
        VEC_PUSH(&folders, overlay->layer);
        VEC_PUSH(&folders, path_join(overlay->layer, "files"));
        VEC_PUSH(&folders, path_join(overlay->layer, "work"));
    }
    return folders;
}

void caches_skeleton(const struct plan *plan, struct live_run *run) {
    strings folders = folders_of(plan);
    VEC_EACH (folder, &folders)
        VEC_PUSH(&run->skeleton, *folder);
}

int caches_prepare(const struct plan *plan, const struct live_run *run) {
    const struct identity *user = &plan->identity;
    strings folders = folders_of(plan);
    VEC_EACH (folder, &folders)
        if ((mkdirat(run->dir, *folder, S_IRWXU) < 0 && errno != EEXIST) ||
            (user->switched && fchownat(run->dir, *folder, user->uid, user->gid, 0) < 0))
            return fail("cannot make a folder for the caches in %s: %m\n"
                        "free some space there, or set XDG_STATE_HOME to another disk",
                        shown(run->path));
    return 0;
}

static int make_way(int dir, const char *path) {
    for (const char *end = strchr(path, '/'); end; end = strchr(end + 1, '/'))
        if (mkdirat(dir, keep_copy(path, (size_t)(end - path)), FOLDER_MODE) < 0 && errno != EEXIST)
            return -errno;
    return 0;
}

/* Lying above the kept layers, the mask also makes sure that the way to each cache is all folders,
 * and the user's own. */
static int add_to_mask(int mask, const char *place, const struct cache *cache) {
    int error = make_way(mask, str_fmt("%s/", place));
    for (size_t i = 0; error == 0 && i < cache->omitted.count; i++) {
        const char *path = path_join(place, cache->omitted.at[i]);
        if ((error = make_way(mask, path)) == 0 && (error = remove_tree(mask, path)) == 0)
            error = layer_add_whiteout(mask, path);
        error = error == -ENOTDIR ? 0 : error; /* inside another that is omitted */
    }
    return error;
}

static int open_new_folder(int stage, const char *name) {
    return mkdirat(stage, name, FOLDER_MODE) < 0 ? -errno : open_no_links(stage, name, O_PATH, 0);
}

static int make_mask(const struct cache_plan *caches, size_t number, int stage) {
    AUTO_CLOSE int mask = open_new_folder(stage, str_fmt("cache-mask%zu", number));
    VEC_EACH (cache, &caches->list) {
        int error = mask < 0 || !cache->mounted || cache->overlay != number
                        ? 0
                        : add_to_mask(mask, cache_place(caches, cache), cache);
        if (error < 0)
            return error;
    }
    return take_fd(&mask);
}

/* Only what is attached can be a layer. */
static int put_on_stage(int stage, const char *name, int mount) {
    AUTO_CLOSE int point = mount < 0 ? mount : open_new_folder(stage, name);
    return point < 0 ? point : mount_attach(mount, point, "");
}

/* The kernel refuses a lower layer that lies inside another, as the kept ones do inside home. It
 * does not look through a second overlay. */
static int wrap(int stage, size_t number, int host) {
    AUTO_CLOSE int empty = open_new_folder(stage, str_fmt("cache-empty%zu", number));
    struct mount_option options[] = {
        {"lowerdir", str_fmt("%s:%s", fd_path(host).text, fd_path(empty).text)},
        {"xino", "off"},
        {"userxattr", NULL},
        {0}};
    AUTO_CLOSE int wrapped = empty < 0 ? empty : mount_new("overlay", options, MOUNT_ATTR_RDONLY);
    int error = put_on_stage(stage, str_fmt("cache-wrapped%zu", number), wrapped);
    return error < 0 ? error : take_fd(&wrapped);
}

static int mount_stack(const struct cache_overlay *overlay, const char *lower) {
    static bool old_kernel;
    const char *layer = str_fmt(STAGE "/%s", overlay->layer);
    /* Without xino, new folders are not made opaque, so parallel runs' layers add up. */
    struct mount_option options[] = {
        {"xino", "off"},
        {"redirect_dir", "nofollow"},
        /* Leaves `files` unmarked, and fit for the next run. */
        {old_kernel ? NULL : "uuid", "null"},
        {0},
    };
    int made = mount_new_overlay(lower, layer, options, false);
    if (made < 0) /* a used one cannot be tried again */
        (void)remove_tree(AT_FDCWD, path_join(layer, "work/work"));
    if (made == -EINVAL && !old_kernel) { /* before Linux 6.6 */
        old_kernel = true;
        return mount_stack(overlay, lower);
    }
    return made;
}

/* The kept layers hold what a command wrote, so the way into them is opened without links. The
 * descriptors stay open, since the text names them; init closes them all later. */
static size_t add_kept_layers(const struct cache_store *store, int folder, const char *top,
                              struct buf *lower) {
    size_t count = 0;
    for (size_t i = store->layers.count; i-- > 0;) {
        int layer = open_no_links(folder, str_fmt("%lu%s", store->layers.at[i].number, top),
                                  O_PATH | O_DIRECTORY, 0);
        if (layer >= 0)
            buf_printf(lower, ":%s", fd_path(layer).text);
        count += layer >= 0;
    }
    return count;
}

static int mount_over_host(const struct plan *plan, size_t number, int stage, int host,
                           const char *lower, bool kept) {
    const struct cache_overlay *overlay = &plan->caches.overlays.at[number];
    int error = put_on_stage(stage, str_fmt("cache-host%zu", number), host);
    bool nested = kept && path_within(plan->places->state, overlay->top);
    if (error == 0 && !nested)
        error = mount_stack(overlay, str_fmt("%s:%s", lower, fd_path(host).text));
    if (nested ? error < 0 : error != -ELOOP)
        return error;
    AUTO_CLOSE int wrapped = wrap(stage, number, host);
    return wrapped < 0 ? wrapped
                       : mount_stack(overlay, str_fmt("%s:%s", lower, fd_path(wrapped).text));
}

static int mount_overlay(const struct plan *plan, size_t number, int stage, const int *parts,
                         strings *notices) {
    const struct cache_plan *caches = &plan->caches;
    const struct cache_overlay *overlay = &caches->overlays.at[number];
    AUTO_CLOSE int mask = make_mask(caches, number, stage);
    if (mask < 0)
        return mask;
    AUTO_BUF struct buf lower = {0};
    buf_add_str(&lower, fd_path(mask).text);
    bool kept =
        add_kept_layers(&caches->store, parts[CACHE_SOURCE_STORE], overlay->top, &lower) > 0;
    int host = parts[CACHE_SOURCE_HOSTS + number];
    int made = overlay->hosted ? mount_over_host(plan, number, stage, host, lower.data, kept) : -1;
    if (made >= 0 || made == -ENOSPC)
        return made;
    int bare = mount_stack(overlay, lower.data);
    if (bare >= 0 && overlay->hosted)
        VEC_PUSH(notices,
                 str_fmt("the host's caches in %s are not used: that cannot lie below an "
                         "overlay (%s)\nto leave one out without this message: --hide PATH",
                         shown(overlay->top), strerror(-made)));
    return bare;
}

static int hand_out(const struct plan *plan, size_t number, int overlay, sources *opened) {
    VEC_EACH (entry, &plan->view.entries) {
        const struct cache *cache =
            entry->kind == ENTRY_CACHE ? cache_at(&plan->caches, entry->path) : NULL;
        if (!cache || cache->overlay != number)
            continue;
        AUTO_CLOSE int folder =
            open_no_links(overlay, cache_place(&plan->caches, cache), O_PATH | O_DIRECTORY, 0);
        int mount = folder < 0 ? folder : mount_clone(folder, "", 0);
        if (mount < 0)
            return mount;
        opened->at[entry - plan->view.entries.at] = mount;
    }
    return 0;
}

void caches_mount(const struct plan *plan, int stage, sources *opened, strings *notices) {
    size_t count = plan->caches.overlays.count;
    if (count == 0)
        return;
    const int *parts = opened->at + opened->count - count - CACHE_SOURCE_HOSTS;
    int staged = put_on_stage(stage, RUN_CACHES, parts[CACHE_SOURCE_RUN]);
    if (staged == 0 && parts[CACHE_SOURCE_STORE] >= 0)
        staged = put_on_stage(stage, "cache-store", parts[CACHE_SOURCE_STORE]);
    for (size_t number = 0; number < count; number++) {
        AUTO_CLOSE int overlay =
            staged < 0 ? staged : mount_overlay(plan, number, stage, parts, notices);
        int error = put_on_stage(stage, str_fmt("cache%zu", number), overlay);
        if (error < 0 || (error = hand_out(plan, number, overlay, opened)) < 0)
            strings_add_once(
                notices, str_fmt("cannot mount the caches, so this run starts without them and "
                                 "keeps none: %s\nsee what berm stores, and free space: berm gc",
                                 strerror(-error)));
    }
}
