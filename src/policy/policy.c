#include "policy/policy.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/workspace.h"
#include "state/state.h"

enum {
    POLICY_MAX = 256 << 10
};

static const struct record_type trust_record = {"trust", 1};

const char *user_policy_path(const struct places *places) {
    return path_join(places->config, "berm/berm.yaml");
}

const struct setting *policy_setting(const struct policy *policy, enum key_id key) {
    const struct setting *last = NULL;
    VEC_EACH (setting, &policy->in_force)
        if (setting->key == key)
            last = setting;
    return last;
}

const char *policy_value(const struct policy *policy, enum key_id key) {
    const struct setting *setting = policy_setting(policy, key);
    return setting ? setting->value : keys[key].usual;
}

bool policy_is_on(const struct policy *policy, enum key_id key) {
    return str_eq(policy_value(policy, key), "true");
}

settings policy_list(const struct policy *policy, enum key_id key) {
    settings list = {0};
    VEC_EACH (setting, &policy->in_force)
        if (setting->key == key)
            VEC_PUSH(&list, *setting);
    return list;
}

static int parse_file(const struct places *places, const char *path, struct buf *text,
                      settings *list) {
    if (text_decode(text) < 0)
        return fail("%s:1: not valid UTF-8 or UTF-16 text\nsave it as UTF-8", shown(path));
    struct setting_context context = {path_parent(path), places->home, .in_file = true};
    if (settings_from_yaml(list, path, buf_str(text), text->size, &context) < 0)
        return -1;
    VEC_EACH (setting, list)
        if (setting->key == KEY_LOCK && !str_eq(path, SYSTEM_POLICY))
            return fail("%s: only " SYSTEM_POLICY " can lock keys", setting->origin);
    return 0;
}

static int cannot_read(const char *path, int error) {
    if (error == -EFBIG)
        return fail("%s is larger than %d KB, the limit for a policy", shown(path),
                    POLICY_MAX >> 10);
    if (error == -ELOOP || error == -EBADFD)
        return fail("%s is not a regular file\nreplace it with one, or remove it", shown(path));
    return fail_errno(error, "cannot read %s: %m", shown(path));
}

/* A file that exists but cannot be read is an error: it may hold restrictions. */
static int read_trusted(const struct places *places, const char *path, struct policy *policy,
                        settings *list) {
    AUTO_BUF struct buf text = {0};
    int error = read_file(path, POLICY_MAX, &text);
    struct stat info;
    if (error == -ENOENT && (lstat(path, &info) == 0 || (lstat(path_parent(path), &info) == 0 &&
                                                         stat(path_parent(path), &info) < 0)))
        return fail(
            "%s is behind a link that leads nowhere\nrestore its target, or remove the link",
            shown(path));
    if (error == -ENOENT || error == -ENOTDIR)
        return 0;
    if (error == -EACCES && !str_eq(path, SYSTEM_POLICY) && access(places->home, X_OK) < 0 &&
        path_within(path, places->home))
        return 0; /* HOME is someone else's */
    if (error < 0)
        return cannot_read(path, error);
    VEC_PUSH(&policy->files, path);
    return parse_file(places, path, &text, list);
}

static bool loosens(const struct policy *policy, const struct setting *setting) {
    const struct key *key = &keys[setting->key];
    if (key->tightest && (str_eq(key->tightest, "*") || str_eq(key->tightest, setting->value)))
        return false;
    if (setting->key == KEY_ALLOW && !policy->is_narrowed)
        return false;
    if (!(key->traits & IS_LIST)) {
        const char *now = policy_value(policy, setting->key);
        uint64_t before = 0;
        uint64_t after = 0;
        if (key->amount && !now)
            return false;
        if (key->amount && key->amount(now, &before) && key->amount(setting->value, &after))
            return after > before;
        return !now || !str_eq(now, setting->value);
    }
    VEC_EACH (earlier, &policy->in_force)
        if (earlier->key == setting->key && str_eq(earlier->value, setting->value))
            return false;
    return true;
}

static void note_narrowing(struct policy *policy, const settings *list) {
    VEC_EACH (setting, list)
        policy->is_narrowed |=
            setting->key == KEY_ALLOW || (setting->key == KEY_NET && str_eq(setting->value, "off"));
}

static const struct setting *lock_on(const struct policy *policy, enum key_id key) {
    VEC_EACH (setting, &policy->in_force)
        if (setting->key == KEY_LOCK && str_eq(setting->value, keys[key].name))
            return setting;
    return NULL;
}

bool policy_is_locked(const struct policy *policy, enum key_id key) {
    return lock_on(policy, key) != NULL;
}

static int apply_trusted(struct policy *policy, const settings *list, bool heed_locks) {
    VEC_EACH (setting, list) {
        const struct setting *lock = heed_locks ? lock_on(policy, setting->key) : NULL;
        if (lock && loosens(policy, setting))
            return fail("%s: locked by %s\nremove it, or ask this machine's administrator",
                        setting->origin, lock->origin);
        VEC_PUSH(&policy->in_force, *setting);
    }
    note_narrowing(policy, list);
    return 0;
}

static const char *trusted_outside;

void policy_take_as_trusted(const char *digest) {
    trusted_outside = digest;
}

static bool is_pinned(const struct places *places, const struct policy *policy) {
    if (trusted_outside && str_eq(trusted_outside, policy->local.digest))
        return true;
    AUTO_BUF struct buf pinned = {0};
    return record_read(workspace_state(places, policy->workspace), &trust_record, &pinned) == 0 &&
           str_eq(buf_str(&pinned), policy->local.digest);
}

/* A repository's restrictions also hold in its packages, and under a .git that a command planted.
 */
static int apply_parent_files(const struct places *places, const char *folder,
                              struct policy *policy) {
    if (path_within(places->home, folder))
        return 0;
    if (apply_parent_files(places, path_parent(folder), policy) < 0)
        return -1;
    const char *path = path_join(folder, WORKSPACE_POLICY);
    struct stat file;
    struct stat workspace;
    if (lstat(path, &file) < 0 || stat(policy->workspace, &workspace) < 0 ||
        (file.st_uid != geteuid() && file.st_uid != workspace.st_uid))
        return 0;
    AUTO_BUF struct buf text = {0};
    settings list = {0};
    int error = read_file_no_links(AT_FDCWD, path, POLICY_MAX, &text);
    if (error < 0 || parse_file(places, path, &text, &list) < 0)
        return error < 0 ? cannot_read(path, error) : -1;
    VEC_PUSH(&policy->files, path);
    VEC_PUSH(&policy->parent_files, path);
    VEC_EACH (setting, &list) {
        if (!loosens(policy, setting))
            VEC_PUSH(&policy->in_force, *setting);
    }
    note_narrowing(policy, &list);
    return 0;
}

static int apply_workspace_file(const struct places *places, struct policy *policy) {
    const char *path = path_join(policy->workspace, WORKSPACE_POLICY);
    AUTO_BUF struct buf text = {0};
    int error = read_file_no_links(AT_FDCWD, path, POLICY_MAX, &text);
    if (error < 0)
        return error == -ENOENT ? 0 : cannot_read(path, error);
    VEC_PUSH(&policy->files, path);
    policy->local.path = path;
    policy->local.digest = digest_of(buf_str(&text), text.size);
    policy->local.trusted = is_pinned(places, policy);
    settings list = {0};
    if (parse_file(places, path, &text, &list) < 0)
        return -1;
    VEC_EACH (setting, &list) {
        bool looser = loosens(policy, setting);
        if (setting->key == KEY_WORKSPACE || (looser && lock_on(policy, setting->key))) {
            VEC_PUSH(&policy->overruled, *setting);
            continue;
        }
        if (looser)
            VEC_PUSH(&policy->local.loosening, *setting);
        if (!looser || policy->local.trusted)
            VEC_PUSH(&policy->in_force, *setting);
    }
    return 0;
}

static bool has_effect(const struct policy *policy, const struct setting *offered) {
    const char *value = getenv(offered->value);
    switch (offered->key) {
    case KEY_ALLOW:
        return policy_setting(policy, KEY_ALLOW) && !str_eq(policy_value(policy, KEY_NET), "off");
    case KEY_SECRET:
        return value && *value;
    case KEY_ENV:
        return value || strchr(offered->value, '=');
    default:
        return (keys[offered->key].traits & IS_LIST) || !policy_setting(policy, offered->key);
    }
}

/* Its settings go below all others, so every other source wins. */
static int apply_profile(const struct places *places, struct policy *policy) {
    const struct setting *chosen = policy_setting(policy, KEY_PROFILE);
    if (!chosen)
        return 0;
    struct profile *profile = keep_alloc(sizeof(*profile));
    if (profile_find(places, chosen->value, !lock_on(policy, KEY_PROFILE), profile) < 0)
        return fail("%s: %s", chosen->origin, diag_message());
    if (profile_parse(places, profile) < 0)
        return -1;
    if (profile->file)
        VEC_PUSH(&policy->files, profile->file);
    settings all = {0};
    VEC_EACH (setting, &profile->options) {
        if (!has_effect(policy, setting))
            continue;
        if (!lock_on(policy, setting->key) || !loosens(policy, setting))
            VEC_PUSH(&all, *setting);
        else
            VEC_PUSH(&policy->overruled, {setting->key, setting->value,
                                          str_fmt("%s: %s %s", setting->origin,
                                                  keys[setting->key].name, shown(setting->value))});
    }
    VEC_EACH (setting, &policy->in_force)
        VEC_PUSH(&all, *setting);
    policy->in_force = all;
    policy->profile = profile;
    return 0;
}

static const struct setting *last_workspace(const settings *list, const struct setting *earlier) {
    VEC_EACH (setting, list)
        if (setting->key == KEY_WORKSPACE)
            earlier = setting;
    return earlier;
}

int policy_load(const struct places *places, const settings *flags, struct policy *policy) {
    *policy = (struct policy){0};
    char cwd[PATH_MAX];
    if (getcwd(cwd, sizeof(cwd)))
        policy->cwd = str_dup(cwd);

    settings system = {0};
    settings user = {0};
    if (read_trusted(places, SYSTEM_POLICY, policy, &system) < 0 ||
        apply_trusted(policy, &system, false) < 0 ||
        read_trusted(places, user_policy_path(places), policy, &user) < 0 ||
        apply_trusted(policy, &user, true) < 0)
        return -1;

    /* These come after the workspace's file, but may say which workspace that is. */
    settings later = {0};
    struct policy named = {0};
    VEC_EACH (flag, flags)
        if (flag->key == KEY_POLICY && read_trusted(places, flag->value, &named, &later) < 0)
            return -1;
    VEC_EACH (flag, flags)
        VEC_PUSH(&later, *flag);

    note_narrowing(policy, &later);
    const struct setting *chosen = last_workspace(&later, policy_setting(policy, KEY_WORKSPACE));
    if (workspace_choose(places, policy->cwd, chosen, &policy->workspace) < 0 ||
        apply_parent_files(places, path_parent(policy->workspace), policy) < 0 ||
        apply_workspace_file(places, policy) < 0)
        return -1;
    VEC_EACH (file, &named.files)
        VEC_PUSH(&policy->files, *file);
    return apply_trusted(policy, &later, true) < 0 ? -1 : apply_profile(places, policy);
}

int policy_trust(const struct places *places, const struct policy *policy) {
    AUTO_BUF struct buf body = {0};
    buf_add_str(&body, policy->local.digest);
    return record_write(workspace_state(places, policy->workspace), &trust_record, &body);
}

int policy_distrust(const struct places *places, const char *workspace) {
    return record_remove(workspace_state(places, workspace), &trust_record);
}
