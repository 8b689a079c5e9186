/* The caches of a run. Each is a folder of an overlay: from the top, the run's writes, a mask of
 * what is left out, the workspace's kept layers, and the host's files.
 *
 * An overlay is slow to set up, so the caches in home share one that has all of home below it. The
 * command gets only the caches' own folders, as bind mounts, and never that overlay's top. */
#pragma once

#include <sys/stat.h>

#include "changes/cache_store.h"

/* In the run's folder. */
#define RUN_CACHES "caches"

struct cache {
    const char *tool;
    const char *path; /* inside */
    const char *key;  /* its path in the kept layers: on the host if `hosted`, else inside */
    bool hosted;      /* the host's files show */
    bool refused;     /* the host has such a folder, which must not show */
    struct stat source;
    strings omitted; /* relative paths */
    /* One that exists nowhere yet is not mounted: the tool makes it in a private folder. */
    bool mounted;
    size_t overlay;
    bool removed; /* by the command, so it is no longer mounted */
};

struct cache_overlay {
    const char *top; /* the folder that it stands for */
    bool hosted, idmapped;
    const char *layer; /* holds `files` and `work`; in the run's folder */
};

struct cache_plan {
    VEC(struct cache) list;
    VEC(struct cache_overlay) overlays;
    struct cache_store store; /* open */
    strings environment;      /* NAME=VALUE */
    const char *pnpm_store;   /* inside, or NULL */
    strings losses;           /* why a host's cache is not used; said once */
};

struct plan;

/* Comes once the rest of the view is known. Calls fail(). */
int plan_caches(struct plan *plan);

/* The mounted cache that holds `path`, or NULL. */
const struct cache *cache_at(const struct cache_plan *caches, const char *path);
/* Where a mounted cache is in its overlay; "." for the top. */
const char *cache_place(const struct cache_plan *caches, const struct cache *cache);

/* The message for a state folder that cannot hold layers. */
const char *cache_loss_of_state(const struct plan *plan, const char *why);

/* The first step of plan_caches, which fills in the list. */
int caches_locate(struct plan *plan);
