/* git takes any folder with HEAD, objects and refs for a repository, whatever its name, and then
 * obeys the config and the hooks in it. */
#include <fcntl.h>
#include <strings.h>

#include "changes/git_state.h"
#include "gate/git/touched.h"

enum {
    REPOS_MAX = 5000
};

enum marker {
    HAS_HEAD = 1 << 0,
    HAS_OBJECTS = 1 << 1,
    HAS_REFS = 1 << 2,
    HAS_COMMONDIR = 1 << 3,
};

static const char *const marker_names[] = {"HEAD", "objects", "refs", "commondir"};
static const char becomes_repo[] = "it makes a git folder, whose config and hooks git would run";

static bool is_repo(unsigned markers) {
    return (markers & HAS_HEAD) &&
           ((markers & HAS_COMMONDIR) || ((markers & HAS_OBJECTS) && (markers & HAS_REFS)));
}

static unsigned marker_of(const char *name) {
    static const char *const folded[] = {"head", "objects", "refs", "commondir"};
    if ((unsigned char)name[0] < 0x80 && !strchr("hHoOrRcC", name[0]))
        return 0;
    for (unsigned i = 0; i < COUNT(folded); i++)
        if (name_folds_to(name, strlen(name), folded[i]))
            return 1U << i;
    return 0;
}

static unsigned markers_in(const struct gate *gate, enum side side, const char *folder) {
    unsigned markers = 0;
    for (unsigned i = 0; i < COUNT(marker_names); i++) {
        AUTO_BUF struct buf path = {0};
        buf_printf(&path, "%s/%s", folder, marker_names[i]);
        mode_t mode = gate_mode(gate, side, path.data);
        markers |= mode && !(i == 0 && S_ISDIR(mode)) ? 1U << i : 0;
    }
    return markers;
}

bool was_repository(const struct gate *gate, const char *folder) {
    return is_repo(markers_in(gate, BEFORE, folder));
}

static bool has_head(int folder) {
    struct stat info;
    return folder >= 0 && fstatat(folder, "HEAD", &info, AT_SYMLINK_NOFOLLOW) == 0;
}

static int add_marker(void *markers, const char *name) {
    *(unsigned *)markers |= marker_of(name);
    return 0;
}

/* Both sides count together, since a deletion may be held while an addition lands. */
static void see_marker(struct gate *gate, const struct change *change) {
    unsigned own = is_there(&change->new) ? marker_of(change->name) : 0;
    if (!own || (is_there(&change->old) && is_folder(&change->old) == is_folder(&change->new)) ||
        (own == HAS_HEAD && is_folder(&change->new)))
        return;
    AUTO_BUF struct buf folder = {0};
    buf_add(&folder, change->path, strlen(change->path) - strlen(change->name) - 1);
    const struct repo *repo = gate->inside;
    const char *place = repo ? path_below(folder.data, repo->path) : NULL;
    if (repo &&
        ((!*place && (repo->is_hidden || !repo->is_fresh || !is_there(&change->parent->old))) ||
         (repo->is_hidden && is_nested_place(place))))
        return;
    unsigned markers = 0;
    (void)tree_list(gate->job.set, BEFORE, folder.data, add_marker, &markers);
    if (tree_list(gate->job.set, AFTER, folder.data, add_marker, &markers) < 0 || is_repo(markers))
        verdict_hold(gate->job.verdict, change->path, HOLD_TRIGGER, becomes_repo);
}

/* Its hooks name scripts that a commit could change, even if the work tree stays as it is. */
static void discover_tree_of(struct gate *gate, const char *admin) {
    const char *tree =
        gate_afford(gate, 16 * strlen(admin)) ? work_tree_of(gate, BEFORE, admin) : NULL;
    if (tree || !gate->inside->is_hidden)
        discover_home(gate, tree ?: admin);
}

static void enter_folder(struct gate *gate, const struct change *change) {
    const char *place = gate->inside ? path_below(change->path, gate->inside->path) : NULL;
    bool is_named = change->parent ? name_folds_to(change->name, strlen(change->name), ".git")
                                   : change->root->is_git_dir;
    if (!is_named && !has_head(change->old_folder) && !has_head(change->new_folder))
        return;
    if (place && str_after(place, "worktrees/") && !strchr(place + strlen("worktrees/"), '/')) {
        discover_tree_of(gate, change->path);
        return;
    }
    bool was = was_repository(gate, change->path);
    bool is = is_repo(markers_in(gate, AFTER, change->path));
    if ((!is_named && !was && !is) ||
        !gate_afford(gate, gate->repos.count < REPOS_MAX ? 4 * strlen(change->path) : SIZE_MAX))
        return;
    struct repo *repo = keep_alloc(sizeof(*repo));
    *repo = (struct repo){
        .path = str_dup(change->path),
        .outer = gate->inside,
        .hash_size = hash_size_of(gate, was ? BEFORE : AFTER, change->path),
        .is_hidden = is_named || (place && gate->inside->is_hidden && is_nested_place(place)),
        .is_fresh = !was,
        .is_gone = !is,
        .unit = keep_copy(change->path, git_dir_length(change)),
    };
    VEC_PUSH(&gate->repos, repo);
    gate->inside = repo;
    bool is_own = !change->parent || (is_named && !change->parent->parent);
    /* Or the next run could put any history in its place, as a fresh clone. */
    if (was && !is && (is_own || (repo->is_hidden && is_folder(&change->new))))
        verdict_hold(gate->job.verdict, change->path, HOLD_TRIGGER,
                     "git would no longer know it as a repository");
    if (!repo->is_hidden && !is_there(&change->old))
        verdict_hold(gate->job.verdict, change->path, HOLD_TRIGGER, becomes_repo);
    if (is_named && change->parent)
        discover_home(gate, path_parent(change->path));
    else
        discover_tree_of(gate, change->path);
}

void repo_hold(struct gate *gate, struct repo *repo, enum hold_kind kind, const char *why) {
    repo->held_why = why;
    repo->held_kind = kind;
    if (*repo->unit)
        verdict_hold_git_state(gate->job.verdict, repo->unit, kind, why);
    if (!*repo->unit || repo->lands_apart)
        verdict_hold(gate->job.verdict, repo->path, kind, why);
}

bool hold_with_state(struct gate *gate, const struct change *change, enum hold_kind kind,
                     const char *why) {
    if (!gate->inside || git_part_of(change) != GIT_STATE)
        return false;
    repo_hold(gate, gate->inside, kind, why);
    return true;
}

bool is_searched_elsewhere(const struct gate *gate, const struct change *change) {
    const char *relative = gate->inside ? path_below(change->path, gate->inside->path) : NULL;
    if (!relative)
        return false;
    const struct trigger *trigger = trigger_in_git_folder(relative);
    return (change->stand_in && trigger && (trigger->traits & TRIGGER_GIT_CONFIG)) ||
           (str_after(relative, "objects/pack/pack-") && str_ends(relative, ".pack"));
}

static void see_inside(struct gate *gate, const struct change *change, const char *relative) {
    struct repo *repo = gate->inside;
    const struct trigger *trigger = trigger_in_git_folder(relative);
    const char *worktree = str_after(relative, "worktrees/");
    const char *own = worktree && strchr(worktree, '/') ? strchr(worktree, '/') + 1 : relative;
    mode_t mode = change->new.info.st_mode;
    if (trigger && !(trigger->traits & TRIGGER_TODO)) {
        see_git_trigger(gate, change, relative, trigger);
    } else if (mode && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISSOCK(mode)) {
        const char *why = "a link or a special file in a git folder";
        if (change_keeps_content(change) || (!repo->is_hidden && repo->is_fresh))
            return;
        verdict_hold(gate->job.verdict, change->path, HOLD_TRIGGER, why);
        repo_hold(gate, repo, HOLD_UNCHECKED, why);
    } else if (strncasecmp(relative, "objects/", strlen("objects/")) == 0) {
        see_git_object(gate, change, relative + strlen("objects/"));
    } else if (S_ISREG(mode) || S_ISREG(change->old.info.st_mode) ||
               S_ISLNK(change->old.info.st_mode)) {
        if (change_keeps_content(change))
            return;
        see_git_record(gate, change, own);
    }
}

bool repo_see(struct gate *gate, const struct change *change) {
    while (gate->inside && (!change->parent || !path_within(change->path, gate->inside->path)))
        gate->inside = gate->inside->outer;
    struct repo *around = gate->inside;
    if (change->parent)
        see_marker(gate, change);
    if (is_folder(&change->old) || is_folder(&change->new))
        enter_folder(gate, change);
    bool is_new_repo = gate->inside != around && is_folder(&change->new);
    if (around && change_is_real(change) && !is_new_repo) {
        struct repo *entered = gate->inside;
        gate->inside = around;
        see_inside(gate, change, path_below(change->path, around->path));
        gate->inside = entered;
    }
    /* A `.git` that changes between a folder and something else is for the table. */
    return around ? around->is_hidden
                  : gate->inside && gate->inside->is_hidden &&
                        !git_mode_of(change->old.info.st_mode) &&
                        !git_mode_of(change->new.info.st_mode);
}
