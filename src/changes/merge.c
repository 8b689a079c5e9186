#include "changes/merge.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/shortage.h"
#include "changes/layer.h"

enum {
    DEPTH_MAX = 128 /* below it, the upper layer's folders replace the lower's */
};

struct merge {
    const int *beneath;
    size_t beneath_count;
    struct buf path;
    unsigned depth, shortages;
};

/* A whiteout over nothing would show in listings, as a name that cannot be opened. */
static bool hides_something(const struct merge *merge) {
    for (size_t i = 0; i < merge->beneath_count; i++) {
        AUTO_CLOSE int fd =
            open_no_links(merge->beneath[i], merge->path.data, O_PATH | O_NOFOLLOW, 0);
        struct stat info;
        if (fd >= 0 && fstat(fd, &info) == 0)
            return !is_whiteout(&info);
    }
    return shortage_since(merge->shortages) < 0;
}

static int replace(int upper, int lower, const char *name) {
    if (renameat(upper, name, lower, name) == 0)
        return 0;
    if (errno != ENOTEMPTY && errno != EEXIST && errno != EISDIR && errno != ENOTDIR)
        return -errno;
    int error = remove_tree(lower, name);
    return error < 0 ? error : renameat(upper, name, lower, name) < 0 ? -errno : 0;
}

static int merge_entries(struct merge *merge, int upper, int lower, bool opaque);

static int merge_folder(struct merge *merge, int upper, int lower, const char *name, bool opaque) {
    AUTO_CLOSE int from = open_no_links(upper, name, O_RDONLY | O_DIRECTORY, 0);
    AUTO_CLOSE int to = open_no_links(lower, name, O_RDONLY | O_DIRECTORY, 0);
    struct stat info;
    if (from < 0 || fstat(from, &info) < 0)
        return from < 0 ? from : -errno;
    if (to == -ENOENT || (layer_marks(from) & MARK_OPAQUE))
        return replace(upper, lower, name);
    if (to < 0 && to != -ENOTDIR && to != -ELOOP)
        return to;
    if (to < 0 || merge->depth >= DEPTH_MAX) {
        int error = layer_mark(from, MARK_OPAQUE);
        return error < 0 ? error : replace(upper, lower, name);
    }
    merge->depth++;
    int error = merge_entries(merge, from, to, opaque || (layer_marks(to) & MARK_OPAQUE));
    merge->depth--;
    if (error < 0)
        return error;
    (void)fchmod(to, info.st_mode & ALLPERMS);
    (void)futimens(to, (struct timespec[]){info.st_atim, info.st_mtim});
    return unlinkat(upper, name, AT_REMOVEDIR) < 0 ? -errno : 0;
}

static int merge_entry(struct merge *merge, int upper, int lower, const struct dirent *entry,
                       bool opaque) {
    if (entry->d_type == DT_DIR)
        return merge_folder(merge, upper, lower, entry->d_name, opaque);
    if (entry->d_type != DT_CHR || (!opaque && hides_something(merge)))
        return replace(upper, lower, entry->d_name);
    int error = remove_tree(lower, entry->d_name);
    return error < 0 ? error : remove_tree(upper, entry->d_name);
}

/* `opaque` says that nothing beneath shows through `lower`. */
static int merge_entries(struct merge *merge, int upper, int lower, bool opaque) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(upper, ".");
    int error = dir ? shortage_since(merge->shortages) : -errno;
    size_t size = merge->path.size;
    for (struct dirent *entry; error == 0 && dir && (entry = dir_next(dir));) {
        buf_printf(&merge->path, "%s%s", size ? "/" : "", entry->d_name);
        error = merge_entry(merge, upper, lower, entry, opaque);
        buf_resize(&merge->path, size);
    }
    return error ? error : -errno;
}

int layer_merge(int upper, int lower, const int *beneath, size_t beneath_count) {
    struct merge merge = {beneath, beneath_count, .shortages = shortage_mark()};
    int error = merge_entries(&merge, upper, lower, false);
    buf_free(&merge.path);
    return error;
}
