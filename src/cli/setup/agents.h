/* What `berm explain` and `berm gc` say and do about agents. */
#pragma once

#include <stdint.h>

#include "plan/plan.h"

/* Lines; none without a profile. */
strings explain_agent(const struct plan *plan);

struct agents_collection {
    const char *profile;   /* remove this one's state, with its login, */
    const char *workspace; /* or only its state for this workspace */
    bool all, dry_run;
    uint64_t (*size_of)(const char *folder);
    uint64_t freed;
};

/* Takes --profile and --workspace out of `args`. Calls fail(). */
int agents_take_options(char **args, struct agents_collection *collection);
/* Prints a row for each store and each login. */
void agents_collect(const struct places *places, struct agents_collection *collection);
