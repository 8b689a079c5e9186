/* Compares the open run with its baseline. What is unusual is logged at once, and kept in review/ID
 * in the state folder, in the baseline's own format: to accept it is to append it. */
#pragma once

#include <sys/types.h>

#include "audit/baseline/baseline.h"

enum fact_kind {
    FACT_PROGRAM,
    FACT_DESTINATION,
    FACT_LOOKUP,
};

struct judge_setup {
    const struct places *places;
    const char *id;
    const char *workspace, *folder, *home; /* `folder` is relative to the workspace */
    const char *const *argv;
    const char *given; /* --baseline, or NULL */
};

/* Calls fail() if the given file cannot be used. */
int judge_begin(const struct judge_setup *setup);
/* NULL until the command has one that is ready to judge by. */
const struct baseline *judge_baseline(void);
/* How many runs it has learnt from, ready or not. */
size_t judge_runs_known(void);

void judge_fact(enum fact_kind kind, const char *value, pid_t pid);
/* A path as it is the same in every run and on every machine. */
void add_program_name(struct buf *out, const char *path, const char *workspace, const char *home);

struct verdict {
    size_t anomalies;
    strings messages; /* the first few */
};

struct judge_ending {
    uint64_t figures[MEASURES];
    bool timed;    /* its time does not depend on a person */
    bool complete; /* it came to its own end, so it can be learnt from */
};
struct verdict judge_end(const struct judge_ending *ending);
