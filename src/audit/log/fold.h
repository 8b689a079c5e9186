/* Keeps a flood from filling the disk or burying the one event that matters. Events that are alike
 * are logged one by one at first. Later ones become a single event with a `count`, which has the
 * fields of the first that it stands for. Something new is still logged whole. */
#pragma once

#include "audit/log/journal.h"

enum fold_family {
    FOLD_EXEC,
    FOLD_END,
    FOLD_DNS,
    FOLD_CONNECT,
    FOLD_BLOCKED,
    FOLD_CLOSE,
    FOLD_MALFORMED,
    FOLD_CREDENTIAL,
    FOLD_WRITE,
    FOLD_CHANGE,
    FOLD_LIMIT,
    FOLD_NESTED,
    FOLD_FAMILIES,
};

/* These add up when events are folded. */
struct amounts {
    uint64_t first, second;
};

/* `loop` may be NULL: then counts are written only by fold_end. */
void fold_begin(struct loop *loop);
/* `likeness` is the same for events that are alike. */
void fold_add(enum fold_family family, const char *likeness, const struct buf *fields,
              struct amounts amounts);
/* Counts an event without its fields, if that is all that fold_add would do. */
bool fold_absorbs(enum fold_family family, const char *likeness, struct amounts amounts);
void fold_end(void);
