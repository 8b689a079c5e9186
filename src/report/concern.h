/* Whether a run deserves a look, and why. */
#pragma once

#include "report/summary.h"

enum concern {
    CONCERN_NONE,
    CONCERN_UNKNOWN,
    CONCERN_LOOK,
};
/* One line, such as "2 anomalies, 1 change held". */
const char *summary_verdict(const struct summary *summary, enum concern *concern);
