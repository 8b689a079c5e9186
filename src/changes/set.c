#include "changes/set.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "changes/fields.h"
#include "changes/layer.h"
#include "changes/rebuild.h"
#include "state/state.h"

static const struct record_type info_record = {"info", 1};

int64_t wall_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return nanoseconds(now);
}

const char *sets_folder(const struct places *places) {
    return path_join(places->state, "changes");
}

const char *set_layer_name(size_t root) {
    return str_fmt("%zu/files", root);
}

int set_write(const struct change_set *set) {
    AUTO_BUF struct buf body = {0};
    add_number(&body, set->kind);
    add_text(&body, set->id);
    add_text(&body, set->workspace);
    add_text(&body, set->command);
    add_text(&body, set->session);
    add_number(&body, set->began);
    add_number(&body, set->since);
    add_number(&body, set->restored);
    add_number(&body, (int64_t)set->bytes);
    add_text(&body, set->index_path);
    add_text(&body, set->index_was);
    add_number(&body, (int64_t)set->roots.count);
    VEC_EACH (root, &set->roots) {
        add_text(&body, root->path);
        add_number(&body, root->is_git_dir);
    }
    add_number(&body, (int64_t)set->stand_ins.count);
    VEC_EACH (file, &set->stand_ins) {
        add_text(&body, file->path);
        add_number(&body, (int64_t)file->size);
        buf_add(&body, file->content, file->size);
    }
    add_list(&body, &set->conflicts);
    return record_write(set->folder, &info_record, &body);
}

static void read_lists(struct reader *reader, struct change_set *set) {
    for (int64_t left = take_number(reader); left > 0 && !reader->failed; left--) {
        struct set_root root = {take_text(reader), -1, -1, false};
        root.is_git_dir = take_number(reader) != 0;
        reader->failed |= root.path[0] != '/';
        VEC_PUSH(&set->roots, root);
    }
    for (int64_t left = take_number(reader); left > 0 && !reader->failed; left--) {
        struct stand_in file = {.path = take_text(reader)};
        file.size = (size_t)take_number(reader);
        const uint8_t *content = read_bytes(reader, file.size);
        file.content = content ? keep_copy(content, file.size) : "";
        VEC_PUSH(&set->stand_ins, file);
    }
    set->conflicts = take_list(reader);
}

int set_read(const char *folder, struct change_set *set) {
    AUTO_BUF struct buf body = {0};
    int error = record_read(folder, &info_record, &body);
    if (error < 0)
        return error;
    struct reader reader = reader_over(body.data, body.size);
    struct change_set read = {.folder = folder, .dir = -1};
    int64_t kind = take_number(&reader);
    read.kind = (enum set_kind)kind;
    read.id = take_text(&reader);
    read.workspace = take_text(&reader);
    read.command = take_text(&reader);
    read.session = take_text(&reader);
    read.began = take_number(&reader);
    read.since = take_number(&reader);
    read.restored = take_number(&reader);
    read.bytes = (uint64_t)take_number(&reader);
    read.index_path = take_text(&reader);
    read.index_was = take_text(&reader);
    read_lists(&reader, &read);
    if (reader.failed || kind < 0 || kind > SET_UNDONE || read.roots.count == 0 ||
        read.workspace[0] != '/')
        return -EBADMSG;
    *set = read;
    return 0;
}

static int recover_layer(const struct change_set *set, const struct set_root *root) {
    return rebuild_recover(str_fmt("%s/%td", set->folder, root - set->roots.at));
}

int set_lock(struct change_set *set, int how) {
    AUTO_CLOSE int dir = open_no_links(AT_FDCWD, set->folder, O_RDONLY | O_DIRECTORY, 0);
    if (dir < 0)
        return dir;
    struct stat locked;
    struct stat named;
    if (TEMP_FAILURE_RETRY(flock(dir, how)) < 0 || fstat(dir, &locked) < 0 ||
        lstat(set->folder, &named) < 0)
        return -errno;
    /* The lock is on a folder, whose name a later landing may have taken. */
    int error = same_file(&locked, &named) ? set_read(set->folder, set) : -EWOULDBLOCK;
    if (error < 0)
        return error;
    set->dir = take_fd(&dir);
    VEC_EACH (root, &set->roots)
        (void)recover_layer(set, root); /* set_open tries again, with more rights */
    return 0;
}

int set_open(struct change_set *set) {
    VEC_EACH (root, &set->roots) {
        if (root->layer >= 0)
            continue;
        int error = set->dir < 0 ? 0 : recover_layer(set, root);
        if (error < 0)
            return error;
        root->tree = open_no_links(AT_FDCWD, root->path, O_PATH | O_DIRECTORY, 0);
        if (root->tree < 0)
            return root->tree;
        root->layer = open_no_links(
            AT_FDCWD, path_join(set->folder, set_layer_name((size_t)(root - set->roots.at))),
            O_RDONLY | O_DIRECTORY, 0);
        if (root->layer < 0)
            return root->layer;
    }
    return 0;
}

void set_close(struct change_set *set) {
    VEC_EACH (root, &set->roots) {
        close_fd(&root->tree);
        close_fd(&root->layer);
    }
    close_fd(&set->dir);
}

/* A folder without its record is rubbish, so a removal that is cut short leaves no half set. */
int set_remove(struct change_set *set) {
    (void)record_remove(set->folder, &info_record);
    int error = remove_tree(AT_FDCWD, set->folder);
    set_close(set);
    return error;
}

bool set_is_empty(const struct change_set *set) {
    for (size_t i = 0; i < set->roots.count; i++) {
        AUTO_CLOSEDIR DIR *layer =
            open_dir_no_links(AT_FDCWD, path_join(set->folder, set_layer_name(i)));
        if (!layer && errno == ENOENT)
            continue;
        struct stat top;
        struct stat tree;
        if (!layer || dir_next(layer) || errno || fstat(dirfd(layer), &top) < 0)
            return false;
        if (lstat(set->roots.at[i].path, &tree) == 0 && top.st_mode != tree.st_mode &&
            !(layer_marks(dirfd(layer)) & MARK_SAME_MODE))
            return false;
    }
    return true;
}

const struct set_root *set_root_of(const struct change_set *set, const char *path) {
    VEC_EACH (root, &set->roots)
        if (path_within(path, root->path))
            return root;
    return NULL;
}

const struct stand_in *set_stand_in(const struct change_set *set, const char *path) {
    VEC_EACH (file, &set->stand_ins)
        if (str_eq(file->path, path))
            return file;
    return NULL;
}

const char *new_set_id(const struct places *places) {
    for (;;) {
        unsigned number = 0;
        (void)!getrandom(&number, sizeof(number), 0);
        const char *id = str_fmt("%08x", number);
        if (access(path_join(sets_folder(places), id), F_OK) < 0)
            return id;
    }
}

int workspace_turn(const struct places *places, const char *workspace) {
    const char *folder = workspace_state(places, workspace);
    int error = make_folders(folder, S_IRWXU);
    AUTO_CLOSE int lock = error < 0 ? error : open_no_links(AT_FDCWD, folder, O_RDONLY, 0);
    if (lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
        return -errno;
    return take_fd(&lock);
}

static int newest_first(const void *a, const void *b) {
    const struct change_set *first = a;
    const struct change_set *second = b;
    return (first->began < second->began) - (first->began > second->began);
}

change_sets sets_list(const struct places *places, strings *damaged) {
    change_sets sets = {0};
    const char *parent = sets_folder(places);
    AUTO_CLOSEDIR DIR *dir = open_dir(parent);
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        struct change_set set;
        unsigned mark = shortage_mark();
        const char *folder = path_join(parent, entry->d_name);
        int error = set_read(folder, &set);
        if (error == 0)
            VEC_PUSH(&sets, set);
        else if (error != -ENOENT && damaged && !shortage_since(mark))
            VEC_PUSH(damaged, folder);
    }
    if (sets.at)
        qsort(sets.at, sets.count, sizeof(*sets.at), newest_first);
    return sets;
}

bool set_is_waiting(const struct places *places, const char *id) {
    struct change_set set;
    return set_read(path_join(sets_folder(places), id), &set) == 0 && set.kind == SET_WAITING &&
           !set_is_empty(&set);
}
