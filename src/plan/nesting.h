/* --allow-nested: the command may make namespaces, and mount in them.
 *
 * The kernel locks berm's mounts together in such a namespace, so nothing can be uncovered or made
 * writable there. But it keeps a mount point from being renamed or removed only for processes in
 * whose own namespace it is one. So a mount protects nothing in a tree that the command can write
 * to directly, and in an overlay berm has to look afterwards. */
#pragma once

#include "plan/plan.h"

/* Refuses what cannot be kept safe, and says what is lost. For a finished view. Calls fail(). */
int plan_nesting(struct plan *plan);

/* Why none of the run's changes may land, or NULL. `run` is the folder that holds its layers. */
const char *nesting_reason_to_hold(const struct plan *plan, const char *run);
