/* Reads the mount table, or searches for the mounts where there is no /proc. */
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "verify/probe/scene.h"

enum {
    MOUNT_SEARCH_FOLDERS = 4000,
};

static const char *unescaped(const char *field) {
    char *text = keep_copy(field, strlen(field));
    char *out = text;
    for (; *field; field++) {
        bool is_octal = field[0] == '\\' && strspn(field + 1, "01234567") >= 3;
        *out++ =
            is_octal ? (char)((field[1] & 7) << 6 | (field[2] & 7) << 3 | (field[3] & 7)) : *field;
        field += is_octal ? 3 : 0;
    }
    *out = '\0';
    return text;
}

/* Without waking an automounter or a file server. */
static bool peek(const char *path, struct statx *found, struct stat *info) {
    *found = (struct statx){0};
    if (statx(AT_FDCWD, path, AT_NO_AUTOMOUNT | AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_MODE | STATX_INO | STATX_MNT_ID, found) < 0)
        return lstat(path, info) == 0;
    *info = (struct stat){.st_dev = makedev(found->stx_dev_major, found->stx_dev_minor),
                          .st_rdev = makedev(found->stx_rdev_major, found->stx_rdev_minor),
                          .st_ino = found->stx_ino,
                          .st_mode = found->stx_mode};
    return true;
}

static void add_line(mount_entries *mounts, const char *line) {
    const char *rest = strstr(line, " - ");
    strings head = str_split(line, ' ');
    strings tail = str_split(rest ? rest + 3 : "", ' ');
    if (head.count < 6 || tail.count < 2 || str_eq(tail.at[0], "autofs"))
        return;
    struct mount_entry mount = {unescaped(head.at[4]),
                                unescaped(head.at[3]),
                                tail.at[0],
                                unescaped(tail.at[1]),
                                str_after(head.at[5], "ro") != NULL,
                                .no_devices = strstr(head.at[5], "nodev") != NULL};
    struct statx found;
    if (mount.point[0] != '/' || !peek(mount.point, &found, &mount.info))
        return;
    /* A mount over a chroot's parent, or over this one, gives another id. */
    if (!(found.stx_mask & STATX_MNT_ID) || found.stx_mnt_id == strtoull(head.at[0], NULL, 10))
        VEC_PUSH(mounts, mount);
}

static bool note_mount_root(struct tree_walk *walk, const char *path, unsigned char type) {
    (void)type;
    struct mount_entry mount = {.root = "", .type = "", .source = ""};
    struct statx found;
    struct statfs system;
    if (!peek(path, &found, &mount.info))
        return false;
    if (!(found.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT))
        walk->cut = true;
    if ((path[1] && !(found.stx_attributes & STATX_ATTR_MOUNT_ROOT)) || statfs(path, &system) < 0)
        return true;
    static const struct {
        long magic;
        const char *type;
    } types[] = {{TMPFS_MAGIC, "tmpfs"},         {OVERLAYFS_SUPER_MAGIC, "overlay"},
                 {PROC_SUPER_MAGIC, "proc"},     {SYSFS_MAGIC, "sysfs"},
                 {DEVPTS_SUPER_MAGIC, "devpts"}, {CGROUP_SUPER_MAGIC, "cgroup"}};
    ARRAY_EACH (row, types)
        if (row->magic == (long)system.f_type)
            mount.type = row->type;
    mount.point = str_dup(path);
    mount.read_only = system.f_flags & ST_RDONLY;
    mount.no_devices = system.f_flags & ST_NODEV;
    VEC_PUSH((mount_entries *)walk->context, mount);
    return !str_eq(mount.type, "proc") && !str_eq(mount.type, "sysfs");
}

bool mounts_read(mount_entries *mounts) {
    strings lines = str_split(text_of("/proc/self/mountinfo"), '\n');
    VEC_EACH (line, &lines)
        add_line(mounts, *line);
    bool has_root = false;
    VEC_EACH (mount, mounts)
        has_root |= str_eq(mount->point, "/");
    struct tree_walk walk = {UINT_MAX, MOUNT_SEARCH_FOLDERS, .visit = note_mount_root, mounts};
    if (!has_root) /* a chroot's root is no mount */
        note_mount_root(&walk, "/", DT_DIR);
    if (lines.count > 0)
        return true;
    /* Without /proc, a small tree can still be searched for the roots of mounts. */
    tree_walk(&walk, "/");
    return !walk.cut;
}

const struct mount_entry *mount_around(const struct scene *scene, const char *path) {
    const struct mount_entry *best = NULL;
    VEC_EACH (mount, &scene->mounts)
        if (path_within(path, mount->point) && (!best || path_within(mount->point, best->point)))
            best = mount;
    return best;
}
