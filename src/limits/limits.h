/* A run's limits, as plain data. Each holds for the whole process tree. */
#pragma once

#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "audit/wording.h"
#include "limits/cgroup.h"

enum limit_kind {
    LIMIT_NONE,
    LIMIT_MEMORY, /* bytes */
    LIMIT_TIME,   /* milliseconds */
    LIMIT_DISK,   /* bytes */
    LIMIT_PIDS,   /* processes and threads */
    LIMIT_CPUS,   /* thousandths of a core */
    LIMIT_KINDS,
};

struct limit {
    uint64_t max;       /* 0 for none */
    const char *origin; /* "--memory" or "berm.yaml:3: memory"; NULL for a default. Safe to print */
};

struct limits {
    struct limit of[LIMIT_KINDS];
    bool memory_auto; /* its `max` is worked out when the run starts */
    /* Where the kernel can enforce these two; `path` is NULL where it cannot, or need not. */
    struct cgroup_home memory_home, cpu_home;
    struct cgroup_home fence_home; /* for a cgroup that only keeps the host's processes apart */
    bool watcher_joins; /* the sandbox's user namespace, where its threads count as processes */
    bool pinned;        /* the command is kept to `cores` instead */
    cpu_set_t cores;
};

enum {
    ONE_CPU = 1000,
    GRACE_MS = 5000, /* between TERM and KILL */
    /* Has init send TERM to everything, and then wait for all of it, not only for the command. */
    SIGNAL_TIME_IS_UP = SIGXCPU,
    WATCHER_THREADS = 3,
    AUTO_FACTOR = 3,
    AUTO_LEAST = 64 << 20,
};

/* In a command's process, before exec: the limit on processes, which init must be free of. Sets
 * errno. */
int limits_bind_command(const struct limits *limits);

struct amount_text cores_text(uint64_t thousandths);

/* Begins the last line of a message about a limit. The log leaves that line out. */
#define ADVICE "\nto allow more: "
void add_way_to_raise(struct buf *out, const struct limits *limits, enum limit_kind kind);

static inline uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t most(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* How far `a` is above `b`, or 0. */
static inline uint64_t excess(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}
