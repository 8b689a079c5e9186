/* Joins two edits of one settings file. */
#pragma once

#include "base/buf.h"
#include "base/str.h"

/* Appends `base` with the changes of both to `out`: key by key for a JSON object, else line by
 * line. Where they clash, `winner` counts, and the result is false. */
bool merge_settings(const char *name, const struct buf *base, const struct buf *other,
                    const struct buf *winner, struct buf *out);

static inline bool bufs_equal(const struct buf *a, const struct buf *b) {
    return a->size == b->size && memcmp(buf_str(a), buf_str(b), a->size) == 0;
}
