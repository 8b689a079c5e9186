#include "supervisor/calls/cache_removal.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "audit/programs/exec_call.h"
#include "base/fs.h"
#include "sandbox/errand.h"
#include "sandbox/inside.h"
#include "sandbox/mount_api.h"
#include "supervisor/calls/rename_call.h"

enum {
    MOUNTINFO_MAX = 16 << 20,
    DETACH = 2, /* MNT_DETACH: <sys/mount.h> clashes with the kernel's header */
};

struct removal {
    const struct sandbox *sandbox;
    const char *path, *parent;
    struct buf mounts;
};

/* The kernel escapes spaces in paths, so no name can imitate these fields. */
static bool is_cache_mount(char *mounts, uint64_t id) {
    char start[32];
    snprintf(start, sizeof(start), "%" PRIu64 " ", id);
    for (const char *line; (line = strsep(&mounts, "\n"));) {
        const char *rest = str_after(line, start) ? strstr(line, " - overlay ") : NULL;
        if (rest)
            return strstr(rest, ",upperdir=" STAGE "/" RUN_CACHES "/") != NULL;
    }
    return false;
}

/* The command can move mounts about by renaming their parents, and other mounts cover secrets. So
 * this judges the very mount that it takes away, and the folder in which that lies: below a
 * read-only one are the host's files. */
static int detach(void *context) {
    struct removal *removal = context;
    AUTO_CLOSE int self = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (self < 0 || setns(removal->sandbox->mounts, CLONE_NEWNS) < 0)
        return -errno;
    AUTO_CLOSE int parent = open_no_links(AT_FDCWD, removal->parent, O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(parent, path_name(removal->path));
    struct statvfs around;
    struct statx info;
    if (!dir || fstatvfs(parent, &around) < 0 ||
        statx(dirfd(dir), "", AT_EMPTY_PATH, STATX_MNT_ID, &info) < 0)
        return -errno;
    if ((around.f_flag & ST_RDONLY) || !(info.stx_attributes & STATX_ATTR_MOUNT_ROOT) ||
        read_file_no_links(self, "mountinfo", MOUNTINFO_MAX, &removal->mounts) < 0 ||
        !is_cache_mount(removal->mounts.data, info.stx_mnt_id))
        return -EBUSY;
    if (dir_next(dir))
        return -ENOTEMPTY;
    AUTO_CLOSE int bare = mount_clone(parent, "", 0);
    AUTO_CLOSEDIR DIR *beneath = open_dir_no_links(bare, path_name(removal->path));
    if (!beneath || dir_next(beneath)) /* mount points pass from run to run */
        return -EBUSY;
    return fchdir(dirfd(dir)) < 0 ? -errno : negative_errno((int)syscall(SYS_umount2, ".", DETACH));
}

static bool is_named_like_a_cache(const struct cache_plan *caches, const struct notified *call) {
    char given[PATH_MAX];
    if (notified_read_path(call, call->args[call->kind == CALL_UNLINKAT], given) < 0)
        return false;
    for (size_t size = strlen(given); size > 1 && given[size - 1] == '/'; size--)
        given[size - 1] = '\0';
    const char *name = strrchr(given, '/') ? strrchr(given, '/') + 1 : given;
    VEC_EACH (cache, &caches->list)
        if (cache->mounted && str_eq(path_name(cache->path), name))
            return true;
    return false;
}

static struct cache *cache_meant(struct cache_plan *caches, const struct notified *call) {
    AUTO_CLOSE int root = is_named_like_a_cache(caches, call) ? exec_call_root(call) : -1;
    struct rename_end folder;
    if (root < 0 || !rename_call_read_source(call, root, &folder) || !notified_waits(call))
        return NULL;
    VEC_EACH (cache, &caches->list)
        if (cache->mounted && str_eq(cache->path, folder.path))
            return cache;
    return NULL;
}

/* One may now be written to, and moved to any other's place in the private folders. */
static void distrust_mount_points(struct live_run *run) {
    size_t count = 0;
    VEC_EACH (name, &run->covered)
        if (!strchr(*name, '/'))
            run->covered.at[count++] = *name;
    run->covered.count = count;
}

void cache_removal_hear(struct cache_plan *caches, const struct sandbox *sandbox,
                        struct live_run *run, const struct notified *call) {
    struct cache *cache = cache_meant(caches, call);
    int error = -ENOENT;
    if (cache) {
        const void *mark = keep_mark();
        struct removal removal = {sandbox, cache->path, path_parent(cache->path), {0}};
        error = sandbox_errand(sandbox, detach, &removal);
        buf_free(&removal.mounts);
        keep_release(mark);
    }
    if (error == 0) {
        cache->mounted = false;
        cache->removed = true;
        distrust_mount_points(run);
    }
    if (error == -ENOTEMPTY)
        notified_return(call, error);
    else
        notified_go_on(call);
}
