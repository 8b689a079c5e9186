/* Moves entries between the layer, their slots and the tree. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "landing/copy.h"
#include "landing/progress.h"
#include "landing/steps.h"

bool has_entry(int dir, const char *name) {
    struct stat info;
    return fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0;
}

int move_entry(int from_dir, const char *from, int to_dir, const char *to) {
    if (renameat2(from_dir, from, to_dir, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL)
        return -errno;
    if (has_entry(to_dir, to)) /* NFS and some others take no flags */
        return -EEXIST;
    return renameat(from_dir, from, to_dir, to) < 0 ? -errno : 0;
}

int tree_folder(struct landing *landing, const struct step *step, const char **name) {
    return folder_of(&landing->tree, landing->back.roots.at[step->head.root].tree, step, name);
}

int layer_folder(struct landing *landing, const struct step *step, const char **name) {
    return folder_of(&landing->layer, landing->source->roots.at[step->head.root].layer, step, name);
}

static bool brings_entry(const struct step *step) {
    return step->head.kind == STEP_ADD || step->head.kind == STEP_REPLACE;
}

int step_stage(void *context, struct step *step) {
    struct landing *landing = context;
    const struct slots *slots = slots_of(landing, step);
    struct slot_name in = slot_name('+', step->at);
    if (!brings_entry(step) || (step->head.flags & STEP_MADE))
        return 0;
    const char *name = NULL;
    int layer = layer_folder(landing, step, &name);
    if (layer < 0)
        return layer;
    if (!slots->foreign) {
        progress_step();
        int error = move_entry(layer, name, slots->dir, in.text);
        return error == -ENOENT ? 0 : error;
    }
    if (has_entry(slots->dir, in.text))
        return 0;
    int error = remove_tree(slots->dir, "partial");
    if (error == 0 && (error = copy_entry(layer, name, slots->dir, "partial")) == 0)
        return move_entry(slots->dir, "partial", slots->dir, in.text);
    (void)remove_tree(slots->dir, "partial");
    return error;
}

int step_unstage(void *context, struct step *step) {
    struct landing *landing = context;
    const struct slots *slots = slots_of(landing, step);
    struct slot_name in = slot_name('+', step->at);
    if (!brings_entry(step) || (step->head.flags & STEP_MADE) || slots->foreign ||
        !has_entry(slots->dir, in.text))
        return 0;
    const char *name = NULL;
    int layer = layer_folder(landing, step, &name);
    return layer < 0 ? layer : move_entry(slots->dir, in.text, layer, name);
}

int step_skip(void *context, struct step *step) {
    struct landing *landing = context;
    return shortage_since(landing->shortages) ?: step_journal_skip(&landing->journal, step);
}

bool step_is_done(const struct landing *landing, const struct step *step) {
    int slots = slots_of(landing, step)->dir;
    return brings_entry(step) ? !has_entry(slots, slot_name('+', step->at).text)
                              : has_entry(slots, slot_name('-', step->at).text);
}

bool step_still_fits(struct landing *landing, const struct step *step) {
    const char *name = NULL;
    int tree = tree_folder(landing, step, &name);
    struct stat now;
    struct stat saved;
    if (tree < 0)
        return false;
    bool there = fstatat(tree, name, &now, AT_SYMLINK_NOFOLLOW) == 0;
    if (step->head.kind == STEP_ADD)
        return !there;
    if (fstatat(slots_of(landing, step)->dir, slot_name('-', step->at).text, &saved,
                AT_SYMLINK_NOFOLLOW) == 0 &&
        !there)
        return true;
    if (!there || now.st_ino != step->head.old_inode)
        return false;
    /* Linking or moving one name of a file changes the ctime of all of them. */
    bool same_time = now.st_mtim.tv_sec == step->head.old_time[0] &&
                     now.st_mtim.tv_nsec == step->head.old_time[1];
    return nanoseconds(now.st_ctim) == step->head.old_changed ||
           (now.st_nlink > 1 && same_time && now.st_mode == step->head.old_mode);
}

static int replace(const struct step *step, int slots, int tree, const char *name) {
    struct slot_name in = slot_name('+', step->at);
    struct slot_name out = slot_name('-', step->at);
    /* With a second link as the backup, there is no moment without the file. */
    if (!S_ISDIR(step->head.old_mode) && !S_ISDIR(step->head.new_mode) &&
        (linkat(tree, name, slots, out.text, 0) == 0 || errno == EEXIST))
        return renameat(slots, in.text, tree, name) < 0 ? -errno : 0;
    int error = has_entry(slots, out.text) ? 0 : move_entry(tree, name, slots, out.text);
    return error < 0 ? error : move_entry(slots, in.text, tree, name);
}

/* Takes back the first half of a replacement. */
static int put_back(const struct step *step, int slots, int tree, const char *name) {
    struct slot_name out = slot_name('-', step->at);
    int error = has_entry(slots, out.text) ? move_entry(slots, out.text, tree, name) : 0;
    /* If the backup is a second link, it goes now: its removal changes the file's ctime. */
    struct stat backup;
    if (error == -EEXIST && fstatat(slots, out.text, &backup, AT_SYMLINK_NOFOLLOW) == 0 &&
        backup.st_nlink > 1)
        (void)unlinkat(slots, out.text, 0);
    return error == -EEXIST ? 0 : error;
}

int step_swap(void *context, struct step *step) {
    struct landing *landing = context;
    int slots = slots_of(landing, step)->dir;
    const char *name = NULL;
    progress_step();
    if (step_is_done(landing, step))
        return 0;
    if (!step_still_fits(landing, step))
        return step_skip(landing, step);
    int tree = tree_folder(landing, step, &name);
    int error = step->head.kind == STEP_REPLACE ? replace(step, slots, tree, name)
                : step->head.kind == STEP_ADD
                    ? move_entry(slots, slot_name('+', step->at).text, tree, name)
                    : move_entry(tree, name, slots, slot_name('-', step->at).text);
    return error == -EEXIST ? step_skip(landing, step) : error;
}

int step_revert(void *context, struct step *step) {
    struct landing *landing = context;
    int slots = slots_of(landing, step)->dir;
    const char *name = NULL;
    bool arrived = brings_entry(step) && step_is_done(landing, step);
    if (step->head.skipped || (!arrived && !has_entry(slots, slot_name('-', step->at).text)))
        return 0;
    bool made_empty = S_ISDIR(step->head.new_mode) && (step->head.flags & STEP_MADE);
    int tree = tree_folder(landing, step, &name);
    if (tree < 0)
        return step->head.kind == STEP_ADD ? 0 : tree;
    /* Such a folder goes only if nobody has put anything in it since. */
    if (arrived && made_empty) {
        (void)unlinkat(tree, name, AT_REMOVEDIR);
    } else if (arrived) {
        int error = move_entry(tree, name, slots, slot_name('+', step->at).text);
        if (error < 0 && error != -ENOENT)
            return error;
    }
    return put_back(step, slots, tree, name);
}

static const char *lock_text(const struct landing *landing) {
    static struct buf text;
    buf_drop_front(&text, text.size);
    buf_printf(&text, "berm is landing %s; any berm command finishes that\n",
               path_name(landing->back.folder));
    return text.data;
}

static bool is_own_lock(const struct landing *landing, int tree, const char *lock) {
    AUTO_BUF struct buf text = {0};
    return read_file_no_links(tree, lock, PATH_MAX, &text) == 0 &&
           str_eq(buf_str(&text), lock_text(landing));
}

int step_lock(struct landing *landing, const struct step *step) {
    int slots = slots_of(landing, step)->dir;
    const char *text = lock_text(landing);
    const char *name = NULL;
    AUTO_BUF struct buf lock = {0};
    int tree = tree_folder(landing, step, &name);
    buf_printf(&lock, "%s.lock", name);
    if (tree < 0 || is_own_lock(landing, tree, lock.data))
        return 0; /* without its folder, git cannot be writing the file either */
    /* It arrives whole, so that a later berm can tell whose it is. */
    (void)unlinkat(slots, "lock", 0);
    int error = create_file(slots, "lock", 0644, text, strlen(text));
    return error < 0 ? error : move_entry(slots, "lock", tree, lock.data);
}

int step_unlock(void *context, struct step *step) {
    struct landing *landing = context;
    const char *name = NULL;
    int tree = step->head.flags & STEP_LOCKED ? tree_folder(landing, step, &name) : -1;
    if (tree < 0)
        return 0;
    AUTO_BUF struct buf lock = {0};
    buf_printf(&lock, "%s.lock", name);
    return is_own_lock(landing, tree, lock.data) && unlinkat(tree, lock.data, 0) < 0 ? -errno : 0;
}
