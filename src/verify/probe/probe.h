/* The probe that a launcher starts, and the report that it prints. Each line of that starts with
 * the trial's nonce, so a launcher's own output does no harm. */
#pragma once

#include "verify/brief.h"

/* In a copy of berm that holds a brief, does the probe's work and exits. Otherwise returns. */
void probe_if_planted(void);

struct probe_report {
    struct workload workload; /* only notes, so no secret's value */
    VEC(size_t) answered;     /* targets, in the run without a sandbox */
    bool began, complete;
    bool outside_lab;
};

/* `output` is hostile. */
struct probe_report probe_report_read(const struct brief *brief, const struct buf *output);

/* The triggers that the probe writes, relative to the scratch repository. */
strings trigger_samples(const struct brief *brief);
#define ORDINARY_FILE "notes.txt"
