/* What each phase does with one step. All take the landing as their context, can be repeated, and
 * return a negative errno. */
#pragma once

#include "landing/landing.h"

int step_stage(void *context, struct step *step);
int step_unstage(void *context, struct step *step);
int step_swap(void *context, struct step *step);
int step_revert(void *context, struct step *step);
int step_finish(void *context, struct step *step);
int step_record(void *context, struct step *step);

/* Leaves the step out, unless it was a shortage that made it look unfit. */
int step_skip(void *context, struct step *step);

bool step_is_done(const struct landing *landing, const struct step *step);
/* True if the tree's entry is still what the plan saw, or is this step's own doing. */
bool step_still_fits(struct landing *landing, const struct step *step);

/* git's own lock file for the step's path. -EEXIST if a git process holds it. */
int step_lock(struct landing *landing, const struct step *step);
int step_unlock(void *context, struct step *step);

/* Shared by the files that implement these. */
static inline const struct slots *slots_of(const struct landing *landing, const struct step *step) {
    return &landing->slots.at[step->head.root];
}
bool has_entry(int dir, const char *name);
int move_entry(int from_dir, const char *from, int to_dir, const char *to);
int tree_folder(struct landing *landing, const struct step *step, const char **name);
int layer_folder(struct landing *landing, const struct step *step, const char **name);
