/* Which process is whose. The log uses the numbers that the sandbox's own `ps` shows. A process
 * that was forked and started no program counts as part of its nearest ancestor that did, so every
 * `ppid` in the log is the `pid` of an earlier exec, or 1. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct process {
    pid_t host; /* as the supervisor numbers it */
    pid_t host_parent;
    pid_t pid; /* inside; 0 if the process is gone */
};

struct ancestor {
    pid_t pid;    /* 1 if there is none: the process is the command, or an orphan */
    bool entered; /* it comes from `berm exec` */
};

void lineage_begin(pid_t init);
void lineage_end(void);

struct process process_of_thread(pid_t thread);
/* True if the process has started a program. */
bool lineage_knows(const struct process *process);
/* The parent that the process had at its first exec, or else has now. */
struct ancestor lineage_parent(const struct process *process);
bool lineage_is_entered(pid_t pid);
void lineage_add(const struct process *process, struct ancestor parent);
