/* The tries. Each returns a negative value after fail(), whose first line is what went wrong and
 * whose other lines, if any, replace the table's fix. */
#pragma once

#include <errno.h>
#include <sched.h>
#include <sys/types.h>

#include "base/diag.h"
#include "plan/plan.h"

/* Where, and as whom, berm would run. */
struct patient {
    const char *scratch; /* a folder in berm's state, removed afterwards */
    int scratch_lock;
    const char *named; /* by --workspace, or NULL */
    const char *workspace;
    bool borrowed; /* the folder in question can be no workspace, so this is an empty one */
    bool live;
    struct identity identity;
    const char *problem; /* with the state folder, or NULL */
};

typedef int try_function(const struct patient *patient);

/* A try that held says what it saw. */
#define held(...) (diag_record(__VA_ARGS__), 0)
enum {
    TRY_UNUSED = 1
};

/* apart.c */

enum {
    SANDBOX_NAMESPACES =
        CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP
};

/* Runs `try` in a child with these new namespaces, and makes its result and message the caller's.
 */
int try_apart(unsigned long namespaces, try_function *try, const struct patient *patient);

/* A child that only waits, as something to look at. Calls fail(). */
#define AUTO_DISMISS __attribute__((cleanup(bystander_dismiss)))
pid_t bystander_start(unsigned long namespaces);
void bystander_dismiss(const pid_t *pid);

/* patient.c */

void patient_admit(const char *workspace, bool live, struct patient *patient);
void patient_release(struct patient *patient);
try_function try_state, try_run;

/* files.c */
try_function try_namespaces, try_mount_calls, try_new_root, try_proc, try_terminals, try_overlay,
    try_root_mounts, try_openat2, try_inotify, try_dnotify;

/* walls.c */
try_function try_seccomp, try_listener, try_landlock, try_landlock_sockets;

/* processes.c */
try_function try_close_range, try_pidfd, try_inspection, try_kcmp, try_memory_cgroup,
    try_cpu_cgroup;

/* network.c */
try_function try_network, try_routing_rules, try_ipv6, try_tcp_repair, try_socket_list;
