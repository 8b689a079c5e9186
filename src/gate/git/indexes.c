/* What a run staged, and which of the suspects in a work tree are merely what its index says. */
#include <errno.h>
#include <stdlib.h>

#include "gate/git/inquiry.h"
#include "git/index_file.h"
#include "git/staged.h"

struct reading {
    struct inquiry *inquiry;
    const struct work_tree *tree;
    enum side side;
    const char *folder; /* a sparse one */
};

static int read_beside(void *context, const char *name, struct buf *out) {
    const struct reading *reading = context;
    const char *path = path_join(reading->tree->admin, name);
    mode_t mode = gate_mode(reading->inquiry->gate, reading->side, path);
    return !S_ISREG(mode) ? mode ? -EBADFD : -ENOENT
                          : tree_read(reading->inquiry->gate->job.set, reading->side, path,
                                      GIT_INDEX_MAX, out);
}

static bool load(struct inquiry *inquiry, const struct work_tree *tree, const char *name,
                 enum side side, struct staged *staged) {
    struct reading reading = {inquiry, tree, side, NULL};
    AUTO_BUF struct buf file = {0};
    int error = read_beside(&reading, name, &file);
    struct staged_source source = {&file, inquiry->repo->hash_size, read_beside, &reading,
                                   side == BEFORE};
    if (error == -ENOENT || (error == 0 && staged_load(&source, staged)))
        return true;
    staged_free(staged);
    return false;
}

static const struct staged_entry *entry_at(const struct staged *staged, const char *path,
                                           uint32_t stage) {
    struct staged_entry key = {.path = path, .stage = stage};
    return staged->count
               ? bsearch(&key, staged->entries, staged->count, sizeof(key), staged_compare)
               : NULL;
}

static bool agrees(const struct staged_entry *entry, uint32_t mode, const struct git_id *id) {
    return entry ? entry->mode == mode && git_id_compare(&entry->id, id) == 0 : mode == 0;
}

static bool is_in_sparse_folder(const struct staged *staged, const char *path) {
    AUTO_FREE char *folder = xstrdup(path);
    for (char *slash; (slash = strrchr(folder, '/')); *slash = '\0') {
        slash[1] = '\0';
        if (entry_at(staged, folder, 0))
            return true;
    }
    return false;
}

static void consider(const struct reading *reading, struct want want, uint32_t was) {
    struct inquiry *inquiry = reading->inquiry;
    want.source = IN_INDEX;
    want.tree = reading->tree;
    if (inquiry->gate->secret_reach && want.mode && want.mode != GIT_MODE_SUBMODULE)
        ids_add(&inquiry->staged, want.id);
    if (!inquiry->repo->is_fresh)
        want_consider(inquiry, want, was);
}

static int take_sparse_entry(void *context, const char *record) {
    const struct reading *reading = context;
    struct want want = {0};
    AUTO_BUF struct buf path = {0};
    if (!listed_entry(record, reading->inquiry->repo->hash_size, &want))
        return -EBADMSG;
    buf_printf(&path, "%s%s", reading->folder, want.path);
    want.path = path.data;
    consider(reading, want, 0);
    return 0;
}

static void consider_changes(struct inquiry *inquiry, const struct work_tree *tree,
                             const struct staged *before, const struct staged *after) {
    struct reading reading = {inquiry, tree, AFTER, NULL};
    for (size_t i = 0; i < after->count && !inquiry->repo->held_why; i++) {
        const struct staged_entry *entry = &after->entries[i];
        const struct staged_entry *old = entry_at(before, entry->path, entry->stage);
        if (agrees(old, entry->mode, &entry->id) && old->intended == entry->intended)
            continue;
        reading.folder = entry->path;
        if (!S_ISDIR(entry->mode))
            consider(&reading,
                     (struct want){.path = entry->path, .mode = entry->mode, .id = entry->id},
                     old ? old->mode : 0);
        else if (!str_ends(entry->path, "/") ||
                 git_ask(inquiry, (struct git_question){
                                      .words = str_fmt(
                                          "ls-tree -r -z %s",
                                          git_id_hex(&entry->id, inquiry->repo->hash_size).text),
                                      .take_record = take_sparse_entry,
                                      .context = &reading}) < 0)
            hold_unanswered(inquiry, "the staged files");
    }
    for (size_t i = 0; i < before->count; i++) {
        const struct staged_entry *old = &before->entries[i];
        if (old->stage == 0 && !S_ISDIR(old->mode) && !entry_at(after, old->path, 0) &&
            !entry_at(after, old->path, 2) && !is_in_sparse_folder(after, old->path))
            consider(&reading, (struct want){.path = old->path}, old->mode);
    }
}

/* Those that pass stay excused only if the index itself does. */
static void match_suspect(struct inquiry *inquiry, const struct work_tree *tree,
                          struct suspect *suspect, const struct staged *before,
                          const struct staged *after) {
    struct want now = {.source = IN_WORK_TREE,
                       .path = path_below(suspect->path, suspect->work_tree),
                       .why = suspect->why,
                       .tree = tree,
                       .suspect = suspect};
    const struct staged_entry *old = entry_at(before, now.path, 0);
    struct want was = {0};
    suspect->excused = suspect->only_if_tracked && !old && before->count > 0;
    if (suspect->excused || !blob_at(inquiry, AFTER, suspect->path, &now))
        return;
    now.known = agrees(entry_at(after, now.path, 0), now.mode, &now.id);
    /* A deletion must not take the user's own edits, or an untracked file. */
    if (!now.mode)
        now.known = now.known && old && blob_at(inquiry, BEFORE, suspect->path, &was) &&
                    agrees(old, was.mode, &was.id);
    /* `git stash pop` restores a file without staging it. */
    if ((now.known || (now.mode && inquiry->repo->state_changed)) &&
        !(now.mode && inquiry->is_foreign))
        want_consider(inquiry, now, 0);
}

/* During `git commit -a`, or a commit of some paths, a hook stages into one of git's lock files. */
static void compare_next_indexes(struct inquiry *inquiry, const struct work_tree *tree) {
    VEC_EACH (path, &inquiry->repo->next_indexes) {
        const char *name = path_below(*path, tree->admin);
        if (!name || strchr(name, '/'))
            continue;
        AUTO_STAGED struct staged before = {0};
        AUTO_STAGED struct staged after = {0};
        (void)load(inquiry, tree, name, BEFORE, &before);
        if (load(inquiry, tree, name, AFTER, &after))
            consider_changes(inquiry, tree, &before, &after);
        else
            repo_hold(inquiry->gate, inquiry->repo, HOLD_UNCHECKED,
                      "the index that git is about to commit is damaged");
    }
}

void index_compare(struct inquiry *inquiry, const struct work_tree *tree) {
    compare_next_indexes(inquiry, tree);
    bool changed = strings_have(&inquiry->repo->indexes, tree->admin) &&
                   gate_mode(inquiry->gate, AFTER, tree->admin);
    bool has_suspects = false;
    VEC_EACH (suspect, &inquiry->gate->suspects)
        has_suspects = has_suspects || (suspect->admin && str_eq(suspect->admin, tree->admin));
    AUTO_STAGED struct staged before = {0};
    AUTO_STAGED struct staged after = {0};
    bool vouches = inquiry->wants.count > 0 && !inquiry->is_foreign && tree->path &&
                   inquiry->own_tree && str_eq(tree->path, inquiry->own_tree);
    if (!changed && !has_suspects && !vouches)
        return;
    (void)load(inquiry, tree, "index", BEFORE, &before);
    VEC_EACH (want, &inquiry->wants) /* the user staged it */
        want->known |= vouches && want->source == IN_COMMIT && before.count > 0 &&
                       agrees(entry_at(&before, want->path, 0), want->mode, &want->id);
    if (changed && !load(inquiry, tree, "index", AFTER, &after))
        repo_hold(inquiry->gate, inquiry->repo, HOLD_UNCHECKED,
                  "the index is damaged, or says two things at once");
    else if (changed)
        consider_changes(inquiry, tree, &before, &after);
    VEC_EACH (suspect, &inquiry->gate->suspects)
        if (suspect->admin && tree->path && str_eq(suspect->work_tree, tree->path) &&
            str_eq(suspect->admin, tree->admin))
            match_suspect(inquiry, tree, suspect, &before, changed ? &after : &before);
}
