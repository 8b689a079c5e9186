/* Which change set a command means. */
#pragma once

#include "changes/set.h"
#include "cli/cli.h"

enum {
    PICK_WAITING = 1 << SET_WAITING,
    PICK_DISCARDED = 1 << SET_DISCARDED,
    PICK_LANDED = 1 << SET_LANDED,
    PICK_UNDONE = 1 << SET_UNDONE,
};

struct pick {
    const char *command;
    /* Kinds of sets, each list in order of preference. */
    unsigned named[3];   /* with an ID */
    unsigned unnamed[2]; /* without */
    bool takes_paths;

    struct invocation invocation;
    change_sets sets; /* of one run and one kind, newest first; not locked */
    strings paths;    /* absolute */
};

/* Both call fail(). */
int pick_sets(char **args, struct pick *pick);
int pick_lock(const struct pick *pick, struct change_set *set);

const char *describe_set(const struct change_set *set);
