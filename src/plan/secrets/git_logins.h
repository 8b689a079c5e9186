/* A config with a granted secret in it is a read-only mount, since a write would copy the secret to
 * disk. git rewrites its configs in everyday work. So it gets one without secrets, which includes a
 * second file, in memory, with the settings that have them. */
#pragma once

#include "plan/plan.h"

/* Comes once all configs are in the view. One that cannot be split stays as it is. */
void plan_git_logins(struct plan *plan);
