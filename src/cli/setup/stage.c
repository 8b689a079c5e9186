/* berm stage. */
#include "configs/stage/stage.h"

#include "base/diag.h"
#include "cli/cli.h"

int command_stage(char **args) {
    struct invocation invocation;
    if (invocation_load(args, OPERANDS_ANYWHERE, &invocation) < 0)
        return -1;
    if (invocation.operands.count != 1)
        return fail("berm stage needs one folder to write\nfor example: berm stage /tmp/staged");

    /* What is written to disk holds no secret, whatever the policy grants to a run. */
    struct policy policy = invocation.policy;
    policy.in_force = (settings){0};
    VEC_EACH (setting, &invocation.policy.in_force)
        if (setting->key != KEY_SECRET)
            VEC_PUSH(&policy.in_force, *setting);
    struct plan plan;
    if (plan_make(&invocation.places, &policy, PLAN_TO_INSPECT, &plan) < 0)
        return -1;

    struct stage_request request = {
        .destination =
            path_clean(path_join(policy.cwd ? policy.cwd : "/", invocation.operands.at[0])),
        .workspace = plan.workspace,
        .places = &invocation.places,
        .projection = &plan.projection,
    };
    VEC(struct projected) redacted = {0};
    VEC_EACH (entry, &plan.view.entries) {
        if (entry->kind == ENTRY_HIDDEN)
            VEC_PUSH(&request.hidden, entry->path);
        else if (entry->kind == ENTRY_FILE && path_within(entry->path, plan.workspace))
            VEC_PUSH(&redacted, {PROJECTED_FILE, entry->path, entry->content, entry->size,
                                 entry->mode, .redacted = true});
    }
    VEC_EACH (setting, &policy.in_force) {
        const char *real = NULL;
        if ((setting->key == KEY_READ || setting->key == KEY_WRITE) &&
            path_resolve(setting->value, &real, NULL) == 0)
            VEC_PUSH(&request.granted, real);
    }
    request.redacted = redacted.at;
    request.redacted_count = redacted.count;
    VEC_EACH (text, &plan.notices)
        notice("%s", *text);
    return stage_workspace(&request) < 0 ? -1 : 0;
}
