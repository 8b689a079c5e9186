/* Makes rename(2) of an older folder work on an overlay, where the kernel would answer EXDEV: the
 * call waits while the folder is rebuilt. The kernel then judges the call as it does any other. */
#pragma once

#include "base/loop.h"
#include "base/notified.h"
#include "supervisor/calls/rebuilder.h"

struct waiting_rename {
    struct notified call;
    unsigned rebuilds;
    struct waiting_rename *next;
};

/* Set the first four, and zero the rest. */
struct renames {
    const struct plan *plan;
    const struct live_run *run;
    const struct sandbox *sandbox;
    struct loop *loop;

    bool began;
    int root;                     /* the sandbox's */
    struct waiting_rename *first; /* the one being served; they take turns */
    struct rebuild_job job;
    char path[PATH_MAX], other[PATH_MAX];
    const char *layer;
    pid_t helper;
    int first_error; /* of a helper whose work another puts back */
    struct watch results;
    bool told_failure, told_cwd;
};

void renames_hear(struct renames *renames, const struct notified *call);
/* Once the sandbox is gone. Whoever opens a layer next recovers a rebuild that this cuts short. */
void renames_end(struct renames *renames);
