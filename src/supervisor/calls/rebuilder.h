/* The process that rebuilds one folder. It has the command's user and mounts, and may touch only
 * the folder's parent. It stays outside the PID namespace, where the command cannot signal it. */
#pragma once

#include "changes/rebuild.h"
#include "sandbox/sandbox.h"

struct rebuild_job {
    const struct plan *plan;
    const struct sandbox *sandbox;
    const char *path;  /* inside, and free of links */
    const char *other; /* the call's other name, likewise */
    struct spare_name spare;
    int lock;
    bool only_put_back;
};

struct rebuild_result {
    int error;     /* negative if the folder still cannot be renamed */
    bool put_back; /* nothing is left under the spare name */
};

/* Returns its process ID, or a negative errno. It writes its result to `*results` as it ends. */
pid_t rebuilder_start(const struct rebuild_job *job, int *results);
