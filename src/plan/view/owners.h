/* An overlay copies a file before it changes it, and the kernel refuses that (EOVERFLOW) unless the
 * file's owner and group both exist in the sandbox. An ordinary user can bring only one of each. */
#pragma once

#include "plan/plan.h"

/* Adds a notice if a tree with a layer consists of such files, and seals one that is not for the
 * user to write at all. */
void plan_owners(struct plan *plan);
/* After a command has failed: looks a little deeper, and names one that may be the cause. */
void owners_explain_failure(const struct plan *plan);
/* What to do about such files in `tree`. */
const char *owners_fix(const struct plan *plan, const char *tree);

/* Root can bring every group. The command joins none of them. With `for_root`, the text is for an
 * idmapped mount, where root's group stands for the command's. */
const char *owners_group_map(const struct identity *identity, bool for_root);
