/* Control groups, v1 and v2. berm makes them only below its own, so that whatever limits berm goes
 * on limiting the command. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"

#define CGROUP_ADVICE "systemd-run --user --scope -p Delegate=yes berm run ..."

/* berm's own cgroup in the hierarchy that has some controller. */
struct cgroup_home {
    const char *path;
    int version;
    bool step_aside; /* v2 gives controllers only to the children of a cgroup with no processes */
};

/* From the text of /proc/self/cgroup and /proc/self/mountinfo. `path` is NULL if there is none. */
struct cgroup_home cgroup_locate(const char *controller, const char *membership,
                                 const char *mounts);
/* The same for this process, and only if it can make a cgroup with that controller there. */
struct cgroup_home cgroup_find(const char *controller);

/* This process's v2 cgroup, if that belongs to `owner`. */
struct cgroup_home cgroup_owned_by(uid_t owner);

/* One run's cgroup in one hierarchy. */
struct cgroup {
    struct cgroup_home home; /* `path` is NULL until it is made */
    char name[32];
    int parent;
    int dir; /* locked while it is in use */
};

/* A run's cgroups; under v2 one serves both controllers. Zero is none. */
struct cgroups {
    struct cgroup at[3];
    size_t count;
    const struct cgroup *memory, *cpu;
};

/* These return a negative errno. Both first remove what killed runs left in `home`. */
int cgroups_add_memory(struct cgroups *groups, const struct cgroup_home *home, const char *run_id);
int cgroups_add_cpu(struct cgroups *groups, const struct cgroup_home *home, const char *run_id,
                    uint64_t thousandths);
/* One without a controller, unless the run has one there already. */
int cgroups_add_fence(struct cgroups *groups, const struct cgroup_home *home, const char *run_id);
int cgroups_limit_memory(const struct cgroups *groups, uint64_t bytes);
/* Takes the kernel some milliseconds. */
int cgroups_admit(const struct cgroups *groups, pid_t pid);
/* Killed processes need CPU time to end. */
void cgroups_unthrottle(const struct cgroups *groups);
/* Once they are empty. Safe in any of berm's processes. */
void cgroups_remove(struct cgroups *groups);

/* True if the kernel has killed a process to keep to `limit`. */
bool cgroups_ran_out(const struct cgroups *groups, uint64_t limit);
/* Its private and shared memory, without the page cache. */
uint64_t cgroups_memory_in_use(const struct cgroups *groups);
/* How many times the kernel has paused the command for its CPU quota. */
uint64_t cgroups_times_throttled(const struct cgroups *groups);
