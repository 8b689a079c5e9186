#include "live/inventory.h"

#include <errno.h>
#include <search.h>

#include "base/fs.h"
#include "base/path.h"
#include "changes/fields.h"
#include "state/state.h"

enum {
    BUDGET = 12 << 20, /* bytes of names; the record must stay readable */
    STAMPS_MAX = 20000,
};

static const struct record_type inventory_record = {"inventory", 1};
/* A change in the same tick as the listing leaves the same ctime. */
static const int64_t fine_tick_ns = 20000000;
static const int64_t coarse_tick_ns = 2000000000;

struct stamp {
    const char *path;
    uint64_t inode;
    int64_t changed;
};

/* Both stamps and folders begin with their path. */
void stamp_add(struct inventory *inventory, const char *path, uint64_t inode, int64_t changed) {
    struct stamp **known = (struct stamp **)tfind(&path, &inventory->stamps, strings_order);
    if (known) {
        **known = (struct stamp){(*known)->path, inode, changed};
    } else if (inventory->stamp_count < STAMPS_MAX) {
        struct stamp *stamp = xalloc(sizeof(*stamp));
        *stamp = (struct stamp){xstrdup(path), inode, changed};
        inventory->stamp_count += tsearch(stamp, &inventory->stamps, strings_order) != NULL;
    }
}

bool stamp_fits(const struct inventory *inventory, const char *path, const struct stat *info) {
    struct stamp **known = (struct stamp **)tfind(&path, &inventory->stamps, strings_order);
    return known && (*known)->inode == info->st_ino &&
           (*known)->changed == nanoseconds(info->st_ctim);
}

static void write_stamp(const void *node, VISIT visit, void *out) {
    const struct stamp *stamp = *(const struct stamp *const *)node;
    if (visit != postorder && visit != leaf)
        return;
    add_text(out, stamp->path);
    add_number(out, (int64_t)stamp->inode);
    add_number(out, stamp->changed);
}

void stamps_write(const struct inventory *inventory, struct buf *out) {
    twalk_r(inventory->stamps, write_stamp, out);
}

const struct listed_folder *inventory_folder(const struct inventory *inventory, const char *path) {
    return inventory->folders.count == 0
               ? NULL
               : bsearch(&path, inventory->folders.at, inventory->folders.count,
                         sizeof(struct listed_folder), strings_order);
}

static strings take_names(struct reader *reader) {
    strings names = {0};
    for (int64_t left = take_number(reader); left > 0 && !reader->failed; left--)
        VEC_PUSH(&names, read_string(reader));
    return names;
}

/* Listings that were made by other rules may lack triggers. */
static const char *rules_of(const struct inventory *inventory) {
    return inventory->is_strict ? BERM_VERSION " 2 strict" : BERM_VERSION " 2";
}

int inventory_write(const struct inventory *inventory, const char *folder) {
    AUTO_BUF struct buf out = {0};
    add_text(&out, rules_of(inventory));
    VEC_EACH (each, &inventory->folders) {
        add_text(&out, each->path);
        add_number(&out, (int64_t)each->inode);
        add_number(&out, each->changed);
        add_number(&out, (int64_t)each->git);
        add_number(&out, each->has_markers);
        add_number(&out, each->is_empty);
        add_list(&out, &each->subfolders);
        add_list(&out, &each->triggers);
    }
    return record_write(folder, &inventory_record, &out);
}

int inventory_read(struct inventory *inventory, const char *folder) {
    AUTO_BUF struct buf body = {0};
    int error = record_read(folder, &inventory_record, &body);
    struct reader reader = reader_over(buf_keep(&body), body.size);
    bool is_current = str_eq(read_string(&reader), rules_of(inventory));
    while (reader.left > 0 && !reader.failed) {
        struct listed_folder each = {.path = read_string(&reader)};
        each.inode = (uint64_t)take_number(&reader);
        int64_t changed = take_number(&reader);
        each.changed = is_current ? changed : 0;
        each.git = (size_t)take_number(&reader);
        each.has_markers = take_number(&reader);
        each.is_empty = take_number(&reader);
        each.subfolders = take_names(&reader);
        each.triggers = take_names(&reader);
        if (!reader.failed)
            VEC_PUSH(&inventory->folders, each);
    }
    return error < 0 ? error : reader.failed ? -EBADMSG : 0;
}

struct taking {
    struct inventory *inventory;
    struct inventory stored;
    trigger_list *found;
    int64_t trusted_before;
    size_t budget;
    bool listed;
};

static bool afford(struct taking *taking, size_t size) {
    taking->budget -= size < taking->budget ? size : taking->budget;
    taking->inventory->cut |= taking->budget == 0;
    return taking->budget > 0;
}

static bool is_whole_folder(const struct trigger *trigger) {
    return trigger && str_ends(trigger->pattern, "/");
}

static void list(struct taking *taking, DIR *dir, const struct site *site,
                 struct listed_folder *folder) {
    AUTO_BUF struct buf path = {0};
    folder->is_empty = true;
    for (struct dirent *entry; (entry = dir_next(dir));) {
        size_t home = 0;
        struct stat info;
        folder->is_empty = false;
        buf_resize(&path, 0);
        buf_printf(&path, "%s/%s", folder->path, entry->d_name);
        const struct trigger *trigger = site_trigger(site, path.data, &home);
        bool is_folder = entry->d_type == DT_DIR;
        if (is_folder && !is_whole_folder(trigger))
            trigger = NULL;
        if (!trigger && entry->d_type == DT_LNK) {
            trigger = trigger_below(path_below(path.data, site->root->path)).trigger;
            if (!folder->changed &&
                fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
                nanoseconds(info.st_ctim) >= taking->inventory->since)
                stamp_add(taking->inventory, path.data, info.st_ino, nanoseconds(info.st_ctim));
        }
        if (!trigger && (!is_folder || site_is_bulk(site, path.data)))
            continue;
        if (afford(taking, strlen(entry->d_name) + 16))
            VEC_PUSH(trigger ? &folder->triggers : &folder->subfolders, str_dup(entry->d_name));
        else
            folder->changed = 0;
    }
}

/* A submodule or a linked worktree is found by its `.git` file. */
static const char *home_of_git_folder(const struct site *site, const char *path) {
    const char *folder = keep_copy(path, site->git);
    if (site->is_nested || site->root->is_git_dir)
        return NULL;
    return site->is_hidden ? path_parent(folder) : folder;
}

static void report(struct taking *taking, const struct site *site, const char *path) {
    size_t ci_home = 0;
    struct stat info;
    const char *relative = path_below(path, site->root->path);
    const struct trigger *trigger = site_trigger(site, path, &ci_home);
    struct trigger_match match = trigger ? trigger_find(relative) : trigger_below(relative);
    trigger = trigger ?: match.trigger;
    if (!trigger || (trigger->traits & TRIGGER_TODO) || !afford(taking, 3 * strlen(path)) ||
        (ci_home > strlen(site->root->path) &&
         lstat(str_fmt("%.*s/.git", (int)ci_home, path), &info) < 0))
        return;
    const char *home = site->git ? home_of_git_folder(site, path)
                                 : keep_copy(path, (size_t)(relative - path) + match.start - 1);
    VEC_PUSH(taking->found,
             {path, trigger->runs, home, .is_config = trigger->traits & TRIGGER_GIT_CONFIG});
}

static void visit(struct taking *taking, const struct site *above, struct site site,
                  const char *path) {
    struct stat info;
    if (strings_have(&taking->inventory->closed, path) || lstat(path, &info) < 0 ||
        !S_ISDIR(info.st_mode) || !afford(taking, strlen(path) + 64))
        return;
    if (above && site_is_too_deep(above, path)) {
        VEC_PUSH(taking->found, {.path = path, .why = TOO_DEEP, .is_opaque = true});
        return;
    }
    const struct listed_folder *stored = inventory_folder(&taking->stored, path);
    int64_t changed = nanoseconds(info.st_ctim);
    if (stored)
        site_enter(above, path, stored->has_markers, &site);
    struct listed_folder folder = {.path = path, .inode = info.st_ino};
    if (stored && stored->inode == info.st_ino && stored->changed == changed &&
        stored->git == site.git) {
        folder = *stored;
    } else {
        AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, path);
        if (!dir)
            return;
        site_enter(above, path, folder.has_markers = has_git_markers(dirfd(dir)), &site);
        folder.changed = changed < taking->trusted_before ? changed : 0;
        folder.git = site.git;
        list(taking, dir, &site, &folder);
        taking->listed = true;
    }
    VEC_PUSH(&taking->inventory->folders, folder);
    VEC_EACH (name, &folder.triggers)
        report(taking, &site, path_join(path, *name));
    VEC_EACH (name, &folder.subfolders)
        visit(taking, &site, site, path_join(path, *name));
}

void inventory_take(struct inventory *inventory, const struct change_set *tree, const char *store,
                    trigger_list *found) {
    struct timespec now;
    struct stat top = {0};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    (void)lstat(tree->workspace, &top);
    inventory->since = nanoseconds(now) - (top.st_ctim.tv_nsec ? 0 : coarse_tick_ns);
    struct taking taking = {.inventory = inventory,
                            .stored.is_strict = inventory->is_strict,
                            .found = found,
                            .trusted_before = inventory->since - fine_tick_ns,
                            .budget = BUDGET};
    (void)inventory_read(&taking.stored, store);
    VEC_EACH (root, &tree->roots)
        visit(&taking, NULL, (struct site){.root = root, .is_strict = inventory->is_strict},
              root->path);
    if (inventory->folders.at)
        qsort(inventory->folders.at, inventory->folders.count, sizeof(struct listed_folder),
              strings_order);
    if (taking.listed)
        (void)inventory_write(inventory, store);
}
