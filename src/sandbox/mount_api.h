/* The descriptor-based mount calls, which glibc wraps only from 2.36. Negative errno on failure. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif

static inline int negative_errno(long result) {
    return result < 0 ? -errno : (int)result;
}

/* A detached copy of the mount at `path` ("" for `dir` itself). */
static inline int mount_clone(int dir, const char *path, unsigned flags) {
    return negative_errno(syscall(SYS_open_tree, dir, path,
                                  OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | flags));
}

static inline int mount_set(int mount, unsigned flags, struct mount_attr change) {
    return negative_errno(
        syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | flags, &change, sizeof(change)));
}

static inline int mount_seal(int mount) {
    return mount_set(mount, 0, (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY});
}

/* A link at `path` is covered, not followed. */
static inline int mount_attach(int mount, int dir, const char *path) {
    return negative_errno(syscall(SYS_move_mount, mount, "", dir, path,
                                  MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

struct mount_option {
    const char *name;
    const char *value; /* NULL for a flag */
};

/* A new, detached filesystem. `options` ends with a zeroed row. */
int mount_new(const char *type, const struct mount_option *options, unsigned attributes);
/* A new, detached overlay that writes to `files` in `folder`, beside which lies `work`. `more` are
 * further options. With `sealed`, it is read-only. */
int mount_new_overlay(const char *lower, const char *folder, const struct mount_option *more,
                      bool sealed);
