/* The folders in which git tracks a trigger. A large index is read only when it has changed. */
#include "base/shortage.h"
#include "changes/fields.h"
#include "gate/git/touched.h"
#include "gate/parts.h"
#include "git/index_file.h"
#include "state/state.h"

enum {
    WORTH_STORING = 128 << 10,
    FOLDERS_MAX = 2000,
};

static const struct record_type folders_record = {"trigger-folders", 1};

static void list_folders(const struct buf *index, size_t hash_size, struct buf *list) {
    AUTO_CURSOR struct index_cursor cursor;
    AUTO_BUF struct buf last = {0};
    if (!index_open(&cursor, index->data, index->size, hash_size))
        return;
    for (uint32_t i = 0, found = 0; i < cursor.count && found < FOLDERS_MAX && index_next(&cursor);
         i++) {
        const char *path = buf_str(&cursor.name);
        struct trigger_match match = trigger_find(path);
        if (!trigger_is_automatic(match.trigger) || match.in_package || match.start == 0 ||
            match.trigger->family == FAMILY_CI ||
            (last.size == match.start - 1 && str_after(path, buf_str(&last))))
            continue;
        buf_resize(&last, 0);
        buf_add(&last, path, match.start - 1);
        add_text(list, last.data);
        found++;
    }
}

void discover_tracked(struct gate *gate, const char *work_tree) {
    const struct change_set *set = gate->job.set;
    struct git_place git = git_place_of(gate, BEFORE, work_tree);
    const char *path = git.admin ? path_join(git.admin, "index") : NULL;
    struct stat info;
    AUTO_CLOSE int found = path ? tree_find(set, BEFORE, path, &info) : -1;
    if (found < 0 || !S_ISREG(info.st_mode))
        return;
    const char *state = workspace_state(gate->job.places, set->workspace);
    const char *stamp = str_fmt("%ju %" PRId64, (uintmax_t)info.st_ino, nanoseconds(info.st_ctim));
    bool is_large = info.st_size >= WORTH_STORING;
    AUTO_BUF struct buf list = {0};
    if (!is_large || record_read(state, &folders_record, &list) < 0 ||
        !str_eq(buf_str(&list), stamp)) {
        AUTO_BUF struct buf index = {0};
        unsigned mark = shortage_mark();
        if (tree_read(set, BEFORE, path, GIT_INDEX_MAX, &index) < 0)
            return;
        buf_resize(&list, 0);
        add_text(&list, stamp);
        list_folders(&index, hash_size_of(gate, BEFORE, git.common), &list);
        if (is_large && !shortage_since(mark))
            (void)record_write(state, &folders_record, &list);
    }
    struct reader reader = reader_over(list.data, list.size);
    for (read_string(&reader); reader.left > 0 && !reader.failed;) {
        const char *folder = path_clean(str_fmt("%s/%s", work_tree, read_string(&reader)));
        if (path_within(folder, work_tree))
            discover_home(gate, folder);
    }
}
