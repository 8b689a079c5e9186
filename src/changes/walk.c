#include "changes/walk.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/shortage.h"
#include "changes/layer.h"

enum {
    DEPTH_MAX = 200, /* each level holds up to three descriptors */
    BLOCK = 64 << 10,
};

struct walk {
    const struct change_set *set;
    const struct walker *walker;
    char path[PATH_MAX];
    size_t root_length;
    unsigned depth, shortages;
};

bool change_is_real(const struct change *change) {
    if (!is_folder(&change->old) || !is_folder(&change->new))
        return true;
    return change->unexplored || (change->old.info.st_mode != change->new.info.st_mode &&
                                  !(change->marks & MARK_SAME_MODE));
}

const char *change_verb(const struct change *change) {
    return !is_there(&change->old) ? "added" : !is_there(&change->new) ? "deleted" : "modified";
}

int change_open(const struct change *change, const struct version *version) {
    if (!S_ISREG(version->info.st_mode))
        return is_there(version) ? -EBADFD : -ENOENT;
    if (version == &change->old && change->stand_in)
        return memory_file(change->stand_in->content, change->stand_in->size);
    AUTO_CLOSE int fd = open_no_links(version->dir, change->name, O_RDONLY, 0);
    struct stat info;
    if (fd >= 0 && (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode)))
        return -EBADFD;
    return take_fd(&fd);
}

int change_read(const struct change *change, const struct version *version, size_t limit,
                struct buf *out) {
    if (S_ISLNK(version->info.st_mode)) {
        ssize_t size = readlinkat(version->dir, change->name, buf_reserve(out, PATH_MAX), PATH_MAX);
        if (size >= 0)
            buf_resize(out, out->size + (size_t)size);
        return size < 0 ? -errno : 0;
    }
    AUTO_CLOSE int fd = change_open(change, version);
    return fd < 0 ? fd : read_all(fd, limit, out);
}

static bool same_bytes(int first, int second) {
    static char blocks[2][BLOCK];
    for (off_t at = 0;;) {
        /* A huge file that is all holes costs its maker nothing. */
        off_t data[] = {lseek(first, at, SEEK_DATA), 0};
        bool ended = data[0] < 0 && errno == ENXIO;
        data[1] = lseek(second, at, SEEK_DATA);
        if (ended && data[1] < 0 && errno == ENXIO)
            return true;
        if (data[0] > at && data[1] > at)
            at = data[0] < data[1] ? data[0] : data[1];
        ssize_t size = pread(first, blocks[0], BLOCK, at);
        if (size < 0 || pread(second, blocks[1], BLOCK, at) != size ||
            memcmp(blocks[0], blocks[1], (size_t)size) != 0)
            return false;
        if (size == 0)
            return true;
        at += size;
    }
}

bool change_keeps_content(const struct change *change) {
    const struct stat *old = &change->old.info;
    const struct stat *new = &change->new.info;
    off_t old_size = change->stand_in ? (off_t)change->stand_in->size : old->st_size;
    if ((old->st_mode & S_IFMT) != (new->st_mode &S_IFMT) || old_size != new->st_size)
        return false;
    if (S_ISLNK(old->st_mode)) {
        AUTO_BUF struct buf was = {0};
        AUTO_BUF struct buf is = {0};
        return change_read(change, &change->old, PATH_MAX, &was) == 0 &&
               change_read(change, &change->new, PATH_MAX, &is) == 0 &&
               str_eq(buf_str(&was), buf_str(&is));
    }
    AUTO_CLOSE int was = change_open(change, &change->old);
    AUTO_CLOSE int is = change_open(change, &change->new);
    return was >= 0 && is >= 0 && same_bytes(was, is);
}

static int look_at(int dir, const char *name, struct version *version) {
    *version = (struct version){.dir = dir};
    if (dir < 0 || fstatat(dir, name, &version->info, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    version->info.st_mode = 0;
    return errno == ENOENT ? 0 : -errno;
}

static int open_folders(const struct walk *walk, struct change *change) {
    if (is_folder(&change->new)) {
        change->new_folder =
            open_no_links(change->new.dir, change->name, O_RDONLY | O_DIRECTORY, 0);
        if (change->new_folder < 0 && change->new_folder != -EACCES)
            return change->new_folder;
        change->marks = layer_marks(change->new_folder);
    }
    change->replaces = !is_folder(&change->new) || (change->marks & MARK_OPAQUE) ||
                       (change->parent && change->parent->replaces);
    if (is_folder(&change->old))
        change->old_folder = open_no_links(change->old.dir, change->name,
                                           (change->replaces ? O_RDONLY : O_PATH) | O_DIRECTORY, 0);
    change->unexplored =
        walk->depth >= DEPTH_MAX || strlen(walk->path) + NAME_MAX + 2 > PATH_MAX ||
        (is_folder(&change->new) && change->new_folder < 0) ||
        (is_folder(&change->old) &&
         (change->old_folder < 0 || (faccessat(change->old_folder, ".", X_OK, AT_EACCESS) < 0)));
    return 0;
}

static int walk_entry(struct walk *walk, struct change *change);

/* With `gone`, it lists the host's folder for what the layer's lacks. */
static int walk_listing(struct walk *walk, struct change *folder, bool gone) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(gone ? folder->old_folder : folder->new_folder, ".");
    if (!dir)
        return -errno;
    size_t length = strlen(walk->path);
    int result = 0;
    for (struct dirent *entry; result >= 0 && (entry = dir_next(dir));) {
        walk->path[length] = '/';
        memcpy(walk->path + length + 1, entry->d_name, strlen(entry->d_name) + 1);
        struct change change = {.root = folder->root,
                                .relative = walk->path + walk->root_length + 1,
                                .name = entry->d_name,
                                .parent = folder};
        result = look_at(folder->new_folder, change.name, &change.new);
        if (result < 0 || is_there(&change.new) == gone)
            continue;
        if (is_whiteout(&change.new.info))
            change.new.info.st_mode = 0;
        result = look_at(folder->old_folder, change.name, &change.old);
        if (result == 0)
            result = walk_entry(walk, &change);
    }
    result = result < 0 ? result : -errno;
    walk->path[length] = '\0';
    return result;
}

static int walk_into(struct walk *walk, struct change *change) {
    int result = 0;
    walk->depth++;
    /* Deletions first: what a visitor takes out of the layer must not look deleted. */
    if (!change->unexplored && change->replaces && change->old_folder >= 0)
        result = walk_listing(walk, change, true);
    if (!change->unexplored && result == 0 && change->new_folder >= 0)
        result = walk_listing(walk, change, false);
    walk->depth--;
    if (result < 0 || !walk->walker->leave)
        return result;
    return walk->walker->leave(walk->walker->context, change);
}

static int walk_entry(struct walk *walk, struct change *change) {
    change->path = walk->path;
    change->old_folder = change->new_folder = -1;
    if (S_ISREG(change->old.info.st_mode) && !set_leads_back(walk->set))
        change->stand_in = set_stand_in(walk->set, walk->path);
    /* A whiteout over nothing is no change, and must never be moved out with its folder. */
    if (!is_there(&change->old) && !is_there(&change->new)) {
        if (walk->set->dir >= 0 && change->parent &&
            unlinkat(change->new.dir, change->name, 0) == 0)
            change->parent->touched = true;
        return 0;
    }
    bool has_entries = is_folder(&change->old) || is_folder(&change->new);
    int result = has_entries ? open_folders(walk, change) : 0;
    if (result == 0)
        result =
            shortage_since(walk->shortages) ?: walk->walker->visit(walk->walker->context, change);
    if (result == WALK_ON && has_entries)
        result = walk_into(walk, change);
    if (change->touched)
        (void)futimens(change->new_folder,
                       (struct timespec[]){change->new.info.st_atim, change->new.info.st_mtim});
    close_fd(&change->old_folder);
    close_fd(&change->new_folder);
    return result < 0 ? result : 0;
}

int set_walk(const struct change_set *set, const struct walker *walker) {
    VEC_EACH (root, &set->roots) {
        struct walk walk = {.set = set, .walker = walker, .root_length = strlen(root->path)};
        walk.shortages = shortage_mark();
        struct change top = {.root = root, .relative = "", .name = "."};
        if (walk.root_length >= sizeof(walk.path))
            return -ENAMETOOLONG;
        memcpy(walk.path, root->path, walk.root_length);
        int error = look_at(root->tree, ".", &top.old);
        if (error < 0 || (error = look_at(root->layer, ".", &top.new)) < 0 ||
            (error = walk_entry(&walk, &top)) < 0 || (error = shortage_since(walk.shortages)) < 0)
            return error;
    }
    return 0;
}
