#include "plan/nesting.h"

#include <errno.h>

#include "base/diag.h"
#include "base/fs.h"
#include "changes/layer.h"

static const char *origin_of(const struct plan *plan, enum key_id key) {
    return policy_setting(plan->policy, key)->origin;
}

static const struct view_entry *tree_around(const struct plan *plan,
                                            const struct view_entry *entry) {
    const struct view_entry *tree = view_at(&plan->view, path_parent(entry->path));
    return entry->covers_host && tree && tree->kind == ENTRY_WRITE ? tree : NULL;
}

/* A path in `tree` that only a mount keeps in its place, or NULL. */
static const char *kept_by_mount(const struct plan *plan, const struct view_entry *tree) {
    VEC_EACH (entry, &plan->view.entries)
        if (tree_around(plan, entry) == tree)
            return entry->path;
    return tree->pins.count > 0 ? tree->pins.at[0] : NULL;
}

static int check_tree(const struct plan *plan, const struct view_entry *tree) {
    /* An overlay of the command's own could copy a setuid file there, unseen by the filter. */
    if (tree->idmapped && !tree->gated && !tree->sealed && S_ISDIR(tree->source.st_mode))
        return fail("%s: the command could leave a setuid program in %s, which is root's\n"
                    "give that folder to an ordinary user, or leave one of the two out",
                    origin_of(plan, KEY_ALLOW_NESTED), shown(tree->path));
    const char *kept = tree->sealed ? NULL : kept_by_mount(plan, tree);
    if (kept && !tree->gated)
        return fail("%s: the command could move %s aside, since it can write to %s directly\n"
                    "grant a folder that does not hold it, or leave one of the two out",
                    origin_of(plan, KEY_ALLOW_NESTED), shown(kept), shown(tree->path));
    /* The session's next run would see the layer before any person has. */
    if (kept && policy_setting(plan->policy, KEY_SESSION))
        return fail("%s: the command could move %s aside, for the session's next run (%s)\n"
                    "keep it outside the workspace, or use --hold instead of a session",
                    origin_of(plan, KEY_ALLOW_NESTED), shown(kept), origin_of(plan, KEY_SESSION));
    return 0;
}

int plan_nesting(struct plan *plan) {
    if (!plan->nests)
        return 0;
    if (plan->live)
        return fail("%s: the command could replace the triggers that %s protects with mounts\n"
                    "leave one of them out; with --live=false, changes land when the command ends",
                    origin_of(plan, KEY_ALLOW_NESTED), origin_of(plan, KEY_LIVE));
    VEC_EACH (tree, &plan->view.entries)
        if (tree->kind == ENTRY_WRITE && check_tree(plan, tree) < 0)
            return -1;
    VEC_PUSH(&plan->notices,
             str_fmt("%s: the command may make namespaces and mounts, so Landlock is off",
                     origin_of(plan, KEY_ALLOW_NESTED)));
    return 0;
}

/* A mount point is never copied to the layer, and its parents only as plain folders. */
static bool was_moved(const struct view_entry *tree, const char *run, const char *path,
                      bool is_parent) {
    const char *files = path_join(path_join(run, tree->layer), "files");
    AUTO_CLOSE int found =
        open_no_links(AT_FDCWD, path_join(files, path_below(path, tree->path)),
                      is_parent ? O_RDONLY | O_DIRECTORY : O_PATH | O_NOFOLLOW, 0);
    if (found < 0)
        return found != -ENOENT;
    return !is_parent || (layer_marks(found) & MARK_OPAQUE);
}

static const char *moved_in(const struct plan *plan, const struct view_entry *tree,
                            const char *run) {
    VEC_EACH (entry, &plan->view.entries)
        if (tree_around(plan, entry) == tree && was_moved(tree, run, entry->path, false))
            return entry->path;
    VEC_EACH (pin, &tree->pins)
        if (was_moved(tree, run, *pin, true))
            return *pin;
    return NULL;
}

const char *nesting_reason_to_hold(const struct plan *plan, const char *run) {
    VEC_EACH (tree, &plan->view.entries) {
        const char *moved = plan->nests && tree->gated ? moved_in(plan, tree, run) : NULL;
        if (moved)
            return str_fmt("the command moved or removed %s, which berm hides or protects",
                           shown(moved));
    }
    return NULL;
}
