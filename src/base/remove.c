/* remove_tree(). A hostile tree can be deeper than any stack or descriptor table, so folders past
 * a fixed depth are moved up to the top and removed on a later pass. */
#include <errno.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fs.h"

enum {
    DEPTH_MAX = 32
};

struct removal {
    int top;
    unsigned long moved;
};

/* Opens a folder for emptying, giving the owner back the rights that this takes. */
static int open_folder(int dir, const char *name, unsigned depth) {
    struct open_how how = {
        .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
        .resolve = RESOLVE_NO_SYMLINKS | (depth > 0 ? RESOLVE_NO_XDEV : 0),
    };
    AUTO_CLOSE int handle = (int)syscall(SYS_openat2, dir, name, &how, sizeof(how));
    struct stat info;
    if (handle < 0 || fstat(handle, &info) < 0)
        return -errno;
    if ((info.st_mode & S_IRWXU) != S_IRWXU)
        (void)chmod(fd_path(handle).text, S_IRWXU);
    return open_no_links(handle, ".", O_RDONLY | O_DIRECTORY, 0);
}

static int move_to_top(struct removal *removal, int dir, const char *name) {
    for (;;) {
        char fresh[32];
        snprintf(fresh, sizeof(fresh), ".deep-%lu", removal->moved++);
        if (renameat2(dir, name, removal->top, fresh, RENAME_NOREPLACE) == 0)
            return 0;
        if (errno != EEXIST)
            return -errno;
    }
}

static int remove_folder(struct removal *removal, int parent, const char *name, unsigned depth);

static int remove_entries(struct removal *removal, DIR *dir, unsigned depth) {
    int first_error = 0;
    for (struct dirent *entry; (entry = dir_next(dir));) {
        int error = 0;
        if (entry->d_type == DT_DIR)
            error = remove_folder(removal, dirfd(dir), entry->d_name, depth + 1);
        else if (unlinkat(dirfd(dir), entry->d_name, 0) < 0 && errno != ENOENT)
            error = -errno;
        first_error = first_error ? first_error : error;
    }
    return first_error ? first_error : -errno;
}

static int remove_folder(struct removal *removal, int parent, const char *name, unsigned depth) {
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;
    AUTO_CLOSE int fd = open_folder(parent, name, depth);
    if (fd < 0)
        return fd;
    if (depth == DEPTH_MAX)
        return move_to_top(removal, parent, name);
    AUTO_CLOSEDIR DIR *dir = fdopendir(fd);
    if (!dir)
        return -errno;
    take_fd(&fd);
    if (depth == 0)
        removal->top = dirfd(dir);
    for (;;) {
        unsigned long moved = removal->moved;
        int error = remove_entries(removal, dir, depth);
        if (error < 0)
            return error;
        if (depth > 0 || moved == removal->moved)
            break;
        rewinddir(dir);
    }
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : -errno;
}

int remove_tree(int dir, const char *name) {
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -errno;
    return remove_folder(&(struct removal){.top = -1}, dir, name, 0);
}
