#include "audit/programs/programs.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "audit/baseline/judge.h"
#include "audit/events.h"
#include "audit/log/fields.h"
#include "audit/log/fold.h"
#include "audit/programs/endings.h"
#include "audit/programs/exec_call.h"
#include "base/fs.h"

#define UNREADABLE "(unreadable)"

enum {
    EXPECTED_MAX = 16,
    SHORT_TURN_NS = 100 * 1000
};

struct expected {
    const char *path;
    const char *const *argv;
    bool entered;
    pid_t host; /* once its process has shown up */
};

static struct programs {
    bool active, told_unreadable;
    struct programs_setup setup;
    int root;
    struct exec_call exec;
    struct expected expected[EXPECTED_MAX]; /* a ring */
    size_t announced, claimed;
    struct program_counts counts;
} programs;

/* A signal can fail an exec until the supervisor has picked the call up. From Linux 6.12, a task
 * that asks for short turns gets the CPU sooner when it wakes, and no more of it. */
static void ask_for_short_turns(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn, deadline, period;
    } schedule = {0};
    if (syscall(SYS_sched_getattr, 0, &schedule, sizeof(schedule), 0) < 0 ||
        schedule.policy != SCHED_OTHER)
        return;
    schedule.turn = SHORT_TURN_NS;
    (void)syscall(SYS_sched_setattr, 0, &schedule, 0);
}

void programs_begin(const struct programs_setup *setup) {
    ask_for_short_turns();
    programs = (struct programs){.active = true, .setup = *setup, .root = -1};
    lineage_begin(setup->init);
    endings_begin(setup->loop);
}

void programs_expect(const char *path, const char *const *argv, bool entered) {
    programs.expected[programs.announced++ % EXPECTED_MAX] =
        (struct expected){path, argv, entered, 0};
    if (programs.announced - programs.claimed > EXPECTED_MAX)
        programs.claimed++;
}

static void log_credentials(pid_t pid, const char *const *argv) {
    for (const char *const *word = argv; word && *word; word++) {
        const char *what = programs.setup.hidden_credential(*word);
        if (!what)
            continue;
        AUTO_BUF struct buf fields = {0};
        field_number(&fields, "pid", (uint64_t)pid);
        field_text(&fields, "path", *word);
        field_word(&fields, "what", what);
        fold_add(FOLD_CREDENTIAL, what, &fields, (struct amounts){0});
    }
}

static void log_program(const struct process *process, struct ancestor parent, const char *path,
                        const char *const *argv, size_t missing) {
    bool known = lineage_knows(process);
    lineage_add(process, parent);
    programs.counts.started++;
    if (!fold_absorbs(FOLD_EXEC, path, (struct amounts){0})) {
        AUTO_BUF struct buf fields = {0};
        field_number(&fields, "pid", (uint64_t)process->pid);
        field_number(&fields, "ppid", (uint64_t)parent.pid);
        field_text(&fields, "path", path);
        field_words(&fields, "argv", argv, missing);
        if (known)
            field_flag(&fields, "replaces", true);
        if (parent.entered)
            field_flag(&fields, "entered", true);
        fold_add(FOLD_EXEC, path, &fields, (struct amounts){0});
        if (!known)
            endings_watch(process);
    }
    log_credentials(process->pid, argv);
    judge_fact(FACT_PROGRAM, path, process->pid);
}

static bool is_still_berm(const struct notified *call) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/exe", call->thread);
    struct stat theirs;
    struct stat ours;
    return stat(path, &theirs) == 0 && stat("/proc/self/exe", &ours) == 0 &&
           same_file(&theirs, &ours);
}

/* The announced command that this process is, if it has not shown up before. */
static struct expected *claim(const struct notified *call, const struct process *process,
                              bool closed) {
    if (programs.claimed == programs.announced || lineage_knows(process))
        return NULL;
    struct expected *next = &programs.expected[programs.claimed % EXPECTED_MAX];
    /* Only root can read a copy of berm. Before the first command there is nobody else. */
    if (!closed && programs.claimed > 0 && !is_still_berm(call))
        return NULL;
    programs.claimed++;
    next->host = process->host;
    return next;
}

static bool is_searching(pid_t thread) {
    ARRAY_EACH (expected, programs.expected)
        if (expected->host == thread)
            return true;
    return false;
}

static int read_call(const struct notified *call) {
    if (programs.root < 0)
        programs.root = exec_call_root(call);
    int error = exec_call_read(call, programs.root, &programs.exec);
    if (!programs.setup.one_root)
        close_fd(&programs.root);
    return error;
}

void programs_hear(const struct notified *call) {
    int error = programs.active ? read_call(call) : -ENOENT;
    bool closed = error == -EPERM;
    if (error == -ENOENT || (closed && is_searching(call->thread))) {
        programs.counts.missed += !closed;
        notified_go_on(call);
        return;
    }
    struct process process = process_of_thread(call->thread);
    struct ancestor parent = lineage_parent(&process);
    const struct expected *expected = parent.pid == 1 ? claim(call, &process, closed) : NULL;
    parent.entered = parent.entered || (expected && expected->entered);
    /* The rest is done while the kernel loads the program. */
    if (!notified_go_on(call)) {
        programs.claimed -= expected != NULL;
        if (expected)
            programs.expected[programs.claimed % EXPECTED_MAX].host = 0;
    } else if (error == 0) {
        log_program(&process, parent, programs.exec.path.data, programs.exec.argv,
                    programs.exec.missing);
    } else {
        if (!expected && error != -EFAULT && !programs.told_unreadable) {
            programs.told_unreadable = true;
            audit_gap("exec", "the log is reduced: the kernel does not let berm read which "
                              "program a process starts");
        }
        log_program(&process, parent, expected ? expected->path : UNREADABLE,
                    expected ? expected->argv : NULL, 0);
    }
}

struct program_counts programs_end(void) {
    if (programs.active) {
        endings_end();
        close_fd(&programs.root);
        exec_call_free(&programs.exec);
    }
    programs.active = false;
    return programs.counts;
}
