/* What this machine gives berm. Each feature is tried, never inferred from a version or a setting.
 */
#pragma once

#include "plan/plan.h"

enum feature_state {
    FEATURE_OK,
    FEATURE_LIMITED, /* berm runs, and something is lost */
    FEATURE_MISSING, /* berm does not run */
    FEATURE_UNTRIED, /* it builds on a feature that is missing */
    FEATURE_UNUSED,  /* by this user */
};

struct feature_finding {
    const char *id;
    enum feature_state state;
    const char *detail; /* one line */
    const char *lost;   /* these two are NULL unless it is limited or missing */
    const char *fix;    /* may have several lines */
};
typedef VEC(struct feature_finding) feature_findings;

/* `workspace` is NULL for the current one. The last finding is that of a whole run. */
feature_findings doctor_examine(const char *workspace, bool live);
