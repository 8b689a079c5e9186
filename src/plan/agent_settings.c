/* Reads the user's settings for an agent. Their folders may be links into a dotfiles repository,
 * which a sandbox may have written to, or hold a stranger's skills. */
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "catalog/credentials.h"
#include "configs/secrets/agent_redact.h"
#include "plan/steps.h"
#include "plan/view/past_grants.h"
#include "policy/workspace.h"

enum {
    FILE_MAX = 1 << 20,
    PICKED_FROM_MAX = 64 << 20, /* ~/.claude.json also holds history */
    TOTAL_MAX = 16 << 20,
    VISITS_MAX = 4000,
    DEPTH_MAX = 8,
    NOTICES_MAX = 3,
};

static const char *const skipped_names[] = {".git", "node_modules", "__pycache__", ".venv"};

struct search {
    struct plan *plan;
    strings logins; /* the real paths of the host's own */
    size_t visits, bytes;
};

static const char *on_host(const struct plan *plan, const char *path) {
    VEC_EACH (move, &plan->agent.profile->moves) {
        const char *folder = getenv(move->variable);
        const char *rest = path_below(path_join("/", path), path_join("/", move->path));
        if (folder && *folder == '/' && rest)
            return path_clean(path_join(folder, rest));
    }
    return places_expand(plan->places, path_join("~", path));
}

static void leave_out(struct search *search, const char *path, const char *why) {
    struct plan *plan = search->plan;
    const char *text = str_fmt("%s was not copied: %s", shown(path), why);
    VEC_PUSH(&plan->agent.left_out, text);
    if (plan->agent.left_out.count <= NOTICES_MAX)
        VEC_PUSH(&plan->notices, text);
}

static bool is_hidden(const struct plan *plan, const char *real) {
    VEC_EACH (entry, &plan->view.entries)
        if (entry->kind == ENTRY_HIDDEN && entry->origin == FROM_PROTECTION &&
            path_within(real, entry->path))
            return true;
    return false;
}

/* The tree in which someone other than the user could have made the link, or NULL. */
static const char *doubted_tree(const struct plan *plan, const char *link) {
    const char *tree = suspect_around(plan->places, link, PAST_WORKSPACES_AND_REPOSITORIES)
                           ?: past_grant_around(plan->places, link);
    return tree ?: path_within(link, plan->project) ? plan->project : NULL;
}

static const char *refusal_of(const struct search *search, const struct profile_file *file,
                              const char *real, const path_links *links) {
    const struct plan *plan = search->plan;
    VEC_EACH (link, links) {
        const char *tree = doubted_tree(plan, link->path);
        if (tree && (!path_within(real, tree) || path_within(plan->places->home, tree) ||
                     strstr(real, "/.git/")))
            return str_fmt("the link %s leads out of a tree that others could write to",
                           shown(link->path));
    }
    if (path_within(real, plan->places->state) || path_within(real, "/proc"))
        return "it leads to berm's own state";
    /* Named keys may come from a file that also holds a login. */
    bool picked = file->keys.count > 0;
    if (!picked && strings_have(&search->logins, real))
        return "it holds the host's login";
    const char *what = picked ? NULL : credential_kind(plan->places, real);
    for (const char *at = path_parent(real); !what && !path_within(plan->places->home, at);
         at = path_parent(at))
        what = links->count > 0 ? credential_kind(plan->places, at)
                                : credential_of_place(plan->places, at);
    return what ? str_fmt("it may hold %s", what) : NULL;
}

static const char *add_copy(struct search *search, const struct profile_file *file,
                            const char *real, mode_t mode) {
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf clean = {0};
    bool redacted = false;
    int error =
        read_file_no_links(AT_FDCWD, real, file->keys.count ? PICKED_FROM_MAX : FILE_MAX, &text);
    if (error < 0)
        return error == -EBADFD ? "it is not a regular file" : strerror(-error);
    const char *refusal =
        redact_agent_file(path_join("/", file->path), &file->keys, &text, &clean, &redacted);
    /* A link must not get a config past the check by calling it prose. */
    if (!refusal && !str_eq(strrchr(path_name(real), '.') ?: "", strrchr(file->path, '.') ?: "")) {
        bool again = false;
        buf_resize(&text, 0);
        buf_add(&text, buf_str(&clean), clean.size);
        buf_resize(&clean, 0);
        refusal = redact_agent_file(real, &(strings){0}, &text, &clean, &again);
        redacted |= again;
    }
    if (refusal)
        return refusal;
    if ((search->bytes += clean.size) > TOTAL_MAX)
        return str_fmt("the settings take more than %d MB", TOTAL_MAX >> 20);
    VEC_PUSH(&search->plan->agent.copies, {file->path, buf_keep(&clean), clean.size,
                                           mode & S_IXUSR ? 0700 : 0600, .redacted = redacted});
    return NULL;
}

static void visit(struct search *search, const struct profile_file *file, unsigned depth);

static void visit_folder(struct search *search, const char *path, const char *real,
                         const char *pattern, unsigned depth) {
    strings names = {0};
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, real);
    for (struct dirent *entry; dir && names.count <= VISITS_MAX && (entry = dir_next(dir));) {
        bool skipped = fnmatch(pattern, entry->d_name, 0) != 0;
        ARRAY_EACH (name, skipped_names)
            skipped |= str_eq(*name, entry->d_name);
        if (!skipped)
            VEC_PUSH(&names, str_dup(entry->d_name));
    }
    if (names.at)
        qsort(names.at, names.count, sizeof(*names.at), strings_order);
    VEC_EACH (name, &names)
        visit(search, &(struct profile_file){.path = path_join(path, *name)}, depth + 1);
}

static void visit(struct search *search, const struct profile_file *file, unsigned depth) {
    const char *spelled = on_host(search->plan, file->path);
    if (++search->visits > VISITS_MAX) {
        if (search->visits == VISITS_MAX + 1)
            leave_out(search, spelled, str_fmt("berm stops after %d files", VISITS_MAX));
        return;
    }
    const char *real = NULL;
    path_links links = {0};
    struct stat info;
    if (path_resolve(spelled, &real, &links) < 0 || lstat(real, &info) < 0 ||
        is_hidden(search->plan, real) || str_eq(real, "/dev/null"))
        return;
    const char *refusal = refusal_of(search, file, real, &links);
    if (!refusal && !S_ISDIR(info.st_mode))
        refusal = add_copy(search, file, real, info.st_mode);
    else if (!refusal && depth < DEPTH_MAX)
        visit_folder(search, file->path, real, "*", depth);
    else if (!refusal)
        refusal = "it lies too deep";
    if (refusal)
        leave_out(search, spelled, refusal);
}

static void visit_matches(struct search *search, const char *pattern) {
    const char *folder = path_parent(path_join("/", pattern)) + 1;
    const char *real = NULL;
    if (path_resolve(on_host(search->plan, folder), &real, NULL) == 0)
        visit_folder(search, folder, real, path_name(path_join("/", pattern)), 0);
}

void plan_agent_settings(struct plan *plan) {
    const struct profile *profile = plan->agent.profile;
    struct search search = {.plan = plan};
    VEC_EACH (file, &profile->login) {
        const char *real = NULL;
        if (path_resolve(on_host(plan, file->path), &real, NULL) == 0)
            VEC_PUSH(&search.logins, real);
    }
    VEC_EACH (file, &profile->copied) {
        struct profile_file wanted = {.path = file->path};
        VEC_EACH (key, &file->keys) {
            bool is_login = false;
            VEC_EACH (login, &profile->login)
                is_login |= str_eq(login->path, file->path) && strings_have(&login->keys, *key);
            if (!is_login)
                VEC_PUSH(&wanted.keys, *key);
        }
        if (strchr(file->path, '*'))
            visit_matches(&search, file->path);
        else
            visit(&search, &wanted, 0);
    }
}
