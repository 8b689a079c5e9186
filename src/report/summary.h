/* All that is worth telling of one log, in bounded memory. Its texts are safe to print. */
#pragma once

#include "report/runs.h"
#include "report/tree.h"

enum {
    DETAIL_SIZE = 200,
    SAMPLES_MAX = 600
};

struct item {
    uint64_t count;
    uint64_t bytes, received; /* `bytes`: sent, or written */
    bool flagged;             /* blocked, or held */
    bool private_address, unusual;
    char word[24]; /* a change's outcome, a write's place, a connection's program */
    char kind[24];
    char detail[DETAIL_SIZE];
};

/* Items by name. */
struct list {
    struct table items;
    uint64_t total, unlisted; /* events */
};

enum list_id {
    LIST_ANOMALIES,
    LIST_LIMITS,
    LIST_WARNINGS, /* gaps, malformed input, hidden credentials that were named */
    LIST_BLOCKED,
    LIST_DESTINATIONS,
    LIST_LOOKUPS,
    LIST_NOTABLE, /* changes that were held, or that something will run */
    LIST_CHANGES,
    LIST_STRAY, /* writes that last: in grants, and outside the outputs */
    LIST_WRITES,
    LIST_CHANGED_TOPS, /* first names of changed paths */
    LISTS,
};

enum series {
    SERIES_MEMORY,
    SERIES_TEMPORARY,
    SERIES_DISK,
    SERIES
};

struct sample {
    int64_t time;
    uint64_t values[SERIES];
};

struct summary {
    struct logged_run run;
    const char *baseline; /* "ready", "learning" or "none" */
    const char *error, *decision;
    int64_t last_time; /* of the run itself */
    uint64_t events, damaged;
    uint64_t peaks[SERIES], usual[SERIES], usual_ms, cpu_ms;
    uint64_t landed, held;
    bool live, has_gap, stopped;
    struct tree tree;
    struct list lists[LISTS];
    struct table folders; /* how many files below each are listed by name */
    struct sample samples[SAMPLES_MAX];
    size_t sample_count, stride, merged; /* each stands for `stride` of the log's */
};

/* Calls fail(). */
int summary_read(const struct places *places, const char *id, struct summary *summary);
void summary_free(struct summary *summary);

/* "1 change" and "2 changes". `several` may be NULL, for an s. */
const char *counted(uint64_t count, const char *one, const char *several);
