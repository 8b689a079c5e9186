/* berm explain: the plan, in words. */
#include <stdio.h>

#include "base/diag.h"
#include "cli/cli.h"
#include "cli/run/explain_network.h"
#include "cli/run/inside.h"
#include "cli/setup/agents.h"
#include "live/warden.h"
#include "policy/mode.h"
#include "supervisor/supervisor.h"

static const struct mask *secrets;

/* Paths and names in it must have been through shown(). */
PRINTF(1) static void line(const char *format, ...) {
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf masked = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    mask_text((void *)secrets, buf_str(&text), text.size, &masked);
    puts(buf_str(&masked));
}

static const char *access_of(const struct view_entry *entry) {
    switch (entry->kind) {
    case ENTRY_READ:
        return "read-only";
    case ENTRY_WRITE:
        return entry->sealed ? "read-only" : entry->layer ? "overlay" : "writable";
    case ENTRY_PRIVATE:
    case ENTRY_MEMORY:
        return "private";
    case ENTRY_CACHE:
        return "cache";
    case ENTRY_HIDDEN:
        return "hidden";
    case ENTRY_FILE:
        return "copy";
    default:
        return NULL;
    }
}

static void explain_files(const struct plan *plan) {
    strings system = {0};
    strings weaker = {0};
    line("\nFiles (nothing else is there)");
    VEC_EACH (entry, &plan->view.entries) {
        if (entry->kind == ENTRY_READ && entry->origin == FROM_SYSTEM) {
            VEC_PUSH(&system, shown(entry->path));
            continue;
        }
        if (access_of(entry) && entry->why)
            line("  %-10s %-44s %s", access_of(entry), shown(entry->path), entry->why);
        if (entry_is_host(entry) && S_ISDIR(entry->source.st_mode) && !entry->overlay &&
            !entry->layer && (entry->kind == ENTRY_WRITE || entry->origin == FROM_GRANT))
            VEC_PUSH(&weaker, shown(entry->path));
    }
    line("  %-10s %s", "read-only", strings_join(&system, " "));
    line("  %-10s /proc /dev", "private");
    if (weaker.count > 0)
        line("\n  Mounted directly, which is weaker than an overlay: %s\n"
             "  Writes there reach the host at once. The host's Unix sockets\n"
             "  there are %s.",
             strings_join(&weaker, " "),
             plan->landlock >= LANDLOCK_SOCKETS
                 ? "kept shut by Landlock"
                 : "covered at the start; one that appears later can be reached");
}

static void explain_secrets(const struct plan *plan) {
    line("\nSecrets");
    line("  Untracked .env* files are hidden; untracked .npmrc files and git configs lose their");
    line("  tokens. The workspace is %s.", plan_search_summary(plan));
    VEC_EACH (removed, &plan->redactor.removed)
        line("  a token in %s became ${%s}; %s --secret %s", shown(removed->file),
             shown(removed->name),
             strings_have(&plan->redactor.granted, removed->name) ? "filled by" : "to fill it:",
             shown(removed->name));
}

static void explain_unfollowed(const struct plan *plan) {
    if (plan->projection.unfollowed.count > 0)
        line("\nConfig references that were not followed");
    VEC_EACH (reference, &plan->projection.unfollowed) {
        line("  %s in %s: %s", shown(reference->reference), shown(reference->from),
             shown(reference->why));
        if (reference->grant && path_within(reference->grant, plan->places->state))
            continue; /* the include of `berm hooks install --global`, which no flag shows */
        line("      to grant it: --read %s",
             reference->grant ? shown(str_shell_word(reference->grant)) : "PATH");
    }
}

static void explain_environment(const struct plan *plan) {
    strings names = {0};
    VEC_EACH (assignment, &plan->environment) {
        const char *name = keep_copy(*assignment, strcspn(*assignment, "="));
        bool secret = strings_have(&plan->redactor.granted, name);
        VEC_PUSH(&names, str_fmt("%s%s", shown(name), secret ? " (secret, masked)" : ""));
    }
    line("\nEnvironment (to pass more: --env NAME, --secret NAME)\n  %s",
         strings_join(&names, ", "));
}

static const char *fate_of_writes(const struct plan *plan) {
    const struct policy *policy = plan->policy;
    const char *session = policy_value(policy, KEY_SESSION);
    if (plan->live)
        return "reach the workspace at once (--live)";
    if (!policy_in_phase(policy, "edit"))
        return policy_in_phase(policy, "plan") ? "are refused" : "are thrown away";
    if (session)
        return str_fmt("wait in the session %s", shown(session));
    if (policy_is_on(policy, KEY_HOLD))
        return "wait for review";
    return str_fmt("land when the command ends, except for what would run outside%s",
                   str_eq(policy_value(policy, KEY_GATE), "strict") ? ", and build files" : "");
}

static void explain_overview(const struct plan *plan) {
    const struct policy *policy = plan->policy;
    line("Workspace  %s", shown(plan->workspace));
    if (!str_eq(plan->cwd, plan->workspace))
        line("Starts in  %s", shown(plan->cwd));
    line("Writes     %s", fate_of_writes(plan));
    line("User       %s, uid %u (%s)", shown(plan->identity.name), plan->identity.uid,
         plan->identity.why);
    strings network = explain_network(plan);
    VEC_EACH (text, &network)
        line("%s", *text);
    line("Walls      namespaces, no capabilities, seccomp, %s",
         plan->landlock ? str_fmt("Landlock (ABI %d)", plan->landlock)
         : plan->nests  ? "but no Landlock (--allow-nested drops it)"
                        : "but no Landlock (it needs Linux 5.19 and lsm=landlock)");
    if (policy->files.count == 0)
        line("Policy     the defaults; to start a berm.yaml: berm init");
    VEC_EACH (file, &policy->files)
        line("%-10s %s%s", file == policy->files.at ? "Policy" : "", shown(*file),
             strings_have(&policy->parent_files, *file)
                 ? " (above the workspace, so it can only tighten)"
             : *file != policy->local.path ? ""
             : policy->local.trusted       ? " (trusted)"
                                           : " (not trusted, so it can only tighten)");
}

static void explain_notes(const strings *notes) {
    VEC_EACH (note, notes) {
        strings lines = str_split(*note, '\n');
        VEC_EACH (text, &lines)
            line("%s%s", text == lines.at ? "  " : "      ", *text);
    }
}

int command_explain(char **args) {
    struct invocation invocation;
    struct plan plan;
    struct warden *warden = NULL;
    /* A command is accepted, so that "run" can simply be changed to "explain". */
    if (invocation_load(args, OPERANDS_END_OPTIONS, &invocation) < 0)
        return -1;
    if (outer_run())
        return inside_explain(&invocation);
    if (plan_make(&invocation.places, &invocation.policy, PLAN_TO_INSPECT, &plan) < 0 ||
        warden_plan(&plan, &warden) < 0)
        return -1;
    secrets = mask_secrets(&plan.secrets);
    explain_overview(&plan);
    strings agent = explain_agent(&plan);
    VEC_EACH (text, &agent)
        line("%s", *text);
    line("\nLimits");
    strings limits = plan_limits_in_words(&plan);
    explain_notes(&limits);
    explain_files(&plan);
    strings triggers = warden_explain(warden);
    VEC_EACH (text, &triggers)
        line("%s", *text);
    explain_secrets(&plan);
    explain_unfollowed(&plan);
    explain_environment(&plan);
    if (plan.notices.count + plan.remarks.count > 0)
        line("\nNotes");
    explain_notes(&plan.notices);
    explain_notes(&plan.remarks);
    return plan_remember(&plan, false);
}
