/* Reads which folders a thread that waits in rename is about to move. Paths are looked up below the
 * sandbox's root, so no link or race leads to the host. */
#pragma once

#include "base/notified.h"

/* A name in a folder, as the sandbox spells them. */
struct rename_end {
    char path[PATH_MAX]; /* absolute, and free of links */
    bool exists, is_folder;
    uint64_t mount; /* of its parent */
};

struct rename_call {
    struct rename_end from, to;
    unsigned flags;
};

/* False if the call moves no folder, cannot be read, or fails before it reaches the filesystem. */
bool rename_call_read(const struct notified *call, int root, struct rename_call *rename);

/* Reads only the first name, also of an rmdir or a link. */
bool rename_call_read_source(const struct notified *call, int root, struct rename_end *end);

/* Opens a path that rename_call_read gave. Returns a negative errno. */
int rename_call_open(int root, const char *path, int flags);
