/* Anomalies that wait for a person: review/ID in the state folder. Each file is a baseline with
 * only the lines that accepting the run would add, after a `run` line of the usual figures. */
#pragma once

#include <time.h>

#include "audit/baseline/baseline.h"

const char *review_path(const struct places *places, const char *id);
/* Returns the file, locked while its run lasts, or a negative errno. */
int review_create(const struct places *places, const char *id, const struct baseline *baseline);
int review_add(int file, const char *line);

struct anomaly {
    const char *kind;
    const char *value; /* NULL for a figure */
    uint64_t figure, usual;
    const char *message;
};

struct review {
    const char *id;
    time_t time;
    bool running;
    struct baseline lines; /* its `command` is NULL if the file is too damaged to say */
    VEC(struct anomaly) anomalies;
};
typedef VEC(struct review) reviews;

bool review_waits(const struct places *places, const char *id);
/* Oldest first. */
reviews reviews_waiting(const struct places *places);

/* Adds the run's anomalies to its baseline: the stored one, or else the one in the export at
 * `given`. The others in `all` that this leaves with nothing unusual are cleared too, and listed in
 * `cleared`. These two call fail(). */
int review_accept(const struct places *places, const struct review *review, const char *given,
                  const reviews *all, strings *cleared);
/* Clears it and leaves the baseline alone, so that the same is flagged again. */
int review_dismiss(const struct places *places, const struct review *review);
