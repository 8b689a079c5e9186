#include "inner/compare.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "inner/confine.h"
#include "plan/steps.h"
#include "policy/mode.h"

struct pair {
    const struct policy *asked;
    enum net_mode net; /* that it comes to */
    const struct terms *outer;
};

typedef enum standing rule(const struct pair *pair, const struct setting *setting);

static bool has(const struct policy *policy, enum key_id key, const char *value) {
    if (!(keys[key].traits & IS_LIST))
        return str_eq(policy_value(policy, key) ?: "", value);
    VEC_EACH (setting, &policy->in_force)
        if (setting->key == key && str_eq(setting->value, value))
            return true;
    return false;
}

static bool outer_has(const struct pair *pair, const struct setting *setting) {
    return has(&pair->outer->policy, setting->key, setting->value);
}

static enum standing same_or_refused(const struct pair *pair, const struct setting *setting) {
    return outer_has(pair, setting) ? MET : REFUSED;
}

static enum standing no_matter(const struct pair *pair, const struct setting *setting) {
    (void)pair;
    (void)setting;
    return MET;
}

static enum standing opening(const struct pair *pair, const struct setting *setting) {
    return outer_has(pair, setting) ? MET : NOT_GRANTED;
}

/* For a key with a tight value and a loose one. */
static enum standing two_way(const struct pair *pair, const struct setting *setting) {
    if (outer_has(pair, setting) || setting_is_preference(setting))
        return MET;
    return str_eq(setting->value, keys[setting->key].tightest) ? REFUSED : NOT_GRANTED;
}

static enum standing hold(const struct pair *pair, const struct setting *setting) {
    const struct policy *outer = &pair->outer->policy;
    /* A loop lands its session by itself. */
    bool lands_nothing = (policy_value(outer, KEY_SESSION) && !pair->outer->in_loop) ||
                         !policy_in_phase(outer, "edit");
    return lands_nothing ? MET : two_way(pair, setting);
}

static enum standing limit(const struct pair *pair, const struct setting *setting) {
    const char *given = policy_value(&pair->outer->policy, setting->key);
    uint64_t inner = 0;
    uint64_t outer = 0;
    if (!given || !keys[setting->key].amount(given, &outer) ||
        !keys[setting->key].amount(setting->value, &inner))
        return same_or_refused(pair, setting);
    return inner < outer ? REFUSED : inner > outer ? NOT_GRANTED : MET;
}

static enum standing timeout(const struct pair *pair, const struct setting *setting) {
    enum standing standing = limit(pair, setting);
    return standing == REFUSED && confine_guards_berm() ? ENFORCED : standing;
}

/* NULL if it is not there. */
static const char *real_path(const char *path) {
    const char *real = NULL;
    return path_resolve(path, &real, NULL) == 0 ? real : NULL;
}

/* Not just behind a folder that is locked, which the command could unlock. */
static bool is_absent(const char *path) {
    const char *real = NULL;
    int error = path_resolve(path, &real, NULL);
    return error == -ENOENT || error == -ENOTDIR;
}

static bool is_empty(const char *path) {
    struct stat info;
    if (stat(path, &info) == 0 && S_ISREG(info.st_mode))
        return info.st_size == 0;
    AUTO_CLOSEDIR DIR *dir = opendir(path);
    return dir && !dir_next(dir);
}

/* A grant may show a part of what is hidden. */
static bool is_covered(const struct pair *pair, const char *real) {
    VEC_EACH (hidden, &pair->outer->hidden)
        if (real && path_within(real, *hidden))
            return is_empty(real);
    return false;
}

static enum standing workspace(const struct pair *pair, const struct setting *setting) {
    (void)setting;
    if (str_eq(pair->asked->workspace, pair->outer->workspace))
        return MET;
    return path_within(pair->outer->workspace, pair->asked->workspace) ? NOT_GRANTED : REFUSED;
}

static enum standing hide(const struct pair *pair, const struct setting *setting) {
    return is_absent(setting->value) || is_covered(pair, real_path(setting->value))
               ? MET
               : same_or_refused(pair, setting);
}

/* --read both shows a path and keeps it from being written. */
static enum standing read_grant(const struct pair *pair, const struct setting *setting) {
    const char *real = real_path(setting->value);
    if (outer_has(pair, setting))
        return MET;
    if (is_absent(setting->value) || is_covered(pair, real) ||
        (real && strings_have(&pair->outer->redacted, real)))
        return NOT_GRANTED;
    struct statvfs mount;
    return real && statvfs(real, &mount) == 0 && (mount.f_flag & ST_RDONLY) ? MET : REFUSED;
}

static enum standing write_grant(const struct pair *pair, const struct setting *setting) {
    const char *real = real_path(setting->value);
    settings grants = policy_list(&pair->outer->policy, KEY_WRITE);
    VEC_EACH (grant, &grants) {
        const char *granted = real_path(grant->value);
        if (real && granted && path_within(real, granted))
            return MET;
    }
    return opening(pair, setting);
}

static bool is_set(const char *name) {
    const char *value = getenv(name);
    return value && *value;
}

/* Only the outer run can keep a secret out of its log, and out of the files that land. */
static enum standing secret(const struct pair *pair, const struct setting *setting) {
    const char *value = getenv(setting->value);
    if (!value || !*value)
        return NOT_GRANTED;
    return strings_have(&pair->outer->secrets, terms_secret_mark(setting->value, value)) ? MET
                                                                                         : REFUSED;
}

static enum standing going_offline(const struct pair *pair) {
    return pair->outer->net == NET_OFF ? MET : confine_keeps_apart() ? ENFORCED : REFUSED;
}

static enum standing net(const struct pair *pair, const struct setting *setting) {
    (void)setting;
    if (pair->net == NET_OFF)
        return going_offline(pair);
    return pair->net == NET_PUBLIC && pair->outer->net != NET_PUBLIC ? NOT_GRANTED : MET;
}

static bool is_none(const struct setting *setting) {
    return str_eq(setting->value, keys[KEY_ALLOW].tightest);
}

/* The outer run has obeyed the same files. */
static bool is_weighed_outside(const struct pair *pair, const struct setting *setting) {
    return !str_after(setting->origin, "--") && !policy_setting(pair->asked, KEY_POLICY) &&
           str_eq(pair->asked->local.digest ?: "", pair->outer->digest);
}

/* The user's own rules join every allowlist, and a profile's those of the files that it was chosen
 * beside. */
static bool joins(const struct pair *pair, const struct setting *given,
                  const struct setting *setting) {
    return strings_have(&pair->outer->usual, given->value) ||
           (strings_have(&pair->outer->agents_hosts, given->value) &&
            is_weighed_outside(pair, setting));
}

/* Rules are compared as they are written, so two spellings of one are refused, never confused. */
static enum standing allow(const struct pair *pair, const struct setting *setting) {
    if (pair->net == NET_OFF)
        return MET;
    if (pair->outer->net == NET_PUBLIC)
        return REFUSED;
    VEC_EACH (given, &pair->outer->policy.in_force)
        if (given->key == KEY_ALLOW && pair->outer->net == NET_ALLOWLIST && !is_none(given) &&
            !has(pair->asked, KEY_ALLOW, given->value) && !joins(pair, given, setting))
            return REFUSED;
    if (is_none(setting))
        return MET;
    return pair->outer->net == NET_OFF ? NOT_GRANTED : opening(pair, setting);
}

static enum standing deny(const struct pair *pair, const struct setting *setting) {
    return pair->net == NET_OFF || pair->outer->net == NET_OFF ? MET
                                                               : same_or_refused(pair, setting);
}

static enum standing fail_on(const struct pair *pair, const struct setting *setting) {
    /* The loop judges `held` at its end instead of in each phase. */
    if (pair->outer->in_loop && is_weighed_outside(pair, setting))
        return MET;
    strings given = {0};
    settings list = policy_list(&pair->outer->policy, KEY_FAIL_ON);
    VEC_EACH (each, &list)
        VEC_PUSH(&given, each->value);
    given = str_split(strings_join(&given, ","), ',');
    strings words = str_split(setting->value, ',');
    VEC_EACH (word, &words)
        if (!strings_have(&given, *word))
            return REFUSED;
    return MET;
}

/* A key without a row is refused unless the outer run has the same value. */
static rule *const rules[KEY_COUNT] = {
    [KEY_WORKSPACE] = workspace,
    [KEY_READ] = read_grant,
    [KEY_WRITE] = write_grant,
    [KEY_HIDE] = hide,
    [KEY_ENV] = no_matter, /* the inner berm makes the environment */
    [KEY_SECRET] = secret,
    [KEY_NET] = net,
    [KEY_ALLOW] = allow,
    [KEY_DENY] = deny,
    [KEY_ALLOW_PRIVATE] = opening,
    [KEY_PUBLISH] = opening,
    [KEY_CACHE] = opening,
    [KEY_MEMORY] = limit,
    [KEY_TIMEOUT] = timeout,
    [KEY_DISK] = limit,
    [KEY_PIDS] = limit,
    [KEY_CPUS] = limit,
    [KEY_NOTIFY] = two_way,
    [KEY_LIVE] = two_way,
    [KEY_GATE] = two_way,
    [KEY_AUDIT] = two_way,
    [KEY_ALLOW_NESTED] = two_way,
    [KEY_HOLD] = hold,
    [KEY_FAIL_ON] = fail_on,
    [KEY_QUIET] = no_matter,
    [KEY_POLICY] = no_matter, /* its settings are judged */
    [KEY_LOCK] = no_matter,
    [KEY_CACHE_SIZE] = no_matter,
};

const char *setting_as_flag(const struct setting *setting) {
    const struct key *key = &keys[setting->key];
    if (!key->argument)
        return str_fmt("--%s%s", key->name, str_eq(setting->value, "true") ? "" : "=false");
    size_t length = strcspn(setting->value, setting->key == KEY_ENV ? "=" : "");
    return str_fmt("--%s %s", key->name, shown(str_shell_word(keep_copy(setting->value, length))));
}

static strings shared_grants(const struct pair *pair, bool offline) {
    strings flags = {0};
    if (!path_within(pair->outer->workspace, pair->asked->workspace))
        VEC_PUSH(&flags,
                 setting_as_flag(&(struct setting){KEY_WORKSPACE, pair->outer->workspace, ""}));
    VEC_EACH (given, &pair->outer->policy.in_force) {
        bool grants = given->key == KEY_READ || given->key == KEY_WRITE ||
                      (given->key == KEY_PROFILE && pair->outer->profile) ||
                      (given->key == KEY_ALLOW_PRIVATE && !offline && pair->outer->net != NET_OFF);
        if (grants && !strings_have(&pair->outer->usual, given->value) &&
            !has(pair->asked, given->key, given->value))
            strings_add_once(&flags, setting_as_flag(given));
    }
    return flags;
}

/* As on the host, with what the outer run set in the place of what its caches would. */
static int make_environment(struct plan *plan, const struct terms *outer) {
    struct policy available = {0};
    VEC_EACH (setting, &plan->policy->in_force)
        if (setting->key != KEY_SECRET || is_set(setting->value))
            VEC_PUSH(&available.in_force, *setting);
    VEC_EACH (name, &outer->variables)
        if (getenv(*name))
            VEC_PUSH(&plan->caches.environment, str_fmt("%s=%s", *name, getenv(*name)));
    const struct policy *asked = plan->policy;
    plan->policy = &available;
    int result = plan_environment(plan);
    plan->policy = asked;
    VEC_PUSH(&plan->environment, str_fmt("BERM_RUN=%s", outer->id));
    return result;
}

int compare_policies(const struct places *places, const struct policy *asked,
                     const struct terms *outer, struct comparison *comparison) {
    struct plan plan = {.places = places,
                        .policy = asked,
                        .workspace = asked->workspace,
                        .project = asked->workspace,
                        .cwd = asked->cwd ?: asked->workspace,
                        .home = places->home,
                        .identity = {.uid = geteuid(), .name = getenv("USER") ?: ""}};
    if (plan_network(&plan) < 0 || make_environment(&plan, outer) < 0)
        return -1;
    *comparison = (struct comparison){.environment = plan.environment};
    struct pair pair = {asked, plan.net.mode, outer};
    VEC_EACH (setting, &asked->in_force) {
        if (!(keys[setting->key].traits & IS_LIST) &&
            setting != policy_setting(asked, setting->key))
            continue;
        enum standing standing = (rules[setting->key] ?: same_or_refused)(&pair, setting);
        VEC_PUSH(&comparison->settings, {setting, standing});
        if (standing == ENFORCED && setting->key == KEY_TIMEOUT)
            keys[KEY_TIMEOUT].amount(setting->value, &comparison->timeout_ms);
        comparison->offline |= standing == ENFORCED && setting->key == KEY_NET;
    }
    comparison->shared = shared_grants(&pair, comparison->offline);
    return 0;
}
