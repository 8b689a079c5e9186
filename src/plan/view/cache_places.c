/* Where each cache is, inside and on the host, and what of the host's may show. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "catalog/caches.h"
#include "catalog/credentials.h"
#include "catalog/variables.h"
#include "plan/steps.h"
#include "plan/view/past_grants.h"
#include "policy/workspace.h"

enum {
    LISTED_MAX = 4096
};

enum fit {
    FIT_NONE,    /* nothing can be mounted there */
    FIT_SETTLED, /* the workspace, a grant or --hide has the say */
    FIT_CACHE,
};

/* A folder that holds much more than a cache, or is not a folder of the user's at all. */
static bool is_too_wide(const struct plan *plan, const char *path) {
    const struct places *places = plan->places;
    const char *const held[] = {places->home,    plan->home, places->config, places->data,
                                plan->workspace, "/var/tmp", "/tmp",         "/run/user"};
    ARRAY_EACH (folder, held)
        if (path_within(*folder, path))
            return true;
    return str_eq(path_parent(path), "/run/user") || str_eq(path, "/dev/shm") ||
           path_within(path, "/proc") || path_within(path, "/sys") || path_within(path, "/etc") ||
           (path_within(path, "/dev") && !path_within(path, "/dev/shm")) ||
           path_within(path, places->state);
}

static strings hidden_by_user(const struct plan *plan) {
    strings paths = {0};
    settings hides = policy_list(plan->policy, KEY_HIDE);
    VEC_EACH (hide, &hides) {
        const char *real = NULL;
        if (path_resolve(hide->value, &real, NULL) == 0)
            VEC_PUSH(&paths, real);
    }
    return paths;
}

static bool is_hidden(const struct plan *plan, const char *path) {
    strings hidden = hidden_by_user(plan);
    VEC_EACH (folder, &hidden)
        if (path_within(path, *folder))
            return true;
    const struct view_entry *there = view_at(&plan->view, path);
    return there && there->kind == ENTRY_HIDDEN;
}

/* `path` without the links that the view has on its way, such as that of a linked home. */
static const char *path_inside(const struct plan *plan, const char *path) {
    VEC_EACH (entry, &plan->view.entries) {
        const char *rest = entry->kind == ENTRY_LINK ? path_below(path, entry->path) : NULL;
        const char *real = NULL;
        if (rest && path_resolve(entry->path, &real, NULL) == 0)
            path = path_join(real, rest);
    }
    return path;
}

static bool is_real_folder(const char *path) {
    AUTO_CLOSE int fd = open_no_links(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    return fd >= 0;
}

static enum fit fit_of(const struct plan *plan, const char *path) {
    const struct view_entry *there = view_at(&plan->view, path);
    if (there &&
        (there->kind == ENTRY_WRITE || (there->origin == FROM_GRANT && str_eq(there->path, path))))
        return FIT_SETTLED;
    if (is_hidden(plan, path))
        return FIT_SETTLED;
    if (is_too_wide(plan, path))
        return FIT_NONE;
    VEC_EACH (entry, &plan->view.entries)
        if (entry->kind == ENTRY_LINK && path_within(path, entry->path))
            return FIT_NONE;
    if (there && str_eq(there->path, path))
        return there->kind == ENTRY_PRIVATE ? FIT_CACHE : FIT_NONE;
    if (there && there->kind == ENTRY_READ)
        return is_real_folder(path) ? FIT_CACHE : FIT_NONE;
    return !there || there->kind == ENTRY_PRIVATE || there->kind == ENTRY_MEMORY ? FIT_CACHE
                                                                                 : FIT_NONE;
}

static const char *why_refused(const struct plan *plan, const char *real, const path_links *links,
                               const struct stat *info) {
    VEC_EACH (link, links) {
        const struct view_entry *there = view_at(&plan->view, link->path);
        if ((there && there->kind == ENTRY_WRITE) ||
            suspect_around(plan->places, link->path, PAST_WORKSPACES) ||
            past_grant_around(plan->places, link->path))
            return str_fmt("a sandboxed command could have made the link %s\n"
                           "if you made it, point the tool at its target instead: %s",
                           shown(link->path), shown(real));
    }
    if (is_too_wide(plan, real) || credential_of_place(plan->places, real) ||
        path_within(real, plan->workspace))
        return str_fmt("it leads to %s, which is no cache", shown(real));
    const struct identity *user = &plan->identity;
    if (user->switched ? info->st_uid != user->uid && info->st_uid != 0
                       : info->st_uid != user->uid || info->st_gid != user->gid)
        return str_fmt("an overlay cannot change files of another owner or group\n"
                       "to make them yours: chown -R %u:%u %s",
                       user->uid, user->gid, shown(str_shell_word(real)));
    return NULL;
}

static void omit(struct cache *cache, const char *path) {
    const char *name = path_below(path, cache->key);
    if (name && *name && is_real_folder(path_parent(path)))
        strings_add_once(&cache->omitted, name);
}

static void omit_secrets(const struct plan *plan, struct cache *cache, const strings *secrets) {
    VEC_EACH (path, secrets) {
        const char *name = path_below(*path, cache->path);
        omit(cache, name ? path_join(cache->key, name) : *path);
    }
    strings hidden = hidden_by_user(plan);
    VEC_EACH (path, &hidden)
        omit(cache, *path);
    VEC_EACH (entry, &plan->view.entries)
        if (entry->kind == ENTRY_HIDDEN)
            omit(cache, entry->path);
}

/* The catalog names bare caches; a folder that the user names may be a tool's whole home. */
static void omit_by_name(struct cache *cache) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, cache->key);
    unsigned listed = 0;
    for (struct dirent *entry; dir && listed++ < LISTED_MAX && (entry = dir_next(dir));)
        if (entry->d_type == DT_REG && credential_of_name(entry->d_name))
            strings_add_once(&cache->omitted, str_dup(entry->d_name));
}

/* False if the user hides it. */
static bool find_on_host(struct plan *plan, struct cache *cache, const char *spelled) {
    const char *real = spelled;
    path_links links = {0};
    AUTO_CLOSE int plain = open_no_links(AT_FDCWD, spelled, O_PATH | O_DIRECTORY, 0);
    if (plain == -ENOENT)
        return true;
    cache->refused = true;
    if (plain < 0 && (plain != -ELOOP || path_resolve(spelled, &real, &links) < 0))
        return true;
    if (is_hidden(plan, real))
        return false;
    if ((plain < 0 ? lstat(real, &cache->source) : fstat(plain, &cache->source)) < 0 ||
        !S_ISDIR(cache->source.st_mode))
        return true;
    const char *why = why_refused(plan, real, &links, &cache->source);
    if (why) {
        VEC_PUSH(&plan->caches.losses,
                 str_fmt("the cache %s is not used: %s", shown(spelled), why));
        return true;
    }
    cache->key = real;
    cache->hosted = true;
    cache->refused = false;
    return true;
}

/* A cache inside another is part of that one. */
static void add(struct plan *plan, struct cache cache) {
    struct cache_plan *caches = &plan->caches;
    VEC_EACH (other, &caches->list)
        if (path_within(cache.path, other->path))
            return;
    size_t count = 0;
    VEC_EACH (other, &caches->list)
        if (!path_within(other->path, cache.path))
            caches->list.at[count++] = *other;
    caches->list.count = count;
    VEC_PUSH(&caches->list, cache);
}

static int add_from_policy(struct plan *plan, const struct setting *setting) {
    const char *spelled = path_clean(setting->value);
    const char *path = path_inside(plan, spelled);
    enum fit fit = fit_of(plan, path);
    if (fit == FIT_NONE || credential_of_place(plan->places, path))
        return fail(
            "%s: %s cannot be a cache\nname a folder that holds only one tool's cache, such "
            "as ~/.cache/NAME",
            setting->origin, shown(spelled));
    struct cache cache = {setting->origin, path, path, .mounted = true};
    if (fit == FIT_SETTLED || !find_on_host(plan, &cache, spelled)) {
        VEC_PUSH(&plan->remarks, str_fmt("%s has no effect on %s, which is writable, granted or "
                                         "hidden",
                                         setting->origin, shown(spelled)));
        return 0;
    }
    if (cache.hosted)
        omit_by_name(&cache);
    add(plan, cache);
    return 0;
}

/* Passes the variable on, if the tool can then write beside its cache as well. */
static bool pass_variable(struct plan *plan, const char *name, const char *folder, bool is_cache) {
    const struct view_entry *there = view_at(&plan->view, folder);
    if (!is_cache && there && there->kind == ENTRY_READ)
        return variable_is_allowed(name);
    if (!is_cache && !there) {
        if (is_too_wide(plan, folder))
            return false;
        view_add(&plan->view,
                 (struct view_entry){ENTRY_PRIVATE, FROM_SANDBOX, folder, .why = name});
    }
    if (!str_after(name, "npm_config_store")) /* pnpm is told otherwise, and npm would complain */
        strings_add_once(&plan->caches.environment, str_fmt("%s=%s", name, getenv(name)));
    return true;
}

/* False if the row's next place is to be tried. */
static bool add_place(struct plan *plan, const struct cache_row *row, const char *place) {
    const char *name = *place == '$' ? keep_copy(place + 1, strcspn(place + 1, "/")) : NULL;
    const char *value = name ? getenv(name) : NULL;
    if (name && (!value || *value != '/'))
        return false;
    const char *part = name ? place + 1 + strlen(name) : "";
    if (name)
        value = path_clean(keep_copy(value, strcspn(value, str_eq(name, "GOPATH") ? ":" : "")));
    const char *spelled =
        name ? path_clean(str_fmt("%s%s", value, part)) : places_expand(plan->places, place);
    const char *in_home = name ? NULL : path_below(spelled, plan->places->home);
    const char *path = path_inside(plan, in_home ? path_join(plan->home, in_home) : spelled);
    enum fit fit = fit_of(plan, path);
    struct cache cache = {row->tool, path, .key = path};
    if (fit == FIT_CACHE && !find_on_host(plan, &cache, spelled))
        fit = FIT_SETTLED;
    /* A tool that is sent to a hidden folder could not write at all. */
    bool usable =
        fit == FIT_CACHE || (fit == FIT_SETTLED && (!name || view_shows_host(&plan->view, path)));
    if (!usable || (name && !pass_variable(plan, name, path_inside(plan, value), !*part)))
        return false;
    if (str_eq(row->tool, PNPM_STORE))
        plan->caches.pnpm_store = path;
    if (cache.hosted && row->omitted)
        VEC_PUSH(&cache.omitted, row->omitted);
    if (fit == FIT_CACHE && (cache.hosted || !row->only_if_present))
        add(plan, cache);
    return true;
}

int caches_locate(struct plan *plan) {
    for (const struct cache_row *row = cache_rows; row->tool; row++) {
        strings places = str_split(row->places, ' ');
        for (size_t i = 0; i < places.count && !add_place(plan, row, places.at[i]);)
            i++;
    }
    strings secrets = {0};
    VEC_EACH (cache, &plan->caches.list) /* in case a wider one takes its place */
        VEC_EACH (name, &cache->omitted)
            VEC_PUSH(&secrets, path_join(cache->key, *name));
    settings named = policy_list(plan->policy, KEY_CACHE);
    VEC_EACH (setting, &named)
        if (add_from_policy(plan, setting) < 0)
            return -1;
    bool listed = false;
    VEC_EACH (cache, &plan->caches.list) {
        if (!cache->hosted)
            continue;
        for (const struct credential *row = credentials; !listed && row->path; row++)
            VEC_PUSH(&secrets, places_expand(plan->places, row->path));
        listed = true;
        omit(cache, plan->places->state);
        omit_secrets(plan, cache, &secrets);
    }
    return 0;
}
