/* An overlay leaves three folders in its work folder, and removing them takes longer than mounting
 * it. So a run only moves them aside, and the next one removes them while its init mounts. */
#pragma once

#include "plan/plan.h"
#include "state/live.h"

void spent_skeleton(const struct plan *plan, struct live_run *run);
void spent_remove(const struct live_run *run);
/* Once no command runs. */
void spent_set_aside(const struct plan *plan, const struct live_run *run);
