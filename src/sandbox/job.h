/* A command inside the sandbox, as its parent sees it. The parent leads the session, so that the
 * command's process group can be stopped and continued like a shell's job. */
#pragma once

#include "plan/plan.h"

struct job {
    const struct plan *plan;
    const char *run_id;
    int channel;
    bool for_debugging;
    pid_t pid;
    int terminal;
    bool out_of_time; /* everything has been sent TERM */
};

/* Handles one message from the job's channel. Returns false once that is closed. */
bool job_serve(struct job *job);

/* Reaps every child that has ended, and reports stops. Returns true, with the wait status, once
 * the command has ended. */
bool job_reap(struct job *job, int *status);
/* True if it could also report that no process is left but init. */
bool job_report_exit(const struct job *job, int status);
