#include "inner/tend.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/children.h"
#include "base/diag.h"
#include "base/fs.h"
#include "base/loop.h"
#include "inner/confine.h"
#include "limits/census.h"

enum {
    KILLING_MS = 20, /* between two looks for processes that are left */
};

static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                SIGUSR2, SIGALRM, SIGABRT, SIGPWR,  SIGWINCH};

struct failure {
    int error;
    bool is_execs;
};

struct family {
    pid_t command; /* 0 once it has ended */
    int status;
    sigset_t watched;
    strings older; /* children that berm took over from the program that became it */
};

bool tend_sees_processes(void) {
    char self[16] = "";
    return readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

static bool is_the_commands(const struct family *family, const struct census *census,
                            const struct process *process, pid_t berm) {
    for (size_t steps = 0; process && steps < census->count; steps++) {
        if (process->parent == berm)
            return !strings_have(&family->older, str_fmt("%d", process->pid));
        process = census_find(census, process->parent);
    }
    return false;
}

static void take_census(struct census *census) {
    AUTO_CLOSE int proc = tend_sees_processes() ? open("/proc", O_PATH | O_CLOEXEC) : -1;
    census_take(proc, 0, census);
}

static bool has_children(void) {
    siginfo_t any;
    return waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* berm is a subreaper, so whatever the command starts stays below it. Returns how many there are.
 */
static size_t signal_all(const struct family *family, int number) {
    AUTO_CENSUS struct census census = {0};
    size_t count = 0;
    if (has_children())
        take_census(&census);
    const void *mark = keep_mark();
    for (size_t i = 0; i < census.count; i++)
        if (is_the_commands(family, &census, &census.at[i], getpid()))
            count += kill(census.at[i].pid, number) == 0;
    keep_release(mark);
    if (count == 0 && family->command > 0)
        count += kill(family->command, number) == 0;
    return count;
}

static void note_older_children(struct family *family) {
    AUTO_CENSUS struct census census = {0};
    if (has_children())
        take_census(&census);
    for (size_t i = 0; i < census.count; i++)
        if (census.at[i].parent == getpid())
            VEC_PUSH(&family->older, str_fmt("%d", census.at[i].pid));
}

/* Waits for one signal, until `until` at most (0: for ever), and reaps. */
static void take_turn(struct family *family, int64_t until) {
    int64_t now = now_ms();
    int64_t left = until > now ? until - now : 0;
    struct timespec pause = {left / 1000, left % 1000 * 1000000};
    siginfo_t info;
    int number = sigtimedwait(&family->watched, &info, until ? &pause : NULL);
    /* What a terminal sends, the command has had too: it is in the same process group. */
    bool from_terminal =
        (number == SIGINT || number == SIGQUIT || number == SIGWINCH) && info.si_code == SI_KERNEL;
    if (number > 0 && number != SIGCHLD && !from_terminal && family->command > 0)
        kill(family->command, number);
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
        if (pid == family->command) {
            family->command = 0;
            family->status = status;
        }
}

/* Returns true if the time ran out. */
static bool see_out(struct family *family, uint64_t timeout_ms) {
    int64_t deadline = timeout_ms ? now_ms() + (int64_t)timeout_ms : 0;
    while (family->command > 0 && (!deadline || now_ms() < deadline))
        take_turn(family, deadline);
    bool out_of_time = family->command > 0;
    if (out_of_time) {
        signal_all(family, SIGTERM);
        signal_all(family, SIGCONT);
        for (deadline = now_ms() + GRACE_MS; now_ms() < deadline && signal_all(family, 0) > 0;)
            take_turn(family, now_ms() + KILLING_MS);
    }
    while (signal_all(family, SIGKILL) > 0)
        take_turn(family, now_ms() + KILLING_MS);
    return out_of_time;
}

static struct failure become_command(const struct comparison *comparison, char *const *argv,
                                     pid_t berm) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != berm)
        return (struct failure){ESRCH, false};
    int error = confine_command(comparison->offline);
    if (error < 0)
        return (struct failure){-error, false};
    environ = (char **)comparison->environment.at; /* execvp reads PATH from there */
    execvp(argv[0], argv);
    return (struct failure){errno, true};
}

int tend(const struct comparison *comparison, char *const *argv, struct tended *tended) {
    struct family family = {0};
    sigset_t before;
    sigemptyset(&family.watched);
    sigaddset(&family.watched, SIGCHLD);
    ARRAY_EACH (number, passed_on)
        sigaddset(&family.watched, *number);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&family.watched, number);
    sigprocmask(SIG_BLOCK, &family.watched, &before);
    note_older_children(&family);

    int ends[2];
    pid_t berm = getpid();
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail("cannot start the command: %m");
    AUTO_CLOSE int heard = ends[0];
    AUTO_CLOSE int told = ends[1];
    if ((family.command = fork()) < 0)
        return fail("cannot start the command: %m");
    struct failure failure = {0};
    if (family.command == 0) {
        children_restore();
        sigprocmask(SIG_SETMASK, &before, NULL);
        failure = become_command(comparison, argv, berm);
        (void)write_all(told, &failure, sizeof(failure));
        _exit(EXIT_BERM_FAILED);
    }
    close_fd(&told);
    (void)!TEMP_FAILURE_RETRY(read(heard, &failure, sizeof(failure)));
    bool out_of_time = see_out(&family, comparison->timeout_ms);
    if (failure.error && !failure.is_execs)
        return fail_errno(-failure.error, "cannot restrict the command (%m), so it was not run\n"
                                          "run it without the inner berm");
    *tended = (struct tended){family.status, failure.error, out_of_time};
    return 0;
}
