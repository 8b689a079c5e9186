/* Mounts the caches that plan/view/caches.h describes. */
#pragma once

#include "sandbox/inside.h"

/* The last sources of a plan with cache overlays are these, then each overlay's host folder. */
enum {
    CACHE_SOURCE_RUN,
    CACHE_SOURCE_STORE, /* -1 if nothing is kept */
    CACHE_SOURCE_HOSTS,
};

void caches_skeleton(const struct plan *plan, struct live_run *run);
/* Makes the overlays' folders. Calls fail(). */
int caches_prepare(const struct plan *plan, const struct live_run *run);
/* Fills in the source of each ENTRY_CACHE. One that cannot be had stays -1, with a notice. */
void caches_mount(const struct plan *plan, int stage, sources *opened, strings *notices);
