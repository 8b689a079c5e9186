/* Reads a command's arguments, and loads the policy that they lead to. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "cli/run/inside.h"
#include "landing/history.h"
#include "live/warden.h"
#include "policy/mode.h"
#include "state/state.h"
#include "supervisor/supervisor.h"

static int unknown_option(const char *word, const char *name) {
    const char *near = key_find(name, FILE_ONLY) ? name : key_nearest(name, FILE_ONLY);
    if (near)
        return fail("unknown option %s\ndid you mean --%s?", shown(word), near);
    return fail("unknown option %s\nthe options are listed by: berm run --help", shown(word));
}

/* Takes one option and its value off the front of `*args`. */
static int parse_option(char ***args, const struct setting_context *context, settings *flags) {
    const char *word = *(*args)++;
    size_t length = strcspn(word, "=");
    const char *option = keep_copy(word, length);
    const char *name = option + strspn(option, "-");
    const struct key *key = name == option + 2 ? key_find(name, FILE_ONLY) : NULL;
    if (!key)
        return unknown_option(option, name);
    const char *value = word[length] ? word + length + 1 : key->argument ? NULL : "true";
    if (!value && (!**args || str_after(**args, "--")))
        return fail("--%s needs a value: --%s %s", key->name, key->name, key->argument);
    struct setting setting = {(enum key_id)(key - keys), value ? value : *(*args)++,
                              str_fmt("--%s", key->name)};
    return settings_add(flags, setting, context);
}

static void add_if_set(plan_secrets *secrets, const char *name) {
    const char *value = name ? getenv(name) : NULL;
    if (value)
        VEC_PUSH(secrets, {name, value});
}

/* Before anything is parsed, since an error about one flag may quote another's secret. */
static plan_secrets secrets_in(char **args) {
    plan_secrets secrets = {0};
    for (; *args && !str_eq(*args, "--"); args++)
        add_if_set(&secrets, str_eq(*args, "--secret") ? args[1] : str_after(*args, "--secret="));
    return secrets;
}

int invocation_load(char **args, enum operand_rule rule, struct invocation *invocation) {
    plan_secrets secrets = secrets_in(args);
    (void)mask_secrets(&secrets);
    *invocation = (struct invocation){0};
    inside_prepare();
    if (open_no_links(-1, "", O_PATH, 0) == -ENOSYS)
        return fail("this kernel has no openat2, or a filter hides it\n%s",
                    getenv("BERM_RUN")
                        ? "this looks like a berm sandbox already: run the command directly"
                        : "berm needs Linux 5.15 or later");
    if (places_find(&invocation->places) < 0)
        return -1;
    char cwd[PATH_MAX];
    struct setting_context context = {getcwd(cwd, sizeof(cwd)) ? str_dup(cwd) : "/proc/self/cwd",
                                      invocation->places.home, .in_file = false};
    settings *flags = &invocation->flags;
    for (bool options = true; *args;) {
        if (options && str_eq(*args, "--")) {
            options = false;
            args++;
        } else if (options && **args == '-' && (*args)[1]) {
            if (parse_option(&args, &context, flags) < 0)
                return -1;
        } else {
            VEC_PUSH(&invocation->operands, *args++);
            options = options && rule == OPERANDS_ANYWHERE;
        }
    }
    if (policy_load(&invocation->places, flags, &invocation->policy) < 0 ||
        landings_recover(&invocation->places, invocation->policy.workspace) < 0)
        return -1;
    settings granted = policy_list(&invocation->policy, KEY_SECRET);
    VEC_EACH (setting, &granted)
        add_if_set(&secrets, setting->value);
    (void)mask_secrets(&secrets);
    diag_set_quiet(policy_is_on(&invocation->policy, KEY_QUIET));
    wardens_recover(&invocation->places);
    return policy_settle_mode(&invocation->policy);
}

static void drop_word(char **at) {
    for (; *at; at++)
        at[0] = at[1];
}

bool take_switch(char **args, const char *name) {
    bool found = false;
    while (*args && !str_eq(*args, "--")) {
        if (str_eq(*args, name)) {
            drop_word(args);
            found = true;
        } else {
            args++;
        }
    }
    return found;
}

int take_value(char **args, const char *name, const char **value) {
    while (*args && !str_eq(*args, "--")) {
        const char *rest = str_after(*args, name);
        if (!rest || (*rest && *rest != '=')) {
            args++;
            continue;
        }
        if (!*rest && !args[1])
            return fail("%s needs a value", name);
        if (!*rest)
            drop_word(args);
        *value = *rest ? rest + 1 : *args;
        drop_word(args);
    }
    return 0;
}

int refuse_operands(const char *command, const strings *operands) {
    if (operands->count == 0)
        return 0;
    return fail("berm %s takes no argument like '%s'\nsee: berm %s --help", command,
                shown(operands->at[0]), command);
}
