/* The commands. Each takes the arguments after its name and returns berm's exit code, or a negative
 * value after fail(). */
#pragma once

#include "plan/plan.h"

int command_run(char **args);
int command_shell(char **args);
int command_exec(char **args);
int command_runs(char **args);
int command_diff(char **args);
int command_apply(char **args);
int command_discard(char **args);
int command_undo(char **args);
int command_loop(char **args);
int command_gc(char **args);
int command_hooks(char **args);
int command_admission(char **args);
int command_explain(char **args);
int command_doctor(char **args);
int command_stage(char **args);
int command_scan(char **args);
int command_verify(char **args);
int command_profile(char **args);
int command_init(char **args);
int command_trust(char **args);

/* What most commands start from. */
struct invocation {
    struct places places;
    struct policy policy;
    settings flags;
    strings operands; /* what is not an option */
};

enum operand_rule {
    OPERANDS_END_OPTIONS, /* the first one starts a command, whose options are its own */
    OPERANDS_ANYWHERE,
};

/* Parses the options and loads the policy. */
int invocation_load(char **args, enum operand_rule rule, struct invocation *invocation);
/* These take a command's own options out of `args`, before the policy's are parsed. */
bool take_switch(char **args, const char *name);
int take_value(char **args, const char *name, const char **value);
int refuse_operands(const char *command, const strings *operands);

/* Returns only if berm failed; otherwise it exits as the command did. */
int run_in_sandbox(const struct invocation *invocation, const char **argv);
