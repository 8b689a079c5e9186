/* Bounds what logs and baselines take in the state folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "catalog/places.h"

struct pruned {
    unsigned logs, baselines;
    uint64_t bytes;
    unsigned waiting; /* logs that are kept whatever their age, for their changes or anomalies */
};

/* Removes the oldest beyond the bounds. It never removes the log of a run that is going on, or that
 * has changes or anomalies waiting. */
struct pruned logs_prune(const struct places *places);

/* Pruning lists two folders, which a short run cannot afford each time. */
bool pruning_is_due(const char *id, uint64_t log_size);
