/* Files. Every function returns a negative errno on failure; descriptors are close-on-exec. Those
 * that open, list or read also count it, if it is a shortage: see base/shortage.h. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/buf.h"

/* Opens `path` and refuses a link in any component (-ELOOP). This is how berm opens whatever the
 * sandbox could have changed. Never blocks on a FIFO. */
int open_no_links(int dir, const char *path, int flags, mode_t mode);
/* Only for a berm inside a sandbox, which may lack that call, and where a link leads nowhere new:
 * open_no_links then refuses a link as the last component only. */
void do_without_openat2(void);
/* open_no_links, as a folder to list. NULL with errno on failure. */
DIR *open_dir_no_links(int dir, const char *path);
/* These two open a trusted path, following links. */
int open_path(const char *path, int flags);
DIR *open_dir(const char *path);
/* The next entry other than "." and "..", with d_type filled in on every filesystem. NULL at the
 * end, with errno 0, or if the listing failed. */
struct dirent *dir_next(DIR *dir);

/* Appends the rest of `fd` to `out`. -EFBIG past `limit` bytes. */
int read_all(int fd, size_t limit, struct buf *out);
/* Reads a file at a trusted path, following links. */
int read_file(const char *path, size_t limit, struct buf *out);
/* Reads a file at a hostile path: no links (-ELOOP), regular files only (-EBADFD). */
int read_file_no_links(int dir, const char *path, size_t limit, struct buf *out);

/* Waits out short writes, signals and non-blocking descriptors. */
int write_all(int fd, const void *data, size_t size);
/* Writes to a file that exists, such as one in /proc. */
int write_text(int dir, const char *path, const char *text);
/* Makes a new file. -EEXIST if the name is taken, even by a link. */
int create_file(int dir, const char *name, mode_t mode, const void *data, size_t size);
/* Replaces `name` by rename: a reader sees the old content or the new. */
int replace_file(int dir, const char *name, mode_t mode, const void *data, size_t size);

/* A file in memory that holds `data`, positioned at its start. */
int memory_file(const void *data, size_t size);

/* mkdir -p at a trusted path. */
int make_folders(const char *path, mode_t mode);

/* Removes a hostile tree: any depth, any modes, following no link and entering no mount. A name
 * that is already gone is no error. */
int remove_tree(int dir, const char *name);

/* As far as the hard limit allows. */
void raise_descriptor_limit(void);

static inline bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* "/proc/self/fd/N", for calls that take no O_PATH descriptor. */
struct fd_path {
    char text[32];
};
struct fd_path fd_path(int fd);
