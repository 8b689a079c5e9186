/* What a run's log is told about its limits, and about what it used. */
#pragma once

#include "supervisor/limits.h"

struct limit_words {
    const char *name;
    const char *stopped; /* as in "stopped at its time limit" */
};
extern const struct limit_words limit_words[LIMIT_KINDS];
/* The log's word for each ACTION_. */
extern const char *const limit_actions[];

/* `text` is logged as one line, without its advice. */
void log_limit(const struct limiter *limiter, enum limit_kind kind, const char *action,
               uint64_t value, const char *text);
void log_sample(const struct board *board);
/* Once the sandbox has ended. */
void log_peaks(const struct limiter *limiter);
