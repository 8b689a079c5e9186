#include "plan/plan.h"

#include <linux/landlock.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/notified.h"
#include "base/shortage.h"
#include "plan/nesting.h"
#include "plan/secrets/git_logins.h"
#include "plan/steps.h"
#include "plan/view/owners.h"
#include "policy/workspace.h"

static int landlock_abi(void) {
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return abi < LANDLOCK_LEAST ? 0 : (int)abi;
}

static void note_ignored_settings(struct plan *plan) {
    const struct policy *policy = plan->policy;
    strings names = {0};
    VEC_EACH (setting, &policy->local.loosening)
        strings_add_once(&names, keys[setting->key].name);
    if (names.count > 0 && !policy->local.trusted)
        VEC_PUSH(&plan->notices, str_fmt("ignored %s in %s: an untrusted file can only tighten\n"
                                         "to accept it as it is now, read it and run: berm trust",
                                         strings_join(&names, ", "), shown(policy->local.path)));
    VEC_EACH (setting, &policy->overruled)
        VEC_PUSH(&plan->notices,
                 str_fmt("%s: ignored, because %s", setting->origin,
                         setting->key == KEY_WORKSPACE ? "a workspace cannot choose itself"
                                                       : SYSTEM_POLICY " locks it"));
}

static void choose_start_folder(struct plan *plan) {
    const char *cwd = plan->policy->cwd;
    const struct view_entry *entry = cwd ? view_at(&plan->view, cwd) : NULL;
    bool usable =
        entry_is_host(entry) && (entry->origin == FROM_GRANT || path_within(cwd, plan->workspace));
    plan->cwd = usable ? cwd : plan->workspace;
}

static int take_steps(const struct places *places, const struct policy *policy,
                      enum plan_purpose purpose, struct plan *plan) {
    *plan = (struct plan){
        .places = places,
        .policy = policy,
        .workspace = policy->workspace,
        .project = project_around(places, policy->workspace),
        .live = policy_is_on(policy, KEY_LIVE),
        .nests = policy_is_on(policy, KEY_ALLOW_NESTED),
        .landlock = policy_is_on(policy, KEY_ALLOW_NESTED) ? 0 : landlock_abi(),
        .reported = CALLS_CONNECT | CALLS_NEW_USERS | CALLS_PARENT,
    };
    if (str_eq(policy_value(policy, KEY_AUDIT), "full"))
        plan->reported |= CALLS_EXEC | CALLS_SENDTO;
    settings secrets = policy_list(policy, KEY_SECRET);
    VEC_EACH (secret, &secrets)
        strings_add_once(&plan->redactor.granted, secret->value);
    settings variables = policy_list(policy, KEY_ENV);
    VEC_EACH (variable, &variables)
        if (strchr(variable->value, '=') || getenv(variable->value))
            VEC_PUSH(&plan->redactor.passed,
                     keep_copy(variable->value, strcspn(variable->value, "=")));
    note_ignored_settings(plan);

    if (plan_network(plan) < 0 || plan_identity(plan) < 0 || plan_limits(plan) < 0)
        return -1;
    plan_system(plan);
    if (plan_workspace(plan) < 0 || plan_grants(plan) < 0)
        return -1;
    plan_git(plan);
    plan_private_folders(plan);
    strings toolchain_folders = plan_toolchains(plan);
    plan_credentials(plan);
    if (plan_protections(plan) < 0)
        return -1;
    choose_start_folder(plan);
    plan_ssh_settings(plan);
    plan_configs(plan);
    plan_without_proxy_settings(plan);
    plan_toolchain_secrets(plan, &toolchain_folders);
    if (plan_workspace_secrets(plan, purpose) < 0)
        return -1;
    plan_git_logins(plan);
    plan_sockets(plan);
    plan_layers(plan);
    if (plan_mount_methods(plan) < 0 || plan_caches(plan) < 0 || plan_agent(plan) < 0 ||
        plan_environment(plan) < 0)
        return -1;
    plan_owners(plan);
    VEC_EACH (entry, &plan->view.entries)
        plan->reported |=
            (entry->layer && !entry->sealed ? CALLS_RENAME | CALLS_LINK : 0) |
            (entry->kind == ENTRY_CACHE ? CALLS_RENAME | CALLS_LINK | CALLS_RMDIR : 0);
    if (!policy_is_on(policy, KEY_NOTIFY))
        plan->reported = 0;
    view_finish(&plan->view);
    return plan_nesting(plan);
}

int plan_make(const struct places *places, const struct policy *policy, enum plan_purpose purpose,
              struct plan *plan) {
    unsigned mark = shortage_mark();
    path_remember_folders(true);
    int result = take_steps(places, policy, purpose, plan);
    path_remember_folders(false);
    int error = shortage_since(mark); /* a secret or a policy may have been missed */
    if (error < 0)
        return fail_errno(error, "cannot read all that the plan depends on: %m\n%s, and try again",
                          shortage_fix(error));
    return result;
}
