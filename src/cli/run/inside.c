#include "cli/run/inside.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/diag.h"
#include "base/fs.h"
#include "inner/tend.h"

enum {
    LINES_MAX = 8, /* a workspace's file can hold thousands of settings */
    EXIT_OUT_OF_TIME = 124,
};

static const struct {
    const char *name;
    const char *why;
    bool takes_id; /* the outer run's is likely the one that is meant */
} host_commands[] = {
    {"diff", "a run's changes are judged on the host, when it ends", true},
    {"apply", "only the host can land changes", true},
    {"discard", "only the host can drop changes", true},
    {"undo", "only the host can take changes back", false},
    {"loop", "its sessions need sandboxes of their own", false},
    {"gc", "berm's state is not visible here", false},
    {"exec", "no other run is visible here", false},
    {"runs", "no other run is visible here", false},
    {"log", "the log is kept out of the sandbox's reach", true},
    {"report", "the log is kept out of the sandbox's reach", true},
    {"review", "the log is kept out of the sandbox's reach", false},
    {"baseline", "the log is kept out of the sandbox's reach", false},
    {"hooks", "git's hooks are contained here already", false},
    {"init", "a sandbox cannot choose its own policy", false},
    {"trust", "a sandbox cannot choose its own policy", false},
    {"doctor", "it would find the sandbox's limits, not the machine's", false},
};

void inside_prepare(void) {
    const struct terms *outer = outer_run();
    if (!outer)
        return;
    do_without_openat2();
    settings_accept_unseen_paths();
    if (outer->profile)
        profile_take_as(policy_value(&outer->policy, KEY_PROFILE), outer->profile);
    if (outer->trusted)
        policy_take_as_trusted(outer->digest);
}

int inside_admit(const char *command, char **args) {
    bool is_hook = str_eq(command, "hooks") && *args && str_eq(*args, "run");
    ARRAY_EACH (row, host_commands) {
        const struct terms *outer = str_eq(row->name, command) ? outer_run() : NULL;
        if (outer && !is_hook)
            return fail("berm %s does not work inside run %s: %s\nrun it on the host%s", command,
                        shown(outer->id), row->why,
                        row->takes_id ? str_fmt(": berm %s %s", command, shown(outer->id)) : "");
        if (outer)
            inside_prepare();
    }
    return 0;
}

static strings key_names(const struct comparison *comparison, enum standing standing) {
    strings names = {0};
    VEC_EACH (each, &comparison->settings)
        if (each->standing == standing)
            strings_add_once(&names, keys[each->setting->key].name);
    return names;
}

static const char *joined(strings list, const char *separator) {
    size_t more = list.count > LINES_MAX ? list.count - LINES_MAX : 0;
    list.count -= more;
    return str_fmt("%s%s", strings_join(&list, separator),
                   more ? str_fmt(" (and %zu more)", more) : "");
}

/* NULL if there are none. With `origins`, a setting that is no flag says where it is from. */
static const char *flags_of(const struct comparison *comparison, enum standing standing,
                            bool origins) {
    strings flags = {0};
    VEC_EACH (each, &comparison->settings) {
        const char *origin = each->setting->origin;
        if (each->standing == standing)
            VEC_PUSH(&flags, origins && *origin != '-'
                                 ? str_fmt("%s (%s)", setting_as_flag(each->setting), origin)
                                 : setting_as_flag(each->setting));
    }
    return flags.count ? joined(flags, origins ? ", " : " ") : NULL;
}

static void tell_differences(const struct policy *asked, const struct comparison *comparison) {
    const struct terms *outer = outer_run();
    if (flags_of(comparison, NOT_GRANTED, false))
        notice("the outer sandbox does not grant %s\nto have it, start the outer run with: %s",
               flags_of(comparison, NOT_GRANTED, true), flags_of(comparison, NOT_GRANTED, false));
    if (comparison->shared.count > 0)
        notice("this command shares the outer sandbox, and so also has: %s",
               joined(comparison->shared, " "));
    if (asked->local.loosening.count > 0 && !asked->local.trusted &&
        !str_eq(asked->local.digest, outer->digest))
        notice("ignored what %s grants: the outer run does not trust that file",
               shown(asked->local.path));
}

static int refuse(const struct comparison *comparison) {
    strings names = key_names(comparison, REFUSED);
    const struct terms *outer = outer_run();
    bool is_other_value = strings_have(&names, keys[KEY_SECRET].name) && outer->secrets.count > 0;
    bool lists_more = strings_have(&names, keys[KEY_ALLOW].name) && outer->net == NET_ALLOWLIST;
    return fail("cannot enforce %s inside run %s, so nothing was run\n"
                "start the outer run with%s: %s%s%s",
                flags_of(comparison, REFUSED, true), shown(outer->id),
                lists_more ? " no other --allow than" : "", flags_of(comparison, REFUSED, false),
                is_other_value ? "\na secret is masked only with the value that it has there" : "",
                lists_more && outer->agents_hosts.count > 0
                    ? "\nits profile adds hosts; an allowlist in berm.yaml can go with those"
                    : "");
}

int inside_run(const struct invocation *invocation, const char **argv, struct outcome *outcome) {
    const struct policy *asked = &invocation->policy;
    struct comparison comparison;
    if (compare_policies(&invocation->places, asked, outer_run(), &comparison) < 0)
        return -1;
    strings refused = key_names(&comparison, REFUSED);
    if (refused.count > 0) {
        outer_tell(NOTE_REFUSED, argv[0], &refused, EXIT_BERM_FAILED);
        return refuse(&comparison);
    }
    tell_differences(asked, &comparison);
    strings enforced = key_names(&comparison, ENFORCED);
    outer_tell(NOTE_STARTED, argv[0], &enforced, 0);
    struct tended tended;
    if (tend(&comparison, (char *const *)argv, &tended) < 0) {
        outer_tell(NOTE_ENDED, argv[0], &enforced, EXIT_BERM_FAILED);
        return -1;
    }
    *outcome = (struct outcome){.status = tended.status, .exec_error = tended.exec_error};
    if (tended.out_of_time) {
        const struct setting *limit = policy_setting(asked, KEY_TIMEOUT);
        say("stopped %s at its time limit of %s (%s)\nwhat it wrote stays with the outer run",
            shown(argv[0]), shown(limit->value), limit->origin);
        outcome->status = W_EXITCODE(EXIT_OUT_OF_TIME, 0);
    } else if (comparison.offline && tended.status != 0 && !tended.exec_error) {
        notice("inside another run, --net off takes localhost away too\n"
               "if the command needs that, start the outer run with: --net off");
    }
    outer_tell(NOTE_ENDED, argv[0], &enforced, outcome_code(outcome));
    return 0;
}

int inside_explain(const struct invocation *invocation) {
    static const char *const words[] = {[REFUSED] = "refused",
                                        [MET] = "holds",
                                        [ENFORCED] = "enforced here",
                                        [NOT_GRANTED] = "not granted"};
    const struct terms *outer = outer_run();
    struct comparison comparison;
    if (compare_policies(&invocation->places, &invocation->policy, outer, &comparison) < 0)
        return -1;
    printf("Inside     run %s, whose sandbox a command would share\nWorkspace  %s\n",
           shown(outer->id), shown(outer->workspace));
    printf("\nThe outer run has%s\n", outer->policy.in_force.count ? "" : " the defaults");
    VEC_EACH (setting, &outer->policy.in_force)
        printf("  %s\n", setting_as_flag(setting));
    if (comparison.settings.count > 0)
        printf("\nAsked for here\n");
    VEC_EACH (each, &comparison.settings)
        printf("  %-14s %s\n", words[each->standing], setting_as_flag(each->setting));
    strings names = {0};
    VEC_EACH (assignment, &comparison.environment)
        VEC_PUSH(&names, shown(keep_copy(*assignment, strcspn(*assignment, "="))));
    printf("\nEnvironment (to pass more: --env NAME, --secret NAME)\n  %s\n",
           strings_join(&names, ", "));
    return 0;
}
