/* Inputs name paths, so the calls that would look at one end here. So do berm's messages. */
#include <errno.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "fuzz.h"

enum {
    FILES_MAX = 4
};

static struct reader contents[2];
static size_t opened;

void pretend_files(struct reader first, struct reader later) {
    contents[0] = first;
    contents[1] = later;
    opened = 0;
}

static const struct reader *next_file(void) {
    const struct reader *content = &contents[opened++ > 0];
    return content->at && opened <= FILES_MAX ? content : NULL;
}

static int missing(const void *path) {
    REQUIRE(path);
    errno = ENOENT;
    return -1;
}

INSTEAD_OF(int, read_file, const char *path, size_t limit, struct buf *out) {
    const struct reader *content = next_file();
    REQUIRE(path);
    if (!content || content->left > limit)
        return content ? -EFBIG : -ENOENT;
    buf_add(out, content->at, content->left);
    return 0;
}

INSTEAD_OF(int, read_file_no_links, int dir, const char *path, size_t limit, struct buf *out) {
    (void)dir;
    return __wrap_read_file(path, limit, out);
}

INSTEAD_OF(int, open_no_links, int dir, const char *path, int flags, mode_t mode) {
    (void)dir, (void)path, (void)flags, (void)mode;
    const struct reader *content = next_file();
    return content ? memory_file(content->at, content->left) : -ENOENT;
}

INSTEAD_OF(DIR *, open_dir_no_links, int dir, const char *path) {
    (void)dir, (void)missing(path);
    return NULL;
}

INSTEAD_OF(int, path_resolve, const char *path, const char **real, path_links *links) {
    (void)links;
    *real = path_clean(path);
    return 0;
}

INSTEAD_OF(int, open64, const char *path, int flags, ...) {
    return (void)flags, missing(path);
}

INSTEAD_OF(int, stat64, const char *path, struct stat *info) {
    return (void)info, missing(path);
}

INSTEAD_OF(int, lstat64, const char *path, struct stat *info) {
    return (void)info, missing(path);
}

INSTEAD_OF(int, access, const char *path, int mode) {
    return (void)mode, missing(path);
}

INSTEAD_OF(int, write_all, int fd, const void *data, size_t size) {
    REQUIRE(fd == STDERR_FILENO && is_safe_to_print(data, size));
    return 0;
}
