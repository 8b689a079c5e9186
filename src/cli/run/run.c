/* berm run, shell and exec. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "cli/run/inside.h"
#include "hooks/install.h"
#include "policy/mode.h"
#include "state/live.h"
#include "state/state.h"
#include "supervisor/supervisor.h"

static const char *on_host(const struct plan *plan, const char *command) {
    const char *path = getenv("PATH");
    strings folders = str_split(path && !strchr(command, '/') ? path : ".", ':');
    VEC_EACH (folder, &folders) {
        const char *real = NULL;
        struct stat info;
        if (path_resolve(path_join(path_join(plan->cwd, *folder), command), &real, NULL) == 0 &&
            stat(real, &info) == 0 && S_ISREG(info.st_mode) && access(real, X_OK) == 0)
            return real;
    }
    return NULL;
}

/* For what only a shell would have understood. */
static const char *shell_hint(const char *command) {
    const char *value = strchr(command, '=');
    bool is_line = strpbrk(command, " \t\n;|&<>");
    if (value && !is_line)
        return "\nto set a variable: berm run --env NAME=VALUE -- COMMAND";
    if (is_line || str_eq(command, "cd") || str_eq(command, "source") || str_eq(command, "export"))
        return "\nberm starts a program, not a shell; for a shell's line: sh -c 'LINE'";
    return "";
}

/* `plan` is NULL for an entered sandbox. */
static _Noreturn void conclude(const struct plan *plan, const char *command,
                               const struct outcome *outcome) {
    const char *found = plan && outcome->exec_error == ENOENT ? on_host(plan, command) : NULL;
    if (found && !view_shows_host(&plan->view, found))
        say("%s: not found in the sandbox, though the host has %s\nto show it: --read %s",
            shown(command), shown(found), shown(str_shell_word(path_parent(found))));
    else if (found)
        say("%s: its interpreter, or a link on the way to it, is not in the sandbox\n"
            "see what is shown with: berm explain",
            shown(command));
    else if (outcome->exec_error == ENOENT)
        say("%s: command not found%s", shown(command), shell_hint(command));
    else if (outcome->exec_error)
        say("%s: cannot be run: %s", shown(command), strerror(outcome->exec_error));
    exit_as(outcome);
}

int run_in_sandbox(const struct invocation *invocation, const char **argv) {
    struct plan plan;
    struct outcome outcome;
    if (outer_run()) {
        if (inside_run(invocation, argv, &outcome) < 0)
            return -1;
        conclude(NULL, argv[0], &outcome);
    }
    hooks_notice_displaced(&invocation->places, invocation->policy.workspace);
    if (plan_make(&invocation->places, &invocation->policy, PLAN_TO_RUN, &plan) < 0 ||
        supervise(&plan, (char *const *)argv, &outcome) < 0)
        return -1;
    conclude(&plan, argv[0], &outcome);
}

int command_run(char **args) {
    struct invocation invocation;
    if (invocation_load(args, OPERANDS_END_OPTIONS, &invocation) < 0)
        return -1;
    if (invocation.operands.count == 0)
        return fail("no command to run\nfor example: berm run -- npm install");
    return run_in_sandbox(&invocation, invocation.operands.at);
}

static const char *users_shell(void) {
    const char *shell = getenv("SHELL");
    if (shell && shell[0] == '/' && access(shell, X_OK) == 0)
        return shell;
    return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
}

int command_shell(char **args) {
    struct invocation invocation;
    if (invocation_load(args, OPERANDS_END_OPTIONS, &invocation) < 0 ||
        refuse_operands("shell", &invocation.operands) < 0)
        return -1;
    policy_prefer_live(&invocation.policy);
    if (isatty(STDIN_FILENO))
        notice("this shell is sandboxed, in %s; exit leaves it",
               shown(invocation.policy.workspace));
    return run_in_sandbox(&invocation, (const char *[]){users_shell(), NULL});
}

static const char *describe_run(const struct live_info *run) {
    char started[32] = "";
    struct tm local;
    if (localtime_r(&run->started, &local))
        (void)strftime(started, sizeof(started), "%F %T", &local);
    return str_fmt("%s  %s  %s  %s", run->id, started, shown(run->workspace), shown(run->command));
}

static int choose_run(const struct places *places, const char *prefix, const char **id) {
    live_infos runs = live_runs(places);
    strings all = {0};
    strings matching = {0};
    VEC_EACH (run, &runs) {
        VEC_PUSH(&all, describe_run(run));
        if (*prefix && str_after(run->id, prefix)) {
            VEC_PUSH(&matching, describe_run(run));
            *id = run->id;
        }
    }
    if (matching.count == 1)
        return 0;
    if (matching.count > 1)
        return fail("'%s' fits several runs; give more of the ID:\n%s", shown(prefix),
                    strings_join(&matching, "\n"));
    return fail("%s\n%s%s",
                *prefix ? str_fmt("no running sandbox has the ID '%s'", shown(prefix))
                        : "berm exec needs the ID of a running sandbox",
                all.count ? "these are running:\n" : "none is running", strings_join(&all, "\n"));
}

int command_exec(char **args) {
    struct places places;
    const char *prefix = *args && !str_eq(*args, "--") ? *args++ : "";
    const char *id = NULL;
    if (places_find(&places) < 0 || choose_run(&places, prefix, &id) < 0)
        return -1;
    args += *args && str_eq(*args, "--");
    const char *shell[] = {users_shell(), NULL};
    char *const *argv = *args ? args : (char *const *)shell;
    struct outcome outcome;
    if (enter_sandbox(&places, id, argv, &outcome) < 0)
        return -1;
    conclude(NULL, argv[0], &outcome);
}
