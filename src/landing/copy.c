#include "landing/copy.h"

#include <errno.h>
#include <limits.h>
#include <linux/limits.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/str.h"
#include "changes/layer.h"
#include "landing/progress.h"

enum {
    DEPTH_MAX = 256,
    FULL_BELOW = 16,  /* free blocks */
    LINKS_MAX = 4096, /* further files with several names are copied once for each */
};

struct copy {
    int top; /* `path` starts here */
    struct buf path;
    unsigned depth;
    struct {
        ino_t inode;
        char *path;
    } links[LINKS_MAX];
    size_t link_count;
};

int dress_like(int dir, const char *name, const struct stat *model) {
    /* Filesystems such as FAT have neither owners nor modes. */
    if (geteuid() == 0)
        (void)!fchownat(dir, name, model->st_uid, model->st_gid, AT_SYMLINK_NOFOLLOW);
    if (!S_ISLNK(model->st_mode) &&
        fchmodat(dir, name, model->st_mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) < 0 && errno != EPERM &&
        errno != ENOTSUP)
        return -errno;
    struct timespec times[] = {model->st_atim, model->st_mtim};
    return utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW) < 0 && errno != EPERM ? -errno : 0;
}

/* ext4 also says ENOSPC of attributes that do not fit in one block. */
static bool is_full(int fd, int error) {
    struct statfs disk;
    return error == EDQUOT || (error == ENOSPC && fstatfs(fd, &disk) == 0 &&
                               (disk.f_bavail < FULL_BELOW || (disk.f_files && !disk.f_ffree)));
}

/* The other filesystem may not take them, but a full one must not lose them. */
static int copy_attributes(int from, int to) {
    static char names[XATTR_LIST_MAX];
    static char value[XATTR_SIZE_MAX];
    ssize_t size = flistxattr(from, NULL, 0) > 0 ? flistxattr(from, names, sizeof(names)) : 0;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        const char *name = names + at;
        if (is_mark_name(name) || str_after(name, "security."))
            continue;
        ssize_t length = fgetxattr(from, name, value, sizeof(value));
        if (length >= 0 && fsetxattr(to, name, value, (size_t)length, 0) < 0 && is_full(to, errno))
            return -ENOSPC;
    }
    return 0;
}

/* sendfile(2) is refused by filesystems that cannot splice. */
static ssize_t copy_some(int from, int to, off_t *at, size_t size) {
    static char block[64 << 10];
    ssize_t sent = TEMP_FAILURE_RETRY(sendfile(to, from, at, size));
    if (sent >= 0 || (errno != EINVAL && errno != ENOSYS))
        return sent < 0 ? -errno : sent;
    sent = TEMP_FAILURE_RETRY(pread(from, block, size < sizeof(block) ? size : sizeof(block), *at));
    if (sent < 0)
        return -errno;
    *at += sent;
    return write_all(to, block, (size_t)sent) ?: sent;
}

static int copy_bytes(int from, int to, off_t size) {
    for (off_t at = 0; at < size;) {
        if ((at = lseek(from, at, SEEK_DATA)) < 0 && errno == ENXIO)
            break;
        off_t end = at < 0 ? at : lseek(from, at, SEEK_HOLE);
        if (end < 0 || lseek(to, at, SEEK_SET) < 0)
            return -errno;
        while (at < end) {
            ssize_t sent = copy_some(from, to, &at, (size_t)(end - at));
            if (sent <= 0)
                return sent < 0 ? (int)sent : -EIO;
        }
    }
    return ftruncate(to, size) < 0 ? -errno : 0;
}

/* linkat(2) follows links among the folders, and a live sandbox can put one there. */
static bool link_within(int top, const char *path, int dir, const char *name) {
    AUTO_FREE char *folder = xstrdup(path);
    char *slash = strrchr(folder, '/');
    if (!slash)
        return false;
    *slash = '\0';
    AUTO_CLOSE int parent = open_no_links(top, folder, O_PATH | O_DIRECTORY, 0);
    return parent >= 0 && linkat(parent, slash + 1, dir, name, 0) == 0;
}

static bool link_to_earlier(struct copy *copy, const struct stat *info, int dir, const char *name) {
    if (info->st_nlink < 2)
        return false;
    for (size_t i = 0; i < copy->link_count; i++)
        if (copy->links[i].inode == info->st_ino)
            return link_within(copy->top, copy->links[i].path, dir, name);
    if (copy->link_count < LINKS_MAX) {
        copy->links[copy->link_count].inode = info->st_ino;
        copy->links[copy->link_count++].path = xstrdup(copy->path.data);
    }
    return false;
}

static int copy_file(int from_dir, const char *from, int to_dir, const char *to, off_t size) {
    AUTO_CLOSE int source = open_no_links(from_dir, from, O_RDONLY, 0);
    AUTO_CLOSE int target =
        source < 0 ? source
                   : open_no_links(to_dir, to, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (target < 0)
        return target;
    int error = copy_attributes(source, target) ?: copy_bytes(source, target, size);
    return close(take_fd(&target)) < 0 ? -errno : error; /* NFS reports a full disk only now */
}

static int copy_one(struct copy *copy, int from_dir, const char *from, int to_dir, const char *to);

static int copy_folder(struct copy *copy, int from_dir, const char *from, int to_dir,
                       const char *to) {
    if (copy->depth >= DEPTH_MAX)
        return -ENAMETOOLONG;
    AUTO_CLOSEDIR DIR *source = open_dir_no_links(from_dir, from);
    if (!source || mkdirat(to_dir, to, S_IRWXU) < 0)
        return -errno;
    AUTO_CLOSE int target = open_no_links(to_dir, to, O_RDONLY | O_DIRECTORY, 0);
    int result = target;
    size_t length = copy->path.size;
    copy->depth++;
    for (struct dirent *entry; result >= 0 && (entry = dir_next(source));) {
        buf_printf(&copy->path, "/%s", entry->d_name);
        result = copy_one(copy, dirfd(source), entry->d_name, target, entry->d_name);
        buf_resize(&copy->path, length);
    }
    copy->depth--;
    result = result < 0 ? result : -errno;
    /* Last, or a default ACL would reach its entries. */
    return result < 0 ? result : copy_attributes(dirfd(source), target);
}

static int copy_one(struct copy *copy, int from_dir, const char *from, int to_dir, const char *to) {
    struct stat info;
    if (fstatat(from_dir, from, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    progress_step();
    int error = 0;
    if (S_ISDIR(info.st_mode)) {
        error = copy_folder(copy, from_dir, from, to_dir, to);
    } else if (S_ISREG(info.st_mode)) {
        if (!link_to_earlier(copy, &info, to_dir, to))
            error = copy_file(from_dir, from, to_dir, to, info.st_size);
    } else if (S_ISLNK(info.st_mode)) {
        AUTO_FREE char *target = xalloc(PATH_MAX + 1);
        if (readlinkat(from_dir, from, target, PATH_MAX) < 0 || symlinkat(target, to_dir, to) < 0)
            error = -errno;
    } else if (mknodat(to_dir, to, info.st_mode, info.st_rdev) < 0) {
        error = -errno;
    }
    return error < 0 ? error : dress_like(to_dir, to, &info);
}

int copy_entry(int from_dir, const char *from, int to_dir, const char *to) {
    static struct copy copy;
    copy.top = to_dir;
    buf_add_str(&copy.path, to);
    int error = copy_one(&copy, from_dir, from, to_dir, to);
    while (copy.link_count > 0)
        free_pointer(&copy.links[--copy.link_count].path);
    buf_resize(&copy.path, 0);
    return error;
}
