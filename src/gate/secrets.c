/* Searches for granted secrets, in each spelling that output masking knows. */
#include <errno.h>
#include <limits.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "gate/git/touched.h"
#include "gate/parts.h"

enum {
    WINDOW = 256 << 10,
    SPELLING_MAX = 6, /* of one byte, as in \u0041 */
};

void secrets_prepare(struct gate *gate) {
    VEC_EACH (secret, &gate->job.secrets) {
        mask_add(&gate->mask, *secret);
        size_t reach = strlen(*secret) * SPELLING_MAX;
        gate->secret_reach = reach > gate->secret_reach ? reach : gate->secret_reach;
    }
}

bool has_secret(struct gate *gate, const char *data, size_t size) {
    if (gate->secret_reach == 0 || size == 0)
        return false;
    AUTO_BUF struct buf masked = {0};
    mask_text(&gate->mask, data, size, &masked);
    return masked.size != size || memcmp(masked.data, data, size) != 0;
}

int secret_search_feed(void *context, const char *data, size_t size) {
    struct secret_search *search = context;
    struct buf *window = &search->window;
    buf_add(window, data, size);
    if (!search->found && window->size >= WINDOW + search->gate->secret_reach) {
        search->found = has_secret(search->gate, window->data, window->size);
        buf_drop_front(window, window->size - search->gate->secret_reach);
    }
    return search->found ? -ECANCELED : 0;
}

bool secret_search_end(struct secret_search *search) {
    bool found =
        search->found || has_secret(search->gate, search->window.data, search->window.size);
    buf_free(&search->window);
    return found;
}

static int search_file(struct gate *gate, int fd) {
    static char block[64 << 10];
    struct secret_search search = {.gate = gate};
    ssize_t size = 0;
    for (off_t at = 0; (size = pread(fd, block, sizeof(block), at)) > 0;) {
        if (secret_search_feed(&search, block, (size_t)size) < 0)
            break;
        at += size;
        /* A huge file that is all holes costs its maker nothing. */
        off_t data = block[size - 1] == 0 ? lseek(fd, at, SEEK_DATA) : at;
        if (data < 0 && errno == ENXIO)
            break;
        at = data > at ? data : at;
    }
    return secret_search_end(&search) ? 1 : size < 0 ? -EIO : 0;
}

/* A negative errno if they cannot be listed, as when the names take more than 64 KB. */
static int attributes_have_secret(struct gate *gate, int fd) {
    static char names[XATTR_LIST_MAX];
    static char value[XATTR_SIZE_MAX];
    ssize_t size = flistxattr(fd, NULL, 0) ? flistxattr(fd, names, sizeof(names)) : 0;
    if (size < 0 && errno != ENOTSUP)
        return -errno;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        ssize_t length = fgetxattr(fd, names + at, value, sizeof(value));
        if (has_secret(gate, names + at, strlen(names + at)) ||
            (length > 0 && has_secret(gate, value, (size_t)length)))
            return 1;
    }
    return 0;
}

int change_has_secret(struct gate *gate, const struct change *change) {
    if (gate->secret_reach == 0 || !is_there(&change->new))
        return 0;
    /* A secret may have slashes in it, and so span several names. */
    if (!is_there(&change->old) && has_secret(gate, change->relative, strlen(change->relative))) {
        size_t above = strlen(change->relative) - strlen(change->name);
        if (is_there(&change->parent->old) || !has_secret(gate, change->relative, above))
            return 1;
    }
    AUTO_CLOSE int fd = change_open(change, &change->new);
    int tagged = is_folder(&change->new) ? change->new_folder : fd;
    int found = tagged < 0 ? 0 : attributes_have_secret(gate, tagged);
    if (found != 0)
        return found;
    if (!git_mode_of(change->new.info.st_mode) || is_searched_elsewhere(gate, change) ||
        change_keeps_content(change))
        return 0;
    if (S_ISLNK(change->new.info.st_mode)) {
        AUTO_BUF struct buf target = {0};
        return change_read(change, &change->new, PATH_MAX, &target)
                   ?: has_secret(gate, target.data, target.size);
    }
    return fd < 0 ? fd : search_file(gate, fd);
}
