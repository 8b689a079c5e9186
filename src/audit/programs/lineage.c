#include "audit/programs/lineage.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "audit/events.h"
#include "base/fs.h"

enum {
    STATUS_MAX = 1 << 20, /* it lists every group */
    FORKS_MAX = 64,       /* between two programs */
    PID_MOST = 1 << 22,
};

/* From Linux 6.13, these two answer in a fifth of the time that /proc/PID/status takes. */
struct pidfd_facts {
    uint64_t mask, cgroup;
    uint32_t thread, process, parent, ids[9];
};
#define PIDFD_FACTS _IOWR(0xff, 11, struct pidfd_facts)
#define PROCESS_IN_NAMESPACE _IOR(0xb7, 9, int)
#define PIDFD_OF_THREAD O_EXCL

struct program {
    pid_t host; /* tells the process from a later one with the same number inside */
    struct ancestor parent;
};

static struct lineage {
    pid_t init;
    size_t depth;             /* of the sandbox's number among a process's numbers, from 1 */
    int namespace;            /* -1 without the fast way; 0 until tried */
    struct program *programs; /* by the number inside */
    size_t room;
} lineage;

void lineage_end(void) {
    if (lineage.namespace > 0)
        close(lineage.namespace);
    free(lineage.programs);
    lineage = (struct lineage){0};
}

static void read_status(pid_t thread, struct buf *status) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/status", thread);
    (void)read_file(path, STATUS_MAX, status);
}

/* The kernel escapes line ends in the one field that a process chooses. */
static pid_t status_number(const struct buf *status, const char *label, size_t place) {
    char *at = strstr(buf_str(status), label);
    long number = 0;
    for (at = at ? at + strlen(label) : NULL; at && place > 0; place--)
        number = *at == '\t' ? strtol(at, &at, 10) : 0;
    return (pid_t)number;
}

void lineage_begin(pid_t init) {
    AUTO_BUF struct buf status = {0};
    lineage.init = init;
    read_status(init, &status);
    while (status_number(&status, "\nNStgid:", lineage.depth + 1) > 0)
        lineage.depth++;
}

static struct process from_status(pid_t thread) {
    AUTO_BUF struct buf status = {0};
    read_status(thread, &status);
    return (struct process){status_number(&status, "\nTgid:", 1),
                            status_number(&status, "\nPPid:", 1),
                            status_number(&status, "\nNStgid:", lineage.depth)};
}

/* init's own links in /proc are closed to the supervisor, so this takes another process's. */
static void find_namespace(pid_t thread) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/ns/pid", thread);
    lineage.namespace = open(path, O_RDONLY | O_CLOEXEC);
    if (lineage.namespace < 0)
        lineage.namespace = 0;
    else if (ioctl(lineage.namespace, PROCESS_IN_NAMESPACE, lineage.init) != 1)
        close_fd(&lineage.namespace);
}

struct process process_of_thread(pid_t thread) {
    if (lineage.namespace == 0)
        find_namespace(thread);
    if (lineage.namespace <= 0)
        return from_status(thread);
    AUTO_CLOSE int handle = (int)syscall(SYS_pidfd_open, thread, PIDFD_OF_THREAD);
    struct pidfd_facts facts = {0};
    if (handle < 0 || ioctl(handle, PIDFD_FACTS, &facts) < 0)
        return from_status(thread);
    int pid = ioctl(lineage.namespace, PROCESS_IN_NAMESPACE, thread);
    return (struct process){(pid_t)facts.process, (pid_t)facts.parent, pid < 0 ? 0 : pid};
}

static const struct program *program_at(pid_t pid, pid_t host) {
    return pid > 0 && (size_t)pid < lineage.room && lineage.programs[pid].host == host
               ? &lineage.programs[pid]
               : NULL;
}

bool lineage_knows(const struct process *process) {
    return program_at(process->pid, process->host) != NULL;
}

struct ancestor lineage_parent(const struct process *process) {
    const struct program *program = program_at(process->pid, process->host);
    if (program)
        return program->parent;
    pid_t host = process->host_parent;
    for (int forks = 0; host > 0 && host != lineage.init && forks < FORKS_MAX; forks++) {
        struct process parent = {host, 0, 0};
        if (lineage.namespace > 0)
            parent.pid = ioctl(lineage.namespace, PROCESS_IN_NAMESPACE, host);
        if (!lineage_knows(&parent))
            parent = process_of_thread(host);
        if ((program = program_at(parent.pid, parent.host)))
            return (struct ancestor){parent.pid, program->parent.entered};
        host = parent.host_parent;
    }
    return (struct ancestor){1, false};
}

bool lineage_is_entered(pid_t pid) {
    return pid > 0 && (size_t)pid < lineage.room && lineage.programs[pid].parent.entered;
}

void lineage_add(const struct process *process, struct ancestor parent) {
    if (process->pid <= 0 || process->pid > PID_MOST)
        return;
    if ((size_t)process->pid >= lineage.room) {
        size_t room = (size_t)process->pid + ((size_t)process->pid / 4) + 64;
        lineage.programs = xrealloc(lineage.programs, room, sizeof(*lineage.programs));
        memset(lineage.programs + lineage.room, 0,
               (room - lineage.room) * sizeof(*lineage.programs));
        lineage.room = room;
    }
    lineage.programs[process->pid] = (struct program){process->host, parent};
}

pid_t audit_pid(pid_t thread) {
    if (lineage.init == 0)
        return 0;
    struct process process = process_of_thread(thread);
    pid_t parent = lineage_knows(&process) ? 1 : lineage_parent(&process).pid;
    return parent > 1 ? parent : process.pid;
}
