/* The filesystem that the command sees, as a list of entries over an empty root. */
#pragma once

#include <sys/stat.h>

#include "base/path.h"

enum entry_kind {
    ENTRY_READ,    /* a host file or tree, read-only */
    ENTRY_WRITE,   /* a host file or tree, writable */
    ENTRY_PRIVATE, /* a writable folder on disk that goes when the run ends, unless it has `from` */
    ENTRY_MEMORY,  /* the same, in memory */
    ENTRY_CACHE,   /* a writable folder that is kept for the workspace; see caches.h */
    ENTRY_HIDDEN,  /* an empty, read-only file or folder over part of a host tree */
    ENTRY_FILE,    /* a file with given content */
    ENTRY_LINK,
    ENTRY_FOLDER, /* an empty folder, unless something is there already */
    ENTRY_DEVICE, /* one of the host's harmless devices */
    ENTRY_TERMINALS,
    ENTRY_PROCESSES,
};

/* Why an entry is there. Of two entries for one path, the later origin wins. */
enum entry_origin {
    FROM_SYSTEM,
    FROM_TOOLCHAIN,
    FROM_SANDBOX, /* home, /tmp, /dev and the like */
    FROM_CACHE,
    FROM_WORKSPACE,
    FROM_CREDENTIAL,
    FROM_CONFIG,
    FROM_SECRET,
    FROM_GRANT,
    FROM_PROTECTION, /* --hide, and berm's own files */
};

struct view_entry {
    enum entry_kind kind;
    enum entry_origin origin;
    const char *path; /* no link among its parents */
    const char *why;  /* safe to print */
    size_t length;    /* of the path; set by view_add */

    /* ENTRY_READ, ENTRY_WRITE */
    const char *from;   /* the host's path, if that is another */
    struct stat source; /* what the path was when it was judged */
    bool overlay;       /* shown through an overlay, which sockets and FIFOs do not cross */
    bool idmapped;      /* root's files appear as the sandbox user's */
    strings pins;       /* paths below it that cannot be renamed or removed; deepest first */

    /* ENTRY_WRITE. With `layer`, writes go to an overlay, and the host's tree stays as it is. */
    const char *layer; /* holds `files` and `work`; a relative one is in the run's folder */
    strings earlier;   /* layers of earlier runs to show below it, topmost first */
    bool gated;        /* the layer is part of the run's change set */
    bool sealed;       /* read-only after all */
    bool may_seal;     /* where there can be no overlay, the host's tree is shown read-only */

    /* ENTRY_FILE, ENTRY_LINK */
    const char *content;
    size_t size;
    mode_t mode;
    bool off_disk; /* holds a granted secret */

    /* Set by view_finish: the entry is mounted over something that the host provides. */
    bool covers_host;
    /* A file that is part of its tree's overlay instead, so the command can change its stand-in. */
    bool in_layer;
};

struct view {
    VEC(struct view_entry) entries;
    strings pins;
};

static inline bool entry_is_host(const struct view_entry *entry) {
    return entry && (entry->kind == ENTRY_READ || entry->kind == ENTRY_WRITE);
}

void view_add(struct view *view, struct view_entry entry);
/* Adds a host path that is free of links. Returns a negative errno if it is not there. */
int view_add_host(struct view *view, enum entry_kind kind, enum entry_origin origin,
                  const char *path, const char *why);
/* Recreates the links by which a path was reached, so that the same spelling works inside. */
void view_add_links(struct view *view, const path_links *links, enum entry_origin origin);
void view_hide(struct view *view, enum entry_origin origin, const char *path, const char *why);
/* Keeps `path` and its parents from being renamed or removed from inside. */
void view_pin(struct view *view, const char *path);

/* The entry that provides `path`, or NULL for the empty root. Valid until the next addition. */
const struct view_entry *view_at(const struct view *view, const char *path);
/* True if the command sees the host's own `path`. */
bool view_shows_host(const struct view *view, const char *path);

/* Sorts parents first, drops what would have no effect, and works out the pins. */
void view_finish(struct view *view);
