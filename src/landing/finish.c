/* After the swap: folders get their modes and times, the layer loses what has landed, and what was
 * replaced is laid out as the way back. */
#include <errno.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/shortage.h"
#include "changes/layer.h"
#include "landing/copy.h"
#include "landing/progress.h"
#include "landing/steps.h"

static void set_time(int folder, const int64_t time[2]) {
    (void)futimens(folder, (struct timespec[]){{0, UTIME_OMIT}, {time[0], time[1]}});
}

static int open_folder(int dir, const char *name) {
    return dir < 0 ? dir : open_no_links(dir, name, O_RDONLY | O_DIRECTORY, 0);
}

static void finish_folder(struct landing *landing, const struct step *step) {
    const struct step_head *head = &step->head;
    const char *name = NULL;
    int tree = tree_folder(landing, step, &name);
    AUTO_CLOSE int host = open_folder(tree, name);
    if (head->flags & STEP_TAKES_MODE)
        (void)fchmod(host, head->new_mode & ALLPERMS);
    if (head->flags & STEP_TAKES_TIME)
        set_time(host, head->new_time);

    int layer = layer_folder(landing, step, &name);
    bool spent = !(head->flags & STEP_STAYS) && host >= 0;
    if (!S_ISDIR(head->new_mode) ||
        (spent && *step->path && unlinkat(layer, name, AT_REMOVEDIR) == 0))
        return;
    AUTO_CLOSE int rest = open_folder(layer, name);
    set_time(rest, head->new_time);
    if (spent)
        (void)layer_mark(rest, MARK_SAME_MODE);
}

int step_finish(void *context, struct step *step) {
    struct landing *landing = context;
    const struct step_head *head = &step->head;
    const char *name = NULL;
    if (head->skipped) {
        landing->skipped++;
        return step_unstage(landing, step);
    }
    if (head->kind == STEP_FOLDER) {
        finish_folder(landing, step);
        return 0;
    }
    if (S_ISDIR(head->new_mode) && (head->flags & STEP_MADE))
        return 0;
    if (S_ISDIR(head->new_mode)) {
        int tree = tree_folder(landing, step, &name);
        AUTO_CLOSE int arrived = open_folder(tree, name);
        (void)layer_unmark(arrived, 0);
    }
    if (head->kind != STEP_DELETE && !(head->flags & STEP_MADE) &&
        !slots_of(landing, step)->foreign)
        return 0;
    int layer = layer_folder(landing, step, &name);
    return layer < 0 ? 0 : remove_tree(layer, name);
}

/* -ENOTDIR below a folder that the way back removes as a whole. */
static int way_back_folder(struct landing *landing, struct step *step, const char **name) {
    int root = landing->back.roots.at[step->head.root].layer;
    int folder = folder_of(&landing->way_back, root, step, name);
    if (folder != -ENOENT)
        return folder == -ELOOP ? -ENOTDIR : folder;
    /* The open stopped at the first missing name, so there is no link on the way. */
    for (char *end = strchr(step->path, '/'); end; end = strchr(end + 1, '/')) {
        *end = '\0';
        int error = mkdirat(root, step->path, S_IRWXU) < 0 ? errno : 0;
        *end = '/';
        if (error && error != EEXIST)
            return -error;
    }
    return folder_of(&landing->way_back, root, step, name);
}

static int record_folder(struct landing *landing, struct step *step) {
    const struct step_head *head = &step->head;
    bool changed = (head->flags & STEP_TAKES_MODE) && S_ISDIR(head->old_mode);
    const char *name = NULL;
    int root = landing->back.roots.at[head->root].layer;
    int parent = changed ? way_back_folder(landing, step, &name)
                         : folder_of(&landing->way_back, root, step, &name);
    if (changed && parent >= 0 && mkdirat(parent, name, S_IRWXU) < 0 && errno != EEXIST)
        return -errno;
    AUTO_CLOSE int folder = open_folder(parent, name);
    if (folder < 0 || !S_ISDIR(head->old_mode))
        return 0;
    (void)fchmod(folder, head->old_mode & ALLPERMS);
    set_time(folder, head->old_time);
    return changed ? 0 : layer_mark(folder, MARK_SAME_MODE);
}

static int fetch(struct landing *landing, const struct step *step, int folder, const char *name) {
    const struct slots *slots = slots_of(landing, step);
    struct slot_name out = slot_name('-', step->at);
    if (!slots->foreign)
        return move_entry(slots->dir, out.text, folder, name);
    int error = remove_tree(landing->back.dir, "partial");
    if (error == 0 && (error = copy_entry(slots->dir, out.text, landing->back.dir, "partial")) == 0)
        return move_entry(landing->back.dir, "partial", folder, name);
    (void)remove_tree(landing->back.dir, "partial");
    return error;
}

static int record_entry(struct landing *landing, struct step *step) {
    const char *name = NULL;
    int folder = way_back_folder(landing, step, &name);
    if (folder < 0)
        return folder == -ENOTDIR ? 0 : folder;
    int error = has_entry(folder, name)       ? 0
                : step->head.kind == STEP_ADD ? layer_add_whiteout(folder, name)
                                              : fetch(landing, step, folder, name);
    if (error < 0 || !S_ISDIR(step->head.old_mode) || !S_ISDIR(step->head.new_mode))
        return error;
    AUTO_CLOSE int replaced = open_folder(folder, name);
    return replaced < 0 ? replaced : layer_mark(replaced, MARK_OPAQUE);
}

/* A folder is replaced in two moves, and somebody took its name between them. */
static bool is_stranded(const struct landing *landing, const struct step *step) {
    return (S_ISDIR(step->head.old_mode) || S_ISDIR(step->head.new_mode)) &&
           has_entry(slots_of(landing, step)->dir, slot_name('-', step->at).text);
}

int step_record(void *context, struct step *step) {
    struct landing *landing = context;
    if ((step->head.skipped && !is_stranded(landing, step)) || (step->head.flags & STEP_FOR_GOOD))
        return 0;
    progress_step();
    int error =
        step->head.kind == STEP_FOLDER ? record_folder(landing, step) : record_entry(landing, step);
    if (error == 0 || error == -ENOSPC || error == -EDQUOT || shortage_since(landing->shortages))
        return error;
    progress_end();
    say("berm undo will not restore %s: %s", shown(step->path), strerror(-error));
    return 0;
}
