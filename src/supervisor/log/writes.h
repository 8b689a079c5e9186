/* Finds what the command wrote outside the workspace's outputs, once it has ended. */
#pragma once

#include <time.h>

#include "plan/plan.h"

/* Walks the writable grants for what has changed since `start`, and with `workspace_too` the
 * workspace outside its outputs. */
void writes_find(const struct plan *plan, struct timespec start, bool workspace_too);
/* `name` in `dir` is about to be removed from the run's own folder, in which its path is `path`. */
void writes_left(const struct plan *plan, int dir, const char *name, const char *path);
