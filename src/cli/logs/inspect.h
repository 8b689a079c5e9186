/* The commands that look at earlier runs. */
#pragma once

#include "cli/cli.h"

int command_log(char **args);
int command_report(char **args);
int command_review(char **args);
int command_baseline(char **args);
/* `berm init --from ID`. */
int command_propose(char **args);
bool asks_for_proposal(char **args);

struct inspect_option {
    const char *name;     /* with its dashes; a NULL one ends a list */
    const char *argument; /* NULL for a switch, whose value is "" */
    const char **value;
};

struct inspection {
    struct places places;
    const char *operand;
    const char *workspace_option;
};

/* Takes --workspace too, and one operand if `takes_id`. Calls fail(). */
int inspection_load(const char *command, char **args, const struct inspect_option *options,
                    bool takes_id, struct inspection *inspection);
/* These call fail() too. */
int inspection_workspace(const struct inspection *inspection, const char **workspace);
/* The run that the operand names, else the workspace's latest. */
int inspection_run(const struct inspection *inspection, const char **id);
/* To stdout if `path` is NULL or "-". */
int write_output(const char *path, const struct buf *text);
