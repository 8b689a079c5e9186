/* Finds the triggers that are in place, to guard what they lead to. The cost must follow the
 * changes and not the tree, so it looks in the folders above each change, in those where git
 * tracks one, and in the shallowest few. */
#include <errno.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/text.h"
#include "catalog/toolchains.h"
#include "gate/git/touched.h"
#include "gate/parts.h"
#include "git/config.h"
#include "git/repo.h"
#include "hooks/install.h"
#include "state/state.h"

enum {
    HOMES_MAX = 5000,
    SHALLOW_FOLDERS = 128,
    SHALLOW_ENTRIES = 8000,
    FILES_MAX = 1000, /* for each trigger; empty folders land, so they must not count */
    DEPTH_MAX = 6,
    INCLUDES_MAX = 64,
    SCRIPT_MAX = 256 << 10,
};

/* They mention the project's files, but run none unasked. */
static const char *const inert_endings[] = {".md",   ".mdc", ".txt",        ".log", ".jsonl",
                                            ".lock", ".iml", "launch.json", ".xml"};

static const struct record_type warned_record = {"warned-of-hooks", 1};

static bool is_trigger(const struct gate *gate, const char *relative) {
    const struct trigger *trigger = trigger_find(relative).trigger;
    return trigger_is_automatic(trigger) || (trigger && gate->job.strict) ||
           trigger_below(relative).trigger;
}

void discover_home(struct gate *gate, const char *folder) {
    for (size_t i = gate->homes.count; i > 0; i--)
        if (str_eq(gate->homes.at[i - 1], folder))
            return;
    if (gate_afford(gate, gate->homes.count < HOMES_MAX ? strlen(folder) : SIZE_MAX))
        VEC_PUSH(&gate->homes, str_dup(folder));
}

void discover_notice(struct gate *gate, const struct change *folder) {
    if (!folder->parent || is_in_package(folder->relative))
        return;
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(folder->old_folder, ".");
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        if (is_trigger(gate, entry->d_name)) {
            discover_home(gate, folder->path);
            return;
        }
}

static bool is_dependency_folder(const char *name) {
    for (const char *const *row = dependency_folders; *row; row++)
        if (str_eq(*row, name))
            return true;
    return false;
}

void discover_shallow(struct gate *gate) {
    strings folders = {0};
    unsigned entries = 0;
    VEC_PUSH(&folders, gate->job.set->workspace);
    for (size_t next = 0; next < folders.count; next++) {
        const char *folder = folders.at[next];
        AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, folder);
        for (struct dirent *entry; dir && (entry = dir_next(dir));) {
            if (++entries > SHALLOW_ENTRIES)
                return;
            if (is_trigger(gate, entry->d_name))
                discover_home(gate, folder);
            else if (entry->d_type == DT_DIR && folders.count < SHALLOW_FOLDERS &&
                     !is_dependency_folder(entry->d_name))
                VEC_PUSH(&folders, path_join(folder, entry->d_name));
        }
    }
}

/* One side of one trigger, which may be a folder. */
struct search {
    struct gate *gate;
    enum side side;
    const char *home;
    bool is_hooks; /* a folder of git hooks, whatever its name */
    unsigned *left;
    /* The folder being listed: its name as seen from the home, and where it really is. */
    const char *label, *folder;
    unsigned depth;
};

static void read_trigger(const struct search *search, const char *path, const char *label,
                         struct guard like) {
    ARRAY_EACH (ending, inert_endings)
        if (str_ends(label, *ending) && !str_ends(label, "watcherTasks.xml"))
            return;
    AUTO_BUF struct buf text = {0};
    if (gate_read(search->gate, search->side, path, SCRIPT_MAX, &text) < 0 ||
        text_decode(&text) < 0 || strlen(buf_str(&text)) < text.size)
        return;
    like.why = str_fmt("%s runs it", shown(label));
    guard_scripts(search->gate, buf_str(&text), path_parent(path), like);
    if (search->is_hooks && search->side == BEFORE && !strstr(buf_str(&text), "berm ") &&
        (gate_mode(search->gate, BEFORE, path) & S_IXUSR) &&
        str_eq(search->home, search->gate->job.set->workspace))
        search->gate->bare_hook = str_dup(label);
}

/* False if the layer has nothing at this path, so that both sides are the same. */
static bool differs(const struct gate *gate, const char *path, const struct stat *after) {
    struct stat before;
    AUTO_CLOSE int found = tree_find(gate->job.set, BEFORE, path, &before);
    return found < 0 || !same_file(&before, after);
}

static int search_entry(void *context, const char *name) {
    const struct search *search = context;
    struct gate *gate = search->gate;
    AUTO_BUF struct buf label = {0};
    buf_printf(&label, "%s%s%s", search->label, *search->label ? "/" : "", name);
    if (search->is_hooks ? str_ends(name, ".sample")
                         : !is_trigger(gate, label.data) || is_in_package(label.data) ||
                               name_folds_to(name, strlen(name), ".git"))
        return 0;
    unsigned own = FILES_MAX;
    unsigned *left = search->left ?: &own;
    if (*left == 0 || !gate_afford(gate, (4 * label.size) + (2 * strlen(search->folder))))
        return -ECANCELED;
    const struct trigger *trigger =
        trigger_find(label.data).trigger ?: trigger_below(label.data).trigger;
    if (!search->is_hooks && trigger && trigger->family == FAMILY_CI &&
        !ci_reads(gate, search->home))
        return 0;
    struct guard like = {.home = search->home,
                         .family = search->is_hooks || !trigger ? FAMILY_GIT : trigger->family};
    AUTO_ROUTE struct route route = {0};
    bool found = route_find(gate, search->side, search->folder, name, &route);
    bool is_link = !found || !str_eq(route.end.data, path_join(search->folder, name));
    *left -= is_link || !S_ISDIR(route.info.st_mode);
    if (is_link) {
        struct guard guard = like;
        guard.path = name;
        guard.why = str_fmt("%s links to it", shown(label.data));
        guard_add(gate, search->folder, guard);
    } else if (search->side == AFTER && !differs(gate, route.end.data, &route.info)) {
        return 0;
    }
    if (found && S_ISREG(route.info.st_mode) && (search->is_hooks || trigger_is_automatic(trigger)))
        read_trigger(search, route.end.data, label.data, like);
    struct search inner = {gate, search->side, search->home,   search->is_hooks,
                           left, label.data,   route.end.data, search->depth + 1};
    if (found && S_ISDIR(route.info.st_mode) && search->depth<DEPTH_MAX && * left> 0)
        (void)tree_list(gate->job.set, search->side, route.end.data, search_entry, &inner);
    return 0;
}

static void search_hooks(struct gate *gate, enum side side, const char *home, const char *path) {
    AUTO_ROUTE struct route route = {0};
    if (!route_find(gate, side, home, path, &route))
        return;
    /* With hooksPath = ".", only names tell hooks from the project's files; all are held. */
    struct search search = {gate,
                            side,
                            home,
                            true,
                            &(unsigned){FILES_MAX},
                            path_below(route.end.data, home) ?: route.end.data,
                            route.end.data,
                            0};
    (void)tree_list(gate->job.set, side, route.end.data, search_entry, &search);
}

struct config_search {
    struct gate *gate;
    enum side side;
    const char *home;
    unsigned files;
};

static bool names_command(const char *key) {
    static const char *const starts[] = {"core.",  "alias.",    "filter.",  "diff.",
                                         "merge",  "gpg.",      "hook.",    "credential.",
                                         "pager.", "difftool.", "sequence."};
    ARRAY_EACH (start, starts)
        if (str_after(key, *start))
            return !str_eq(key, "core.worktree");
    return false;
}

static void search_config(struct config_search *search, const char *folder, const char *name) {
    struct gate *gate = search->gate;
    AUTO_ROUTE struct route route = {0};
    AUTO_BUF struct buf text = {0};
    git_settings settings = {0};
    if (search->files++ >= INCLUDES_MAX || !route_find(gate, search->side, folder, name, &route) ||
        gate_read(gate, search->side, route.end.data, TEXT_MAX, &text) < 0)
        return;
    git_config_parse(buf_str(&text), text.size, &settings);
    VEC_EACH (setting, &settings) {
        if (!gate_afford(gate, strlen(setting->key) + (4 * sizeof(*setting))))
            return;
        if (!setting->value || !*setting->value)
            continue;
        const char *rest = str_after(setting->value, "~/");
        struct guard guard = {.path =
                                  rest ? path_join(gate->job.places->home, rest) : setting->value,
                              .home = search->home};
        if (str_eq(setting->key, "core.hookspath")) {
            guard.why = "git runs it as a hook, by core.hooksPath";
            guard_add(gate, search->home, guard);
            search_hooks(gate, search->side, search->home, guard.path);
        } else if (str_after(setting->key, "include") && str_ends(setting->key, ".path")) {
            const char *beside = path_parent(path_join(folder, name));
            guard.why = "git's config includes it";
            guard.path = path_join(beside, guard.path);
            guard_add(gate, "/", guard);
            search_config(search, "/", guard.path);
        } else if (names_command(setting->key)) {
            guard.why = "git's config runs it";
            guard_scripts(gate, setting->value, search->home, guard);
        }
    }
}

static void search_git(struct gate *gate, enum side side, const char *home, struct git_place git) {
    const struct places *places = gate->job.places;
    struct config_search search = {gate, side, home, 0};
    const char *const own[] = {path_join(git.common, "config"),
                               path_join(git.admin, "config.worktree"),
                               path_join(git.common, "hooks")};
    ARRAY_EACH (path, own)
        if (S_ISLNK(gate_mode(gate, side, *path)))
            guard_add(gate, "/",
                      (struct guard){*path,
                                     str_fmt("%s links to it", shown(path_relative(*path, home))),
                                     home, GUARD_ALL, FAMILY_GIT});
    search_config(&search, "/", "/etc/gitconfig");
    search_config(&search, "/", path_join(places->home, ".gitconfig"));
    search_config(&search, "/", path_join(places->config, "git/config"));
    search_config(&search, "/", own[0]);
    search_config(&search, "/", own[1]);
    search_hooks(gate, side, home, own[2]);
}

static void search_home(struct gate *gate, const char *home) {
    bool had_git = false;
    for (enum side side = BEFORE; side <= AFTER; side++) {
        struct search search = {gate, side, home, .label = "", .folder = home};
        (void)tree_list(gate->job.set, side, home, search_entry, &search);
        struct git_place git = git_place_of(gate, side, home);
        if (git.common && (!had_git || gate->saw_git_trigger))
            search_git(gate, side, home, git);
        had_git = git.common != NULL;
    }
}

static void guard_path_folders(struct gate *gate) {
    const char *workspace = gate->job.set->workspace;
    strings entries = path_entries();
    VEC_EACH (entry, &entries) {
        const char *rest = str_after(*entry, "~/");
        guard_add(gate, workspace,
                  (struct guard){rest ? path_join(gate->job.places->home, rest) : *entry,
                                 "a program in a folder on your PATH", workspace, GUARD_PROGRAMS,
                                 FAMILY_SHELL});
    }
}

static void warn_of_hooks(const struct gate *gate) {
    struct hooked_repo repo = hooked_repo_around(gate->job.set->workspace);
    if (hooks_status(gate->job.places, &repo).wrapping == WRAPPED)
        return;
    const char *folder = workspace_state(gate->job.places, gate->job.set->workspace);
    AUTO_BUF struct buf body = {0};
    if (record_read(folder, &warned_record, &body) == 0 ||
        record_write(folder, &warned_record, &body) < 0)
        return;
    notice("%s runs outside the sandbox, and may run packages or build files that a run changed\n"
           "to run git's hooks in the sandbox: berm hooks install",
           shown(gate->bare_hook));
}

void discover_guards(struct gate *gate) {
    const char *workspace = gate->job.set->workspace;
    const char *work_tree = git_work_tree_of(workspace);
    discover_home(gate, workspace);
    if (work_tree) {
        discover_home(gate, work_tree);
        discover_tracked(gate, work_tree);
    }
    VEC_EACH (home, &gate->homes)
        if (gate_afford(gate, 16 * strlen(*home)))
            search_home(gate, *home);
    guard_path_folders(gate);
    if (gate->bare_hook && gate->saw_code)
        warn_of_hooks(gate);
}
