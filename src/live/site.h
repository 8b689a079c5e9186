/* What a folder's place in the tree means for the entries in it. Nothing here keeps memory. */
#pragma once

#include <sys/stat.h>

#include "catalog/triggers.h"
#include "changes/set.h"

enum {
    SITE_DEPTH_MAX = 190, /* within what a change set can hold */
};

#define TOO_DEEP "berm cannot look into it: it is too deep"

struct site {
    const struct set_root *root;
    bool is_strict; /* on-demand triggers count too */
    unsigned depth;
    int64_t changed;

    size_t git;       /* the length of the path of the git folder that it is or lies in; or 0 */
    bool is_hidden;   /* that is a `.git`, or is nested in one */
    bool is_nested;   /* that is a submodule's */
    bool has_markers; /* git would take this very folder for a repository */
    bool is_stray;    /* and it must not become one */

    bool in_place;   /* it was here before the run, so an entry with an old ctime was too */
    bool was_empty;  /* or was not here */
    bool by_host;    /* the host made or moved each folder on the way that is not in place */
    bool by_another; /* or another user made each of them, right there */
    int64_t arrived; /* the latest ctime among those */
    bool is_shielded;
};

/* Works out the git folder. `above` is NULL for a root, whose first two fields are set already. */
void site_enter(const struct site *above, const char *path, bool has_markers, struct site *site);
bool has_git_markers(int dir);
/* True for a name that can make its folder a repository. */
bool is_git_marker(const char *name);

/* The trigger that an entry of the folder is or lies in, or NULL. With a CI file, `home`
 * gets the length of the path of the folder that must be a repository's root; otherwise 0. */
const struct trigger *site_trigger(const struct site *site, const char *path, size_t *home);
/* True for the folders that are too many to watch: those in packages, and git's loose objects. */
bool site_is_bulk(const struct site *above, const char *path);
bool site_is_too_deep(const struct site *above, const char *path);
