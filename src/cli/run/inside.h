/* berm's commands when they are started inside a run. */
#pragma once

#include "cli/cli.h"
#include "inner/outer.h"
#include "supervisor/attend.h"

/* Call before a policy is loaded. */
void inside_prepare(void);
/* Calls fail() for a command that needs the host's state. */
int inside_admit(const char *command, char **args);

/* These two are for when there is an outer_run(). */
int inside_run(const struct invocation *invocation, const char **argv, struct outcome *outcome);
int inside_explain(const struct invocation *invocation);
