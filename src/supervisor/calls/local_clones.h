/* On an overlay, a new hard link to an older file gets another inode number, and `git clone` of a
 * local path takes that for an attack. So its link fails with EXDEV, and git copies instead. */
#pragma once

#include "base/notified.h"
#include "plan/view/view.h"

/* Answers a link. */
void local_clones_hear(const struct view *view, const struct notified *call);
