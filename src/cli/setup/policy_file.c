/* berm init and berm trust: the workspace's berm.yaml. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "cli/logs/inspect.h"
#include "state/state.h"

/* The keys that a new file shows, with a value to copy. */
static const struct example {
    enum key_id key;
    const char *value;
} examples[] = {
    {KEY_NET, "off"},
    {KEY_ALLOW, "[\"@npm\", api.example.com:443]"},
    {KEY_DENY, "[\"*.example.net\"]"},
    {KEY_ALLOW_PRIVATE, "[localhost:5432]"},
    {KEY_PUBLISH, "[3000]"},
    {KEY_HIDE, "[deploy/keys]"},
    {KEY_READ, "[.env, ../fixtures]"},
    {KEY_WRITE, "[../dist]"},
    {KEY_ENV, "[DEBUG, NODE_ENV=test]"},
    {KEY_SECRET, "[NPM_TOKEN]"},
    {KEY_OUTPUTS, "[dist, node_modules]"},
    {KEY_FAIL_ON, NULL},
    {KEY_BASELINE, NULL},
    {KEY_AUDIT, NULL},
    {KEY_LOG_FILE, NULL},
    {KEY_SYSLOG, NULL},
    {KEY_NOTIFY, NULL},
    {KEY_MEMORY, "4G"},
    {KEY_TIMEOUT, "30m"},
    {KEY_DISK, "10G"},
    {KEY_PIDS, NULL},
    {KEY_CPUS, NULL},
    {KEY_PROFILE, NULL},
    {KEY_LIVE, NULL},
    {KEY_QUIET, NULL},
};

static void add_quoted(struct buf *out, const char *value) {
    buf_add_byte(out, '"');
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            buf_add_byte(out, '\\');
        if ((unsigned char)*value < ' ')
            buf_printf(out, "\\x%02x", *value);
        else
            buf_add_byte(out, *value);
    }
    buf_add_byte(out, '"');
}

/* A spelling that means the same on a colleague's machine. */
static const char *portable(const struct invocation *invocation, const struct setting *flag) {
    if (!(keys[flag->key].traits & IS_PATH))
        return flag->value;
    const char *path = path_clean(flag->value);
    const char *workspace = invocation->policy.workspace;
    const char *in_home = path_below(path, invocation->places.home);
    bool beside = path_within(path, path_parent(workspace)) &&
                  !path_within(invocation->places.home, path_parent(workspace));
    if (path_within(path, workspace) || beside)
        return path_relative(path, workspace);
    return in_home ? path_join("~", in_home) : path;
}

static void add_key(struct buf *out, const struct invocation *invocation,
                    const struct example *example) {
    const struct key *key = &keys[example->key];
    strings values = {0};
    VEC_EACH (flag, &invocation->flags)
        if (flag->key == example->key)
            VEC_PUSH(&values, portable(invocation, flag));
    if (values.count == 0) {
        if (example->value)
            buf_printf(out, "\n# %s\n# %s: %s\n", key->help, key->name, example->value);
        return;
    }
    buf_printf(out, "\n# %s\n%s:", key->help, key->name);
    bool list = key->traits & IS_LIST;
    for (size_t i = list ? 0 : values.count - 1; i < values.count; i++) {
        buf_add_str(out, list ? "\n  - " : " ");
        add_quoted(out, values.at[i]);
    }
    buf_add_byte(out, '\n');
}

static int pin(const struct invocation *invocation) {
    int error = policy_trust(&invocation->places, &invocation->policy);
    return error < 0 ? fail_errno(error, "cannot store the trust in %s: %m",
                                  shown(invocation->places.state))
                     : 0;
}

int command_init(char **args) {
    if (asks_for_proposal(args))
        return command_propose(args);
    struct invocation invocation;
    if (invocation_load(args, OPERANDS_ANYWHERE, &invocation) < 0 ||
        refuse_operands("init", &invocation.operands) < 0)
        return -1;
    AUTO_BUF struct buf text = {0};
    buf_add_str(&text, "# berm's policy for this project. Each key is a flag of `berm run`.\n"
                       "# This file can only tighten until you run `berm trust`, after each edit.\n"
                       "version: 1\n");
    ARRAY_EACH (example, examples)
        add_key(&text, &invocation, example);
    const char *path = path_join(invocation.policy.workspace, WORKSPACE_POLICY);
    int error = create_file(AT_FDCWD, path, 0666, text.data, text.size);
    if (error == -EEXIST)
        return fail("%s exists already, and was left as it is\nedit it, then run: berm trust",
                    shown(path));
    if (error < 0)
        return fail_errno(error, "cannot write %s: %m", shown(path));
    /* The bytes that were written, not what the file may hold by now. */
    invocation.policy.local.digest = digest_of(text.data, text.size);
    if (pin(&invocation) < 0)
        return -1;
    notice("wrote %s\nto see what it gives: berm explain", shown(path));
    return 0;
}

static int revoke_trust(const struct invocation *invocation) {
    const char *workspace = invocation->policy.workspace;
    int error = policy_distrust(&invocation->places, workspace);
    if (error < 0 && error != -ENOENT)
        return fail_errno(error, "cannot remove the trust from %s: %m",
                          shown(invocation->places.state));
    notice("the policy file of %s can only tighten now", shown(workspace));
    return 0;
}

int command_trust(char **args) {
    strings rest = {0};
    bool revoke = false;
    for (; *args; args++) {
        if (str_eq(*args, "--revoke"))
            revoke = true;
        else
            VEC_PUSH(&rest, *args);
    }
    VEC_PUSH(&rest, NULL);
    struct invocation invocation;
    if (invocation_load((char **)rest.at, OPERANDS_ANYWHERE, &invocation) < 0 ||
        refuse_operands("trust", &invocation.operands) < 0)
        return -1;
    const struct policy *policy = &invocation.policy;
    if (revoke)
        return revoke_trust(&invocation);
    if (!policy->local.path)
        return fail("%s has no " WORKSPACE_POLICY " to trust\nto write one: berm init",
                    shown(policy->workspace));
    if (pin(&invocation) < 0)
        return -1;
    AUTO_BUF struct buf grants = {0};
    VEC_EACH (setting, &policy->local.loosening)
        buf_printf(&grants, "\n%s: %s", keys[setting->key].name, shown(setting->value));
    /* Once trusted, the file's allowlist adds to any other. */
    VEC_EACH (setting, &policy->in_force)
        if (setting->key == KEY_ALLOW && str_after(setting->origin, shown(policy->local.path)) &&
            !strstr(buf_str(&grants), str_fmt("\nallow: %s", shown(setting->value))))
            buf_printf(&grants, "\nallow: %s", shown(setting->value));
    /* Not a notice: the file must not be able to silence the list of what it gets. */
    say("trusted %s as it is now; it grants%s", shown(policy->local.path),
        grants.size ? grants.data : " nothing");
    return 0;
}
