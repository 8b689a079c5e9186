/* The format is pairs of a name and a value, each ending in a NUL. A reader skips names that it
 * does not know, so that the two berms may differ in age. */
#include "plan/terms.h"

#include "base/diag.h"
#include "base/reader.h"
#include "state/state.h"

#define FORMAT "berm terms"
#define VERSION "1"
#define SETTING "--"

static const char *const net_modes[] = {
    [NET_PUBLIC] = "public", [NET_ALLOWLIST] = "allowlist", [NET_OFF] = "off"};

static void add(struct buf *out, const char *name, const char *value) {
    buf_add(out, name, strlen(name) + 1);
    buf_add(out, value, strlen(value) + 1);
}

static const char *name_in(const char *assignment) {
    return keep_copy(assignment, strcspn(assignment, "="));
}

const char *terms_secret_mark(const char *name, const char *value) {
    return str_fmt("%s %.4s", name, digest_of(value, strlen(value)));
}

/* The user's own file holds for every run, and is not there to be read inside. */
static bool is_usual(const struct plan *plan, const struct setting *setting) {
    return str_after(setting->origin, shown(user_policy_path(plan->places))) != NULL;
}

static bool is_granted_to_this_run_only(const struct plan *plan, const char *name) {
    bool granted = false;
    VEC_EACH (setting, &plan->policy->in_force) {
        if ((setting->key != KEY_ENV && setting->key != KEY_SECRET) ||
            !str_eq(name_in(setting->value), name))
            continue;
        if (is_usual(plan, setting))
            return false;
        granted = true;
    }
    return granted;
}

/* The profile's file may be the user's own, which is not there to be read inside. */
static const char *outline_of(const struct profile *profile) {
    static const enum key_id outlined[] = {KEY_ALLOW, KEY_SECRET, KEY_ENV};
    AUTO_BUF struct buf text = {0};
    buf_add_str(&text, "version: 1\n");
    ARRAY_EACH (key, outlined) {
        buf_printf(&text, "%s:\n", *key == KEY_ALLOW ? "hosts" : keys[*key].name);
        VEC_EACH (option, &profile->options)
            if (option->key == *key)
                buf_printf(&text, "  - '%s'\n", name_in(option->value));
    }
    return buf_keep(&text);
}

void terms_write(const struct plan *plan, const char *id, struct buf *out) {
    const struct policy *policy = plan->policy;
    add(out, FORMAT, VERSION);
    add(out, "id", id);
    add(out, "workspace", plan->workspace);
    add(out, "net", net_modes[plan->net.mode]);
    if (plan->in_loop)
        add(out, "loop", "");
    if (policy->profile)
        add(out, "profile", outline_of(policy->profile));
    if (policy->local.path)
        add(out, policy->local.trusted ? "trusted" : "untrusted", policy->local.digest);
    VEC_EACH (setting, &policy->in_force) {
        if (setting->key == KEY_ENV)
            continue;
        add(out, str_fmt(SETTING "%s", keys[setting->key].name), setting->value);
        if (is_usual(plan, setting))
            add(out, "usual", setting->value);
        if (setting->key == KEY_ALLOW && setting_is_from_profile(setting))
            add(out, "agent's host", setting->value);
    }
    VEC_EACH (secret, &plan->secrets)
        add(out, "secret", terms_secret_mark(secret->name, secret->value));
    VEC_EACH (entry, &plan->view.entries)
        if (entry->kind == ENTRY_HIDDEN)
            add(out, "hidden", entry->path);
        else if (entry->kind == ENTRY_FILE)
            add(out, "redacted", entry->path);
    VEC_EACH (assignment, &plan->environment)
        if (!is_granted_to_this_run_only(plan, name_in(*assignment)))
            add(out, "variable", name_in(*assignment));
}

static void take(struct terms *terms, const char *name, const char *value) {
    const char *key_name = str_after(name, SETTING);
    const struct key *key = key_name ? key_find(key_name, 0) : NULL;
    if (key)
        VEC_PUSH(&terms->policy.in_force, {(enum key_id)(key - keys), value, name});
    else if (str_eq(name, "id"))
        terms->id = value;
    else if (str_eq(name, "workspace"))
        terms->workspace = value;
    else if (str_eq(name, "loop"))
        terms->in_loop = true;
    else if (str_eq(name, "profile"))
        terms->profile = value;
    else if (str_eq(name, "agent's host"))
        VEC_PUSH(&terms->agents_hosts, value);
    else if (str_eq(name, "hidden"))
        VEC_PUSH(&terms->hidden, value);
    else if (str_eq(name, "redacted"))
        VEC_PUSH(&terms->redacted, value);
    else if (str_eq(name, "secret"))
        VEC_PUSH(&terms->secrets, value);
    else if (str_eq(name, "usual"))
        VEC_PUSH(&terms->usual, value);
    else if (str_eq(name, "variable"))
        VEC_PUSH(&terms->variables, value);
    if (str_eq(name, "trusted") || str_eq(name, "untrusted")) {
        terms->digest = value;
        terms->trusted = str_eq(name, "trusted");
    }
    ARRAY_EACH (mode, net_modes)
        if (str_eq(name, "net") && str_eq(value, *mode))
            terms->net = (enum net_mode)(mode - net_modes);
}

bool terms_read(const char *data, size_t size, struct terms *terms) {
    *terms = (struct terms){.digest = "", .net = NET_PUBLIC};
    struct reader reader = reader_over(keep_copy(data, size), size);
    bool known = false;
    while (reader.left) {
        const char *name = read_string(&reader);
        const char *value = read_string(&reader);
        if (reader.failed || (!known && (!str_eq(name, FORMAT) || !str_eq(value, VERSION))))
            return false;
        known = true;
        take(terms, name, value);
    }
    return terms->id && terms->workspace && *terms->workspace == '/';
}
