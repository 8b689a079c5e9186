/* Logs when a program ends, if it lasts long enough to show on a timeline. Watching every short one
 * would wake the supervisor twice as often. */
#pragma once

#include "audit/programs/lineage.h"
#include "base/loop.h"

void endings_begin(struct loop *loop);
void endings_watch(const struct process *process);
/* The run is over, and takes the rest with it. */
void endings_end(void);
