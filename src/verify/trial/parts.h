/* The state of one trial, shared by its parts. */
#pragma once

#include "verify/probe/probe.h"
#include "verify/trial/launch.h"
#include "verify/trial/scratch.h"
#include "verify/trial/trial.h"

struct trial {
    const struct trial_job *job;
    struct workload *workload;
    const char *folder;
    struct brief brief;
    struct decoys decoys;
    struct lab lab;
    settings_files files;
    const char *settings; /* their text */
    struct launch launch;
    sigset_t mask;
};

/* planting.c. These call fail(). */

int trial_begin_brief(struct trial *trial);
int trial_plant(struct trial *trial);

/* evidence.c */

void trial_note(struct trial *trial, check_set set, enum status status, const char *evidence);
/* What the host itself saw, whatever the probe says. */
void trial_add_observations(const struct trial *trial, struct workload *workload);
/* What the scratch repository and the lab cannot stand in for. */
void trial_add_doubts(struct trial *trial);
/* Records why there is no whole report, and returns the trial's outcome. */
int explain_silence(const struct launch *launch, const struct probe_report *report,
                    const char *who);
