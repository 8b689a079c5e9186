/* Creates a run's log, with its copies, and writes the first event. */
#pragma once

#include "supervisor/log/audit.h"

/* Calls fail(). The log may be open even then. */
int log_create(const struct audited_run *run);
/* `judged`: the run has a baseline, or is learning one. */
void log_start(const struct audited_run *run, bool judged);
