/* Lets the command remove a cache's own folder, as `go clean -modcache` does. The kernel would
 * answer EBUSY, since the folder is a mount; so once it is empty, the mount is taken away first. */
#pragma once

#include "base/notified.h"
#include "sandbox/sandbox.h"
#include "state/live.h"

/* Answers an rmdir. A cache that goes becomes one that is not mounted, and is marked `removed`. */
void cache_removal_hear(struct cache_plan *caches, const struct sandbox *sandbox,
                        struct live_run *run, const struct notified *call);
