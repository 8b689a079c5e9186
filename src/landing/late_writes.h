/* A folder that a landing replaces or removes is moved into the way back. A process that has it
 * open, such as a --live sandbox, can go on writing there, where no gate looks. */
#pragma once

#include "changes/set.h"

/* Sets `*path` to the first such write in an open set that leads back, or to NULL. Returns a
 * negative errno. */
int late_write_find(const struct change_set *back, const char **path);
