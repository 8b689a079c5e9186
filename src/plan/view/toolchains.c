/* Toolchains: those that the catalog knows, and whatever else is on PATH. */
#include "catalog/toolchains.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "catalog/credentials.h"
#include "catalog/variables.h"
#include "plan/steps.h"
#include "plan/view/past_grants.h"
#include "policy/workspace.h"

enum {
    LISTED_MAX = 2048
};

/* Folders that hold everyone's things, or the kernel's. */
static bool is_too_wide(const struct plan *plan, const char *path) {
    const char *const holders[] = {
        plan->places->home, plan->places->config,
        plan->places->data, plan->workspace,
        "/var/tmp",         "/tmp",
        "/run/user",        "/mnt",
        "/media",
    };
    ARRAY_EACH (held, holders)
        if (path_within(*held, path))
            return true;
    return str_eq(path_parent(path), "/run/user") || path_within(path, "/proc") ||
           path_within(path, "/sys") || path_within(path, "/dev") ||
           path_within(path, plan->places->state);
}

static bool is_shown_as_system(const struct plan *plan, const char *path) {
    const struct view_entry *entry = view_at(&plan->view, path);
    return entry ? entry_is_host(entry) && entry->origin == FROM_SYSTEM : is_system_path(path);
}

/* Resolves a path that the environment names. NULL if it is missing, or is reached through a link
 * that the project could have planted, or is too wide or too secret to show unasked. */
static const char *resolve_unasked(const struct plan *plan, const char *path, path_links *links) {
    const char *real = NULL;
    if (!path || path[0] != '/' || access(path, F_OK) < 0 || path_resolve(path, &real, links) < 0)
        return NULL;
    VEC_EACH (link, links) {
        const char *past = suspect_around(plan->places, link->path, PAST_WORKSPACES);
        if (!past && !is_shown_as_system(plan, real))
            past = past_grant_around(plan->places, link->path);
        if ((path_within(link->path, plan->project) &&
             !path_within(plan->places->home, plan->project)) ||
            (past && !path_within(real, past)) || strstr(link->path, "/node_modules/.bin"))
            return NULL;
    }
    if (is_shown_as_system(plan, real))
        return real;
    return is_too_wide(plan, real) || credential_of_place(plan->places, real) ? NULL : real;
}

/* Returns the real path if it is visible now, whether or not it was before. */
static const char *show(struct plan *plan, const char *path, const char *why) {
    path_links links = {0};
    const char *real = resolve_unasked(plan, path, &links);
    if (!real)
        return NULL;
    view_add_links(&plan->view, &links, FROM_TOOLCHAIN);
    const struct view_entry *there = view_at(&plan->view, real);
    /* The project's own .venv stays writable; a toolchain under a home that is granted does not. */
    if (entry_is_host(there) &&
        (there->kind == ENTRY_READ || !path_within(plan->home, there->path)))
        return real;
    struct stat info;
    if (lstat(real, &info) < 0 || !(S_ISDIR(info.st_mode) || S_ISREG(info.st_mode)))
        return NULL;
    return view_add_host(&plan->view, ENTRY_READ, FROM_TOOLCHAIN, real, why) == 0 ? real : NULL;
}

/* The rest of an installation whose programs are in `bin`. Returns false if there is none. */
static bool show_prefix(struct plan *plan, const char *bin, const char *why, strings *folders) {
    const char *prefix = path_parent(bin);
    if (!str_eq(path_name(bin), "bin") || is_too_wide(plan, prefix) ||
        str_eq(path_name(prefix), ".local") || access(path_join(prefix, "lib"), F_OK) < 0)
        return false;
    bool is_go = access(path_join(prefix, "pkg/tool"), F_OK) == 0;
    for (const char *const *part = prefix_parts; *part; part++)
        show(plan, path_join(prefix, *part), why);
    for (const char *const *part = go_parts; is_go && *part; part++)
        show(plan, path_join(prefix, *part), why);
    strings_add_once(folders, prefix);
    return true;
}

/* A program that is a link, as Stow, pipx and many installers make them. */
static void show_link_target(struct plan *plan, const char *link, strings *folders) {
    path_links links = {0};
    const char *real = NULL;
    struct stat info;
    if (path_resolve(link, &real, &links) < 0 || stat(real, &info) < 0 || !S_ISREG(info.st_mode) ||
        !(info.st_mode & S_IXUSR))
        return;
    if (view_shows_host(&plan->view, real)) {
        view_add_links(&plan->view, &links, FROM_TOOLCHAIN);
        return;
    }
    const char *why = str_fmt("%s links to it", shown(link));
    if (!show(plan, link, why))
        return;
    const char *packages = strstr(real, "/node_modules/");
    if (packages)
        show(plan, keep_copy(real, (size_t)(packages - real) + strlen("/node_modules")), why);
    else if (show_prefix(plan, path_parent(real), why, folders))
        show(plan, path_parent(real), why);
}

static void show_link_targets(struct plan *plan, const char *bin, strings *folders) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, bin);
    unsigned listed = 0;
    for (struct dirent *entry; dir && listed++ < LISTED_MAX && (entry = dir_next(dir));) {
        char target[2] = {0};
        /* Most links name a neighbour; only the others can lead out of the view. */
        if (entry->d_type == DT_LNK && readlinkat(dirfd(dir), entry->d_name, target, 1) == 1 &&
            (target[0] == '/' || target[0] == '.'))
            show_link_target(plan, path_join(bin, entry->d_name), folders);
    }
}

static bool is_windows_drive(const char *path) {
    const char *rest = str_after(path, "/mnt/");
    return rest && rest[0] && rest[1] == '/';
}

static void show_path_entry(struct plan *plan, const char *entry, strings *folders) {
    if (is_windows_drive(entry) || is_shown_as_system(plan, entry))
        return;
    const char *bin = show(plan, entry, "on PATH");
    /* Links in a project's folders are the project's, and are never followed out of it. */
    if (!bin || is_shown_as_system(plan, bin) || strstr(bin, "/node_modules/") ||
        (path_within(bin, plan->project) && !path_within(plan->places->home, plan->project)))
        return;
    const struct view_entry *there = view_at(&plan->view, bin);
    if (!there || !str_eq(there->path, bin) || there->kind != ENTRY_READ)
        return; /* part of a larger toolchain, or of a grant */
    strings_add_once(folders, bin);
    show_prefix(plan, bin, str_fmt("belongs to %s", shown(bin)), folders);
    show_link_targets(plan, bin, folders);
    /* conda's own command runs on the base environment's Python, whichever one is active. */
    const char *base = str_eq(path_name(bin), "condabin")
                           ? show(plan, path_join(path_parent(bin), "bin"), "conda")
                           : NULL;
    if (base && !is_too_wide(plan, path_parent(base)))
        show_prefix(plan, base, "conda", folders);
}

strings plan_toolchains(struct plan *plan) {
    strings folders = {0};
    for (const struct toolchain *row = toolchains; row->name; row++) {
        const char *root = row->variable ? getenv(row->variable) : NULL;
        if (!root || root[0] != '/')
            root = row->root ? places_expand(plan->places, row->root) : NULL;
        const char *real =
            root ? show(plan, path_join(root, row->part ? row->part : ""), row->name) : NULL;
        if (real && !path_within(real, plan->workspace))
            strings_add_once(&folders, real);
    }
    const char *path = getenv("PATH");
    strings entries = str_split(path ? path : "", ':');
    VEC_EACH (entry, &entries)
        if (**entry == '/')
            show_path_entry(plan, *entry, &folders);
    for (const char *const *name = public_file_variables; *name; name++)
        show(plan, getenv(*name), *name);
    return folders;
}

static void redact_matches(struct plan *plan, const char *folder, const char *pattern) {
    const char *star = strchr(pattern, '*');
    if (!star) {
        const char *path = path_join(folder, pattern);
        if (access(path, F_OK) == 0 && !is_settled(plan, path))
            redact_in_view(plan, FROM_CONFIG, path, NULL);
        return;
    }
    const char *parent = path_join(folder, keep_copy(pattern, (size_t)(star - pattern) - 1));
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, parent);
    unsigned listed = 0;
    for (struct dirent *entry; dir && listed++ < LISTED_MAX && (entry = dir_next(dir));)
        if (entry->d_type == DT_DIR)
            redact_matches(plan, path_join(parent, entry->d_name), star + 2);
}

/* Programs such as docker-credential-gcloud have secret-sounding names, so only data files count.
 */
static void hide_if_credential(struct plan *plan, const char *folder, const char *name) {
    const char *what = credential_of_name(name);
    const char *path = path_join(folder, name);
    struct stat info;
    if (!what || is_settled(plan, path) || lstat(path, &info) < 0 || (info.st_mode & S_IXUSR))
        return;
    if (redact_wants(name))
        redact_in_view(plan, FROM_CONFIG, path, NULL);
    else
        view_hide(&plan->view, FROM_CREDENTIAL, path, what);
}

void plan_toolchain_secrets(struct plan *plan, const strings *folders) {
    VEC_EACH (folder, folders) {
        AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, *folder);
        unsigned listed = 0;
        for (struct dirent *entry; dir && listed++ < LISTED_MAX && (entry = dir_next(dir));) {
            if (entry->d_type == DT_REG)
                hide_if_credential(plan, *folder, entry->d_name);
            for (const char *const *pattern = toolchain_configs; *pattern; pattern++)
                if (path_within(*pattern, entry->d_name))
                    redact_matches(plan, *folder, *pattern);
        }
    }
}
