#include "sandbox/mount_api.h"

#include <sys/vfs.h>

#include "base/mem.h"
#include "base/path.h"

int mount_new(const char *type, const struct mount_option *options, unsigned attributes) {
    AUTO_CLOSE int context = negative_errno(syscall(SYS_fsopen, type, FSOPEN_CLOEXEC));
    if (context < 0)
        return context;
    if (syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "source", type, 0) < 0)
        return -errno;
    for (; options->name; options++)
        if (syscall(SYS_fsconfig, context, options->value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                    options->name, options->value, 0) < 0)
            return -errno;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -errno;
    return negative_errno(syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes));
}

int mount_new_overlay(const char *lower, const char *folder, const struct mount_option *more,
                      bool sealed) {
    const struct mount_option common[] = {
        {"lowerdir", lower},
        {"upperdir", path_join(folder, "files")},
        {"workdir", path_join(folder, "work")},
        {"index", "off"},
        {"userxattr", NULL},
        {"volatile", NULL}, /* or unmounting would sync the whole disk */
    };
    VEC(struct mount_option) options = {0};
    ARRAY_EACH (option, common)
        VEC_PUSH(&options, *option);
    for (; more->name; more++)
        VEC_PUSH(&options, *more);
    VEC_PUSH(&options, *more);
    AUTO_CLOSE int overlay =
        mount_new("overlay", options.at,
                  MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (sealed ? MOUNT_ATTR_RDONLY : 0));
    /* If the kernel cannot fill the work folder, it mounts read-only without a word. */
    struct statfs made;
    if (overlay >= 0 && !sealed && fstatfs(overlay, &made) == 0 && (made.f_flags & MS_RDONLY))
        return -ENOSPC;
    return take_fd(&overlay);
}
