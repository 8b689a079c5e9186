/* What a run does with its caches, before and after the command. */
#pragma once

#include "plan/plan.h"
#include "state/live.h"

/* Calls fail(). */
int caches_begin(const struct plan *plan);
/* Once no command runs. */
bool caches_were_written(const struct plan *plan, const struct live_run *run);
/* Once the sandbox is gone. With `keep`, what the run wrote is there for the workspace's next. */
void caches_end(struct plan *plan, const struct live_run *run, bool keep);
