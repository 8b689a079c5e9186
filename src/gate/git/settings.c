/* Git's own triggers: its config, its hooks, and the files that point from one folder to another.
 */
#include <limits.h>

#include "base/diag.h"
#include "gate/git/touched.h"
#include "git/config.h"
#include "git/config_judge.h"

/* Where the path in a one-line file leads, or NULL. */
static const char *follow_pointer(struct gate *gate, enum side side, const char *folder,
                                  const char *name, const char *prefix) {
    AUTO_BUF struct buf text = {0};
    AUTO_ROUTE struct route route = {0};
    if (gate_read(gate, side, path_join(folder, name), PATH_MAX, &text) < 0)
        return NULL;
    while (text.size > 0 && strchr("\r\n", text.data[text.size - 1]))
        buf_resize(&text, text.size - 1);
    const char *path = str_after(buf_str(&text), prefix);
    return path && route_find(gate, side, folder, path, &route) ? buf_keep(&route.end) : NULL;
}

struct git_place git_place_of(struct gate *gate, enum side side, const char *work_tree) {
    AUTO_ROUTE struct route route = {0};
    const char *admin = NULL;
    if (!route_find(gate, side, work_tree, ".git", &route))
        return (struct git_place){0};
    if (S_ISDIR(route.info.st_mode))
        admin = buf_keep(&route.end);
    else if (route.info.st_mode)
        admin = follow_pointer(gate, side, work_tree, ".git", "gitdir: ");
    else if (gate_mode(gate, side, path_join(work_tree, "HEAD")))
        admin = work_tree; /* bare */
    return (struct git_place){
        admin, admin ? follow_pointer(gate, side, admin, "commondir", "") ?: admin : NULL};
}

static const char *setting_of(struct gate *gate, enum side side, const char *folder,
                              const char *key) {
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf value = {0};
    if (gate_read(gate, side, path_join(folder, "config"), TEXT_MAX, &text) < 0 ||
        !strcasestr(buf_str(&text), strchr(key, '.') + 1))
        return NULL;
    const void *mark = keep_mark();
    git_settings settings = {0};
    git_config_parse(buf_str(&text), text.size, &settings);
    buf_add_str(&value, git_config_get(&settings, key) ?: "");
    keep_release(mark);
    return value.size ? buf_keep(&value) : NULL;
}

size_t hash_size_of(struct gate *gate, enum side side, const char *common) {
    const char *format = setting_of(gate, side, common, "extensions.objectformat");
    return format && str_eq(format, "sha256") ? GIT_SHA256_SIZE : GIT_SHA1_SIZE;
}

bool uses_reftable(struct gate *gate, enum side side, const char *common) {
    const char *format = setting_of(gate, side, common, "extensions.refstorage");
    return format && !str_eq(format, "files");
}

const char *work_tree_of(struct gate *gate, enum side side, const char *admin) {
    AUTO_ROUTE struct route route = {0};
    const char *back = follow_pointer(gate, side, admin, "gitdir", "");
    const char *named = back ? NULL : setting_of(gate, side, admin, "core.worktree");
    const char *guesses[] = {back ? path_parent(back)
                             : named && route_find(gate, side, admin, named, &route)
                                 ? buf_keep(&route.end)
                                 : path_parent(admin),
                             gate->job.set->workspace};
    ARRAY_EACH (tree, guesses) {
        const char *forth = git_place_of(gate, side, *tree).admin;
        if (forth && str_eq(forth, admin))
            return *tree;
    }
    return NULL;
}

bool is_nested_place(const char *relative) {
    const char *name = str_after(relative, "worktrees/");
    if (name && strchr(name, '/'))
        name = str_after(strchr(name, '/'), "/modules/");
    /* Only where a config would have been judged from the start. */
    AUTO_BUF struct buf config = {0};
    buf_printf(&config, "%s/config", relative);
    return (name || str_after(relative, "modules/")) && trigger_in_git_folder(config.data);
}

/* The part of `path` below the `.git` that it lies in, if the gate watches that; else NULL. */
static const char *below_git_folder(const struct gate *gate, const char *path) {
    const struct set_root *root = set_root_of(gate->job.set, path);
    if (!root || root->is_git_dir)
        return root ? path_below(path, root->path) : NULL;
    const char *inside = strstr(path + strlen(root->path), "/.git/");
    return inside ? inside + strlen("/.git/") : NULL;
}

static int refuse_entry(void *context, const char *name) {
    (void)context, (void)name;
    return -1;
}

/* `git worktree add` and `git submodule update` start with an empty folder. In any other, scripts
 * from an earlier run could be waiting for the repository's hooks. */
static bool was_empty(const struct gate *gate, const char *folder) {
    return !gate_mode(gate, BEFORE, folder) ||
           tree_list(gate->job.set, BEFORE, folder, refuse_entry, NULL) == 0;
}

void see_dot_git(struct gate *gate, const struct change *change, const struct trigger *trigger) {
    if (!gate_afford(gate, 8 * strlen(change->path)))
        return;
    const char *tree = path_parent(change->path);
    bool harmless = !is_there(&change->new) && change->parent->parent;
    if (!is_there(&change->old) && S_ISREG(change->new.info.st_mode)) {
        const char *admin = follow_pointer(gate, AFTER, tree, change->name, "gitdir: ");
        const char *place = admin ? below_git_folder(gate, admin) : NULL;
        AUTO_BUF struct buf text = {0};
        /* By the direct way, since a link on another could be turned later. */
        harmless = place && is_nested_place(place) &&
                   S_ISREG(gate_mode(gate, AFTER, path_join(admin, "HEAD"))) &&
                   change_read(change, &change->new, PATH_MAX, &text) == 0 &&
                   (str_eq(buf_str(&text), str_fmt("gitdir: %s\n", admin)) ||
                    str_eq(buf_str(&text), str_fmt("gitdir: %s\n", path_relative(admin, tree)))) &&
                   (gate->in_new_folder || was_empty(gate, tree));
    }
    discover_home(gate, tree);
    if (!harmless || has_second_name(change))
        gate_suspect(gate, change, (struct suspect){.why = trigger->runs});
}

struct submodule {
    struct gate *gate;
    const char *git_dir;
};

/* A checkout on the host will write there. */
static bool may_work_in(void *context, const char *path) {
    const struct submodule *submodule = context;
    struct gate *gate = submodule->gate;
    AUTO_ROUTE struct route route = {0};
    if (!route_find(gate, AFTER, submodule->git_dir, path, &route))
        return false;
    const char *relative = path_below(route.end.data, gate->job.set->workspace);
    const char *was = git_place_of(gate, BEFORE, route.end.data).admin;
    return (was ? str_eq(was, submodule->git_dir) : was_empty(gate, route.end.data)) && relative &&
           *relative && !trigger_find(relative).trigger && !trigger_below(relative).trigger &&
           !strcasestr(relative, ".git/") &&
           str_eq(path, path_relative(route.end.data, submodule->git_dir));
}

/* Only settings reach the real file, so only those that the command added are searched. */
static bool adds_secret(struct gate *gate, const struct buf *real, const struct buf *merged) {
    AUTO_FREE char *lines = xstrdup(buf_str(merged));
    char *rest = lines;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (has_secret(gate, line, strlen(line)) && !strstr(buf_str(real), line))
            return true;
    return false;
}

static void see_config(struct gate *gate, const struct change *change,
                       const struct trigger *trigger) {
    AUTO_BUF struct buf seen = {0};
    AUTO_BUF struct buf left = {0};
    AUTO_BUF struct buf real = {0};
    AUTO_BUF struct buf merged = {0};
    AUTO_BUF struct buf key = {0};
    struct submodule submodule = {gate, gate->inside->path};
    bool of_submodule =
        gate->inside->outer && str_eq(path_below(change->path, submodule.git_dir), "config");
    struct git_config_change edit = {&seen, &left, of_submodule ? may_work_in : NULL, &submodule,
                                     gate->inside->is_fresh};
    const char *why = NULL;
    if ((is_there(&change->old) && (!S_ISREG(change->old.info.st_mode) ||
                                    change_read(change, &change->old, TEXT_MAX, &seen) < 0)) ||
        (is_there(&change->new) && (!S_ISREG(change->new.info.st_mode) ||
                                    change_read(change, &change->new, TEXT_MAX, &left) < 0)) ||
        !gate_afford(gate, seen.size + left.size)) {
        why = trigger->runs;
    } else if (change->stand_in) {
        edit.before = &real;
        edit.after = &merged;
        if (gate_read(gate, BEFORE, change->path, TEXT_MAX, &real) < 0 ||
            git_config_merge(&real, &seen, &left, &merged) != GIT_MERGE_CLEAN)
            why = "it is damaged, or changes a setting that has a login in it";
        if (adds_secret(gate, &real, &merged))
            verdict_hold(gate->job.verdict, change->path, HOLD_SECRET, "contains a granted secret");
    }
    if (!why && !git_config_harmless(&edit, &key))
        why = key.size ? str_fmt("changes %.100s, which git acts on", shown(key.data))
                       : "git could not read it";
    if (!why && has_second_name(change))
        why = trigger->runs;
    if (why) {
        gate->saw_git_trigger = true;
        gate_suspect(gate, change, (struct suspect){.why = why});
    }
}

static bool is_usual_pointer(struct gate *gate, const struct change *change, const char *relative) {
    const char *name = str_after(relative, "worktrees/");
    AUTO_BUF struct buf text = {0};
    if (!name || !strchr(name, '/') || strchr(strchr(name, '/') + 1, '/') ||
        !S_ISREG(change->new.info.st_mode) ||
        change_read(change, &change->new, PATH_MAX, &text) < 0)
        return false;
    if (str_eq(change->name, "commondir"))
        return str_eq(buf_str(&text), "../..\n");
    /* A worktree in the sandbox's own /tmp is simply gone. */
    const char *dot_git = str_eq(change->name, "gitdir")
                              ? follow_pointer(gate, AFTER, path_parent(change->path), "gitdir", "")
                              : NULL;
    return dot_git && str_ends(dot_git, "/.git") &&
           (set_root_of(gate->job.set, dot_git) || !gate_mode(gate, BEFORE, path_parent(dot_git)));
}

void see_git_trigger(struct gate *gate, const struct change *change, const char *relative,
                     const struct trigger *trigger) {
    struct repo *repo = gate->inside;
    bool is_pointer = trigger->traits & TRIGGER_POINTER;
    if (goes_with_folder(change, is_pointer ? strlen(change->path) - strlen(change->name) - 1
                                            : strlen(repo->path)) ||
        (is_pointer && !has_second_name(change) && is_usual_pointer(gate, change, relative)))
        return;
    if (trigger->traits & TRIGGER_GIT_CONFIG) {
        see_config(gate, change, trigger);
        return;
    }
    size_t suspects = gate->suspects.count;
    gate->saw_git_trigger = true;
    gate_suspect(gate, change, (struct suspect){.why = trigger->runs});
    /* The refs may depend on objects that berm has not seen. */
    if (gate->suspects.count > suspects && str_after(trigger->pattern, "objects/") &&
        !repo->is_fresh)
        repo_hold(gate, repo, HOLD_UNCHECKED, "the repository now borrows objects from elsewhere");
}
