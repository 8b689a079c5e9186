#include "changes/layer.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/shortage.h"
#include "base/str.h"

/* The command cannot set a mark. Since Linux 6.7 it can use this prefix, but the overlay stores
 * such a name with a second "overlay." in it. */
#define PREFIX "user.overlay."
#define SAME_MODE PREFIX "berm-same-mode"

static const struct {
    enum layer_mark mark;
    const char *name;
} attributes[] = {
    {MARK_OPAQUE, PREFIX "opaque"},
    {MARK_COPIED, PREFIX "origin"},
    {MARK_IMPURE, PREFIX "impure"},
    {MARK_SAME_MODE, SAME_MODE},
};

int layer_add_whiteout(int dir, const char *name) {
    return mknodat(dir, name, S_IFCHR, 0) < 0 ? -errno : 0;
}

bool is_mark_name(const char *attribute) {
    return str_after(attribute, PREFIX) != NULL;
}

static unsigned mark_named(const char *name) {
    ARRAY_EACH (row, attributes)
        if (str_eq(name, row->name))
            return row->mark;
    return is_mark_name(name) ? MARK_OTHER : str_after(name, "security.") ? 0 : HAS_ATTRIBUTES;
}

/* Valid until the next call. Most files have few, and the kernel allocates what is offered. */
static const char *list_attributes(int fd, ssize_t *size) {
    static char names[XATTR_LIST_MAX];
    *size = flistxattr(fd, names, 256);
    if (*size < 0 && errno == ERANGE)
        *size = flistxattr(fd, names, sizeof(names));
    if (*size < 0)
        shortage_note(-errno);
    return names;
}

/* The mark names a mode, so that a later chmod voids it. */
static const char *mode_text(int fd) {
    static char text[8];
    struct stat info = {0};
    (void)fstat(fd, &info);
    snprintf(text, sizeof(text), "%04o", info.st_mode & ALLPERMS);
    return text;
}

static unsigned marks_present(int fd) {
    ssize_t size = 0;
    const char *names = list_attributes(fd, &size);
    unsigned marks = 0;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1)
        marks |= mark_named(names + at);
    if (size >= 0 || errno != E2BIG)
        return marks;
    ARRAY_EACH (row, attributes) /* the command gave it too many to list */
        marks |= fgetxattr(fd, row->name, NULL, 0) >= 0 ? row->mark : 0;
    return marks;
}

unsigned layer_marks(int fd) {
    unsigned marks = marks_present(fd);
    char value[8] = "";
    if ((marks & MARK_SAME_MODE) &&
        (fgetxattr(fd, SAME_MODE, value, sizeof(value) - 1) < 0 || !str_eq(value, mode_text(fd))))
        marks = (marks & ~MARK_SAME_MODE) | MARK_OTHER;
    return marks;
}

int layer_mark(int fd, enum layer_mark mark) {
    const char *value = mark == MARK_SAME_MODE ? mode_text(fd) : "y";
    ARRAY_EACH (row, attributes)
        if (row->mark == mark)
            return fsetxattr(fd, row->name, value, strlen(value), 0) < 0 ? -errno : 0;
    return -EINVAL;
}

int layer_unmark(int fd, unsigned spared) {
    ssize_t size = 0;
    const char *names = list_attributes(fd, &size);
    if (size < 0)
        return errno == ENOTSUP ? 0 : -errno;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1)
        if ((mark_named(names + at) & ~(spared | HAS_ATTRIBUTES)) &&
            fremovexattr(fd, names + at) < 0)
            return -errno;
    return 0;
}

static int shadow(int folder, const struct dirent *host) {
    struct stat info;
    if (fstatat(folder, host->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? layer_add_whiteout(folder, host->d_name) : -errno;
    if (!S_ISDIR(info.st_mode) || host->d_type != DT_DIR)
        return 0;
    AUTO_CLOSE int child = open_no_links(folder, host->d_name, O_RDONLY | O_DIRECTORY, 0);
    return child < 0 ? child : layer_mark(child, MARK_OPAQUE);
}

int layer_spell_out(int folder, int host_folder) {
    AUTO_CLOSEDIR DIR *host = open_dir_no_links(host_folder, ".");
    struct stat before;
    if (!host || fstat(folder, &before) < 0)
        return -errno;
    for (struct dirent *entry; (entry = dir_next(host));) {
        int error = shadow(folder, entry);
        if (error < 0)
            return error;
    }
    if (errno)
        return -errno;
    (void)futimens(folder, (struct timespec[]){before.st_atim, before.st_mtim});
    return layer_unmark(folder, ~(unsigned)MARK_OPAQUE);
}
