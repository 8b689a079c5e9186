#include "base/fs.h"
#include "base/shortage.h"

#include <errno.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/path.h"

static bool may_lack_openat2;

void do_without_openat2(void) {
    may_lack_openat2 = true;
}

int open_no_links(int dir, const char *path, int flags, mode_t mode) {
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY)),
        .mode = flags & O_CREAT ? mode : 0,
        .resolve = RESOLVE_NO_SYMLINKS,
    };
    long fd = syscall(SYS_openat2, dir, path, &how, sizeof(how));
    if (fd < 0 && errno == ENOSYS && may_lack_openat2)
        fd = openat(dir, path, (int)how.flags | O_NOFOLLOW, mode);
    return fd < 0 ? shortage_note(-errno) : (int)fd;
}

int open_path(const char *path, int flags) {
    int fd = open(path, flags | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? shortage_note(-errno) : fd;
}

DIR *open_dir(const char *path) {
    DIR *listing = opendir(path);
    if (!listing)
        shortage_note(-errno);
    return listing;
}

DIR *open_dir_no_links(int dir, const char *path) {
    int fd = open_no_links(dir, path, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0) {
        errno = -fd;
        return NULL;
    }
    DIR *listing = fdopendir(fd);
    if (!listing) {
        shortage_note(-errno);
        close_fd(&fd);
    }
    return listing;
}

struct dirent *dir_next(DIR *dir) {
    struct dirent *entry = NULL;
    do {
        errno = 0;
        entry = readdir(dir);
    } while (entry && (str_eq(entry->d_name, ".") || str_eq(entry->d_name, "..")));
    if (!entry)
        shortage_note(-errno);
    struct stat info;
    if (entry && entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
        entry->d_type = IFTODT(info.st_mode);
    return entry;
}

int read_all(int fd, size_t limit, struct buf *out) {
    for (size_t start = out->size;;) {
        char *end = buf_reserve(out, 4096);
        size_t room = out->room - out->size - 1;
        ssize_t got = read(fd, end, room);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got < 0 ? shortage_note(-errno) : 0;
        buf_resize(out, out->size + (size_t)got);
        if (out->size - start > limit)
            return -EFBIG;
    }
}

int read_file(const char *path, size_t limit, struct buf *out) {
    AUTO_CLOSE int fd = open_path(path, O_RDONLY);
    return fd < 0 ? fd : read_all(fd, limit, out);
}

int read_file_no_links(int dir, const char *path, size_t limit, struct buf *out) {
    AUTO_CLOSE int fd = open_no_links(dir, path, O_RDONLY, 0);
    if (fd < 0)
        return fd;
    struct stat info;
    if (fstat(fd, &info) < 0)
        return -errno;
    if (!S_ISREG(info.st_mode))
        return -EBADFD;
    return (size_t)info.st_size > limit ? -EFBIG : read_all(fd, limit, out);
}

int write_all(int fd, const void *data, size_t size) {
    for (const char *at = data; size > 0;) {
        ssize_t wrote = write(fd, at, size);
        if (wrote >= 0) {
            at += wrote;
            size -= (size_t)wrote;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -errno;
        }
    }
    return 0;
}

int write_text(int dir, const char *path, const char *text) {
    AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -errno : write_all(fd, text, strlen(text));
}

int create_file(int dir, const char *name, mode_t mode, const void *data, size_t size) {
    AUTO_CLOSE int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -errno;
    int error = write_all(fd, data, size);
    if (close(take_fd(&fd)) < 0 && error == 0 && errno != EINTR)
        error = -errno; /* NFS reports a full disk only now */
    if (error < 0)
        unlinkat(dir, name, 0);
    return error;
}

int replace_file(int dir, const char *name, mode_t mode, const void *data, size_t size) {
    unsigned unique = 0;
    if (getrandom(&unique, sizeof(unique), 0) < 0)
        return -errno;
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof(draft), "%s.%08x.new", name, unique) >= (int)sizeof(draft))
        return -ENAMETOOLONG;
    int error = create_file(dir, draft, mode, data, size);
    if (error == 0 && renameat(dir, draft, dir, name) < 0) {
        error = -errno;
        unlinkat(dir, draft, 0);
    }
    return error;
}

int memory_file(const void *data, size_t size) {
    AUTO_CLOSE int fd = memfd_create("berm", MFD_CLOEXEC);
    int error = fd < 0 ? -errno : write_all(fd, data, size);
    if (error < 0)
        return shortage_note(error);
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : take_fd(&fd);
}

int make_folders(const char *path, mode_t mode) {
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT)
        return -errno;
    int error = make_folders(path_parent(path), mode);
    if (error < 0)
        return error;
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}

struct fd_path fd_path(int fd) {
    struct fd_path path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}
