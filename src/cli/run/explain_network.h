/* The network's part of `berm explain`. */
#pragma once

#include "plan/plan.h"

/* Lines that are safe to print. */
strings explain_network(const struct plan *plan);
