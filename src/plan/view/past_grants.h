/* Folders that sandboxes have written to without the gate, and since when. */
#pragma once

#include "plan/plan.h"

/* Comes before the command starts. Returns a negative errno if one could not be noted. */
int past_grants_note(const struct plan *plan);

/* Forgets the folders that have been gone for a month. */
void past_grants_prune(const struct places *places);

/* The outermost such folder in which the link at `path` was made or moved since then, or NULL. */
const char *past_grant_around(const struct places *places, const char *path);
