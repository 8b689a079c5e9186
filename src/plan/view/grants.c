/* The workspace, and --read, --write and --hide. */
#include <stdlib.h>

#include "base/diag.h"
#include "catalog/credentials.h"
#include "plan/steps.h"
#include "plan/view/past_grants.h"
#include "policy/workspace.h"

static int check_grantable(const struct plan *plan, enum entry_kind kind, const char *origin,
                           const char *path, bool search) {
    if (refuse_runtime_socket(plan, origin, path, search) < 0)
        return -1;
    if (str_eq(path, "/"))
        return fail("%s: / cannot be shown, since it holds the host's devices and processes\n"
                    "name the folders that the command needs",
                    origin);
    bool kernel = path_within(path, "/proc") ||
                  (path_within(path, "/sys") && kind == ENTRY_WRITE) ||
                  (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
    struct stat info;
    if (kernel || (lstat(path, &info) == 0 && (S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode))))
        return fail("%s: %s cannot be shown: the host's devices, processes and kernel settings "
                    "stay outside",
                    origin, shown(path));
    if (path_within(path, plan->places->state))
        return fail("%s: %s is berm's own state, which no sandbox may see", origin, shown(path));
    return 0;
}

/* Shells keep the links by which a folder was entered in $PWD, and tools are given such paths. */
static void add_spelling(struct plan *plan, const char *spelled) {
    const char *real = NULL;
    path_links links = {0};
    if (spelled && spelled[0] == '/' && path_resolve(spelled, &real, &links) == 0 &&
        path_within(real, plan->workspace))
        view_add_links(&plan->view, &links, FROM_WORKSPACE);
}

int plan_workspace(struct plan *plan) {
    if (check_grantable(plan, ENTRY_WRITE, "the workspace", plan->workspace, false) < 0)
        return -1;
    int error =
        view_add_host(&plan->view, ENTRY_WRITE, FROM_WORKSPACE, plan->workspace, "workspace");
    if (error < 0)
        return fail_errno(error, "cannot use %s as the workspace: %m", shown(plan->workspace));
    const struct setting *chosen = policy_setting(plan->policy, KEY_WORKSPACE);
    add_spelling(plan, chosen ? chosen->value : NULL);
    add_spelling(plan, getenv("PWD"));
    return 0;
}

static bool could_be_planted(const struct plan *plan, const char *link) {
    if (path_within(link, plan->project))
        return true;
    settings writes = policy_list(plan->policy, KEY_WRITE);
    VEC_EACH (write, &writes) {
        const char *folder = NULL;
        if (path_resolve(write->value, &folder, NULL) == 0 && path_within(link, folder))
            return true;
    }
    return suspect_around(plan->places, link, PAST_WORKSPACES) != NULL ||
           past_grant_around(plan->places, link) != NULL;
}

static int add_grant(struct plan *plan, const struct setting *setting) {
    enum entry_kind kind = setting->key == KEY_READ ? ENTRY_READ : ENTRY_WRITE;
    const char *real = NULL;
    path_links links = {0};
    int error = path_resolve(setting->value, &real, &links);
    if (error < 0)
        return fail_errno(error, "%s: %s: %m", setting->origin, shown(setting->value));
    if (check_grantable(plan, kind, setting->origin, real, true) < 0)
        return -1;
    /* A link that may be the command's own uncovers nothing, except that `.env` may be one. */
    enum entry_origin origin = FROM_GRANT;
    VEC_EACH (link, &links) {
        if (!could_be_planted(plan, link->path))
            continue;
        if (!path_within(real, plan->workspace) || credential_kind(plan->places, real))
            return fail("%s: %s is a link to %s, and a sandboxed command could have made it\n"
                        "if you mean that target: --%s %s",
                        setting->origin, shown(link->path), shown(real), keys[setting->key].name,
                        shown(str_shell_word(real)));
        if (!is_env_file_name(path_name(link->path)) || strstr(real, "/.git/"))
            origin = FROM_WORKSPACE;
    }
    view_add_links(&plan->view, &links, FROM_GRANT);
    error = view_add_host(&plan->view, kind, origin, real, setting->origin);
    return error < 0 ? fail_errno(error, "%s: %s: %m", setting->origin, shown(real)) : 0;
}

static int add_hide(struct plan *plan, const struct setting *setting) {
    const char *real = NULL;
    path_links links = {0};
    int error = path_resolve(setting->value, &real, &links);
    if (error < 0)
        return fail_errno(error, "%s: %s: %m", setting->origin, shown(setting->value));
    if (path_within(plan->workspace, real))
        return fail("%s: %s holds the workspace, so it cannot be hidden\n"
                    "what is outside the workspace stays out unless it is granted",
                    setting->origin, shown(real));
    if (path_within(real, "/proc") || path_within(real, "/dev"))
        return fail("%s: the sandbox has its own %s; the host's is never shown", setting->origin,
                    path_within(real, "/proc") ? "/proc" : "/dev");
    /* Under a private folder there is nothing of the host's to hide but the grants below it. */
    const struct view_entry *there = view_at(&plan->view, real);
    bool is_private = str_eq(real, "/tmp") || str_eq(real, "/var/tmp") || str_eq(real, "/run");
    VEC_EACH (entry, &plan->view.entries)
        if (entry->origin == FROM_GRANT && entry_is_host(entry) && path_within(entry->path, real))
            VEC_PUSH(&plan->notices, str_fmt("%s has no effect on %s, which %s hides", entry->why,
                                             shown(entry->path), setting->origin));
    if (!is_private || entry_is_host(there))
        view_hide(&plan->view, FROM_PROTECTION, real, setting->origin);
    /* A link that could be turned elsewhere would uncover the file in the next run. */
    VEC_EACH (link, &links)
        view_pin(&plan->view, link->path);
    return 0;
}

int plan_grants(struct plan *plan) {
    VEC_EACH (setting, &plan->policy->in_force)
        if ((setting->key == KEY_READ || setting->key == KEY_WRITE) && add_grant(plan, setting) < 0)
            return -1;
    VEC_EACH (setting, &plan->policy->in_force)
        if (setting->key == KEY_HIDE && add_hide(plan, setting) < 0)
            return -1;
    return 0;
}

bool is_settled(const struct plan *plan, const char *path) {
    const struct view_entry *entry = view_at(&plan->view, path);
    return !entry_is_host(entry) || (entry->origin == FROM_GRANT && str_eq(entry->path, path));
}
