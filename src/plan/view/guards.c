/* What stays out of reach even inside a granted folder: credentials, and berm's own files. */
#include <errno.h>
#include <unistd.h>

#include "base/account.h"
#include "base/diag.h"
#include "base/fs.h"
#include "catalog/credentials.h"
#include "plan/steps.h"

static bool is_readable_inside(const struct plan *plan, const char *path) {
    struct stat info;
    if (!plan->identity.switched)
        return access(path, R_OK) == 0 || (errno == EACCES && access(path, X_OK) == 0);
    if (stat(path, &info) < 0)
        return false;
    /* Outside the system's folders, root's files may be idmapped to the sandbox's user. */
    const struct view_entry *entry = view_at(&plan->view, path);
    return !entry || entry->origin != FROM_SYSTEM || (info.st_mode & (S_IROTH | S_IXOTH)) ||
           info.st_uid == plan->identity.uid || info.st_gid == plan->identity.gid;
}

/* An owner who cannot read a file can still chmod it. */
static bool is_mine(const char *path) {
    struct stat info;
    return errno == EACCES && stat(path, &info) == 0 && info.st_uid == geteuid();
}

static bool is_writable_inside(const struct plan *plan, const char *path) {
    const struct view_entry *entry = view_at(&plan->view, path);
    return entry && entry->kind == ENTRY_WRITE;
}

static void hide_credential(struct plan *plan, const char *path, const char *what) {
    const char *real = NULL;
    if (is_readable_inside(plan, path) || is_mine(path)) {
        /* Stow keeps ~/.aws in a dotfiles repository, which may well be the workspace. */
        (void)path_resolve(path, &real, NULL);
    } else if (errno == EACCES) {
        /* Behind a folder that an earlier command locked, and that this one could unlock. */
        real = path_blocker(path);
        real = real && (plan->nests || is_writable_inside(plan, real)) ? real : NULL;
    }
    if (real && !is_settled(plan, real) && !path_within(plan->workspace, real))
        view_hide(&plan->view, FROM_CREDENTIAL, real, what);
}

void plan_credentials(struct plan *plan) {
    for (const struct credential *row = credentials; row->path; row++)
        hide_credential(plan, places_expand(plan->places, row->path), row->what);

    /* Under sudo, or with HOME pointed elsewhere, the command's user has another home. */
    struct account account;
    if (!account_find(plan->identity.uid, &account) || account.home[0] != '/' ||
        str_eq(account.home, plan->places->home))
        return;
    for (const struct credential *row = credentials; row->path; row++)
        if (row->path[0] == '~')
            hide_credential(plan, path_join(account.home, row->path + 2), row->what);
}

/* The real path; the links on the way to it are pinned, or one of them could be turned aside. */
static const char *resolve_and_pin(struct plan *plan, const char *path) {
    const char *real = NULL;
    path_links links = {0};
    int error = path_resolve(path, &real, &links);
    VEC_EACH (link, &links)
        view_pin(&plan->view, link->path);
    return error < 0 ? NULL : real;
}

static void keep_read_only(struct plan *plan, const char *path, const char *why) {
    const char *real = resolve_and_pin(plan, path);
    if (real && is_writable_inside(plan, real))
        (void)view_add_host(&plan->view, ENTRY_READ, FROM_PROTECTION, real, why);
}

/* Only a folder that exists can be made read-only, and a policy must not be planted in its place.
 */
static int protect_policy_folder(struct plan *plan, const char *file) {
    const char *folder = path_parent(file);
    const char *existing = folder;
    const char *real = NULL;
    while (path_resolve(existing, &real, NULL) < 0)
        existing = path_parent(existing);
    if (existing != folder && is_writable_inside(plan, real) && access(real, W_OK) == 0) {
        int error = make_folders(folder, 0755);
        if (error < 0)
            return fail_errno(error, "cannot make %s, to keep the command from making it: %m",
                              shown(folder));
    }
    keep_read_only(plan, folder, "berm's policy");
    return 0;
}

int plan_protections(struct plan *plan) {
    if (view_shows_host(&plan->view, plan->places->state))
        view_hide(&plan->view, FROM_PROTECTION, plan->places->state, "berm's state");
    resolve_and_pin(plan, plan->places->state_as_spelled);
    if (protect_policy_folder(plan, SYSTEM_POLICY) < 0 ||
        protect_policy_folder(plan, user_policy_path(plan->places)) < 0)
        return -1;
    VEC_EACH (file, &plan->policy->files)
        if (plan->live || *file != plan->policy->local.path) /* otherwise the gate holds it */
            keep_read_only(plan, *file, "berm's policy");
    if (policy_setting(plan->policy, KEY_BASELINE))
        keep_read_only(plan, policy_value(plan->policy, KEY_BASELINE), "the baseline");
    char self[4096] = {0};
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) <= 0 || self[0] != '/')
        return 0;
    const struct view_entry *there = view_at(&plan->view, self);
    if (!there || there->kind == ENTRY_PRIVATE) /* for scripts that call `berm run` */
        (void)view_add_host(&plan->view, ENTRY_READ, FROM_TOOLCHAIN, str_dup(self), "berm itself");
    keep_read_only(plan, str_dup(self), "berm itself");
    return 0;
}
