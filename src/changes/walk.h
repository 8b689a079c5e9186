/* Compares a set's layers with the host's trees, in memory that does not grow with their size. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "changes/set.h"

/* One side of a change. `info.st_mode` is 0 if nothing is there. */
struct version {
    int dir; /* the folder that holds it */
    struct stat info;
};

/* Valid only during the visit. Every entry of an added, deleted or replaced folder is a change of
 * its own; a rename is a deletion and an addition. Content is not compared. */
struct change {
    const struct set_root *root;
    const char *path;     /* absolute */
    const char *relative; /* below the root; "" for the root itself */
    const char *name;     /* in each side's `dir`; "." for the root */
    struct version old, new;
    const struct stand_in *stand_in; /* what the command saw in place of `old`, or NULL */

    /* For a folder. */
    int old_folder, new_folder; /* open, or -1 */
    unsigned marks;             /* the layer's; see layer.h */
    bool replaces;              /* what `new` does not list is deleted */
    bool unexplored;            /* too deep, or unreadable: its entries are not visited */
    bool touched;               /* a visitor removed one of its entries from the layer */
    struct change *parent;
};

static inline bool is_there(const struct version *version) {
    return version->info.st_mode != 0;
}

static inline bool is_folder(const struct version *version) {
    return S_ISDIR(version->info.st_mode);
}

/* False for a folder that is visited only because it leads to changes. */
bool change_is_real(const struct change *change);
/* "added", "deleted" or "modified". */
const char *change_verb(const struct change *change);

/* A regular file's descriptor, or a negative errno. For `old` it is the stand-in, if there was one.
 */
int change_open(const struct change *change, const struct version *version);
/* Appends a file's content, chosen likewise, or a link's target. -EFBIG past `limit`. */
int change_read(const struct change *change, const struct version *version, size_t limit,
                struct buf *out);
/* True if both sides are files with the same bytes, or links with the same target. */
bool change_keeps_content(const struct change *change);

enum {
    WALK_ON,
    WALK_SKIP, /* not into this folder; `leave` is not called for it */
};

struct walker {
    int (*visit)(void *context, struct change *change); /* a negative result ends the walk */
    int (*leave)(void *context, struct change *change); /* after a folder's entries; optional */
    void *context;
};

/* Parents come before their entries. The set must be open. Returns a negative errno, or 0. A
 * shortage ends the walk, even if it was a visitor that met it. */
int set_walk(const struct change_set *set, const struct walker *walker);
