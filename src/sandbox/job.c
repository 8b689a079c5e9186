#include "sandbox/job.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/diag.h"
#include "base/fs.h"
#include "base/reader.h"
#include "sandbox/inside.h"
#include "sandbox/protocol.h"

enum {
    ARGUMENTS_MAX = 64 << 20,
    STACK_SIZE = 16 << 20, /* for a script without #!, execvp copies argv there */
};

static void report(const struct job *job, enum job_type type, int value, int fd) {
    struct job_message message = {.type = type, .value = value};
    (void)channel_send(job->channel, &message, sizeof(message),
                       &(struct channel_fds){{fd}, fd >= 0});
}

/* The pair comes from the sandbox's own /dev/pts, so that its name means something inside. */
static int open_terminal(struct job *job, const struct job_message *start) {
    AUTO_CLOSE int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (master < 0 || unlockpt(master) < 0)
        return -errno;
    job->terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (job->terminal < 0 || ioctl(job->terminal, TIOCSCTTY, 0) < 0 ||
        ioctl(job->terminal, TIOCSWINSZ, &start->size) < 0 ||
        (start->has_modes && tcsetattr(job->terminal, TCSANOW, &start->modes) < 0))
        return -errno;
    return take_fd(&master);
}

/* Landlock would not let the host's /dev/null or /dev/zero be opened again, as /dev/stdout. */
static int own_device(int fd) {
    struct stat info;
    if (fstat(fd, &info) < 0 || !S_ISCHR(info.st_mode))
        return fd;
    return open(info.st_rdev == makedev(1, 5) ? "/dev/zero" : "/dev/null",
                (fcntl(fd, F_GETFL) & O_ACCMODE) | O_CLOEXEC);
}

static int connect_streams(const struct job *job, const struct job_message *start,
                           const struct channel_fds *fds) {
    size_t next = 1;
    for (int stream = 0; stream < 3; stream++) {
        int fd = start->on_terminal[stream] ? job->terminal
                 : next < fds->count        ? own_device(fds->at[next++])
                                            : -1;
        if (dup2(fd, stream) < 0)
            return -1;
    }
    return 0;
}

static void pass_over(int number) {
    (void)number;
}

/* The command starts with the signal state that berm was given, as nohup expects. Until the exec,
 * which resets handlers, it must not stop: its parent waits for that. */
static void restore_signals(const struct job_message *start) {
    for (int number = 1; number < NSIG; number++) {
        bool stops = number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
        (void)signal(number, sigismember(&start->ignored, number) == 1 ? SIG_IGN
                             : stops                                   ? pass_over
                                                                       : SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, &start->blocked, NULL);
}

/* Each exec that execvp would try in vain is a round trip to the supervisor. */
static void exec_first_found(char **argv) {
    const char *search = strchr(argv[0], '/') ? NULL : getenv("PATH");
    strings folders =
        str_split(search && *search != ':' && !strstr(search, "::") ? search : "", ':');
    VEC_EACH (folder, &folders) {
        const char *path = str_fmt("%s/%s", *folder, argv[0]);
        if (access(path, X_OK) == 0) {
            execv(path, argv);
            return;
        }
    }
}

static int become_command(const struct job *job, const struct job_message *start,
                          const struct channel_fds *fds) {
    AUTO_BUF struct buf packed = {0};
    if (setpgid(0, 0) < 0 || connect_streams(job, start, fds) < 0 ||
        (start->foreground && tcsetpgrp(job->terminal, getpid()) < 0) ||
        limits_bind_command(&job->plan->limits) < 0 || lockdown_command(job->for_debugging) < 0 ||
        chdir(job->plan->cwd) < 0 || read_all(fds->at[0], ARGUMENTS_MAX, &packed) < 0)
        return JOB_FAILED;
    strings argv = {0};
    for (struct reader reader = reader_over(packed.data, packed.size);
         reader.left && !reader.failed;)
        VEC_PUSH(&argv, read_string(&reader));
    errno = EINVAL;
    if (argv.count == 0)
        return JOB_FAILED;
    strings environment = job->plan->environment;
    VEC_PUSH(&environment, str_fmt("BERM_RUN=%s", job->run_id));
    environ = (char **)environment.at; /* execvp reads PATH from there */
    restore_signals(start);
    exec_first_found((char **)argv.at);
    execvp(argv.at[0], (char **)argv.at);
    return JOB_NO_EXEC;
}

struct birth {
    const struct job *job;
    const struct job_message *start;
    const struct channel_fds *fds;
};

static int be_born(void *context) {
    const struct birth *birth = context;
    enum job_type failure = become_command(birth->job, birth->start, birth->fds);
    report(birth->job, failure, errno, -1);
    _exit(EXIT_BERM_FAILED);
}

/* The child borrows this process's memory until its exec, which saves copying it. Not with a
 * published port: for an early client the supervisor waits for init, and the exec waits for it. */
static pid_t spawn(struct birth birth) {
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return -1;
    int borrow = policy_setting(birth.job->plan->policy, KEY_PUBLISH) ? 0 : CLONE_VM | CLONE_VFORK;
    return clone(be_born, stack + STACK_SIZE, borrow | SIGCHLD, &birth);
}

static void start_command(struct job *job, const struct job_message *start,
                          const struct channel_fds *fds) {
    bool wants_terminal = start->on_terminal[0] || start->on_terminal[1] || start->on_terminal[2];
    AUTO_CLOSE int master = wants_terminal ? open_terminal(job, start) : -1;
    if (wants_terminal && master < 0) {
        report(job, JOB_FAILED, -master, -1);
        return;
    }
    report(job, JOB_STARTED, 0, master);
    job->pid = spawn((struct birth){job, start, fds});
    if (job->pid < 0)
        report(job, JOB_FAILED, errno, -1);
}

static void send_signal(const struct job *job, int number, bool to_group) {
    pid_t group = job->terminal >= 0 ? tcgetpgrp(job->terminal) : -1;
    if (group <= 0 || group == getpgrp())
        group = job->pid;
    if (!to_group || kill(-group, number) < 0 || (group != job->pid && number == SIGHUP))
        kill(job->pid, number);
}

/* A shell inside may have lent the terminal to a job of its own, which must keep it. */
static void hand_over_terminal(const struct job *job, pid_t group, bool foreground) {
    pid_t holder = tcgetpgrp(job->terminal);
    if (holder == group || holder == getpgrp())
        (void)tcsetpgrp(job->terminal, foreground ? group : getpgrp());
}

static void resume(const struct job *job, bool foreground) {
    pid_t group = getpgid(job->pid);
    if (group <= 1)
        return;
    if (job->terminal >= 0)
        hand_over_terminal(job, group, foreground);
    kill(-group, SIGCONT);
}

bool job_serve(struct job *job) {
    struct job_message message;
    AUTO_CLOSE_FDS struct channel_fds fds = {0};
    if (channel_receive(job->channel, &message, sizeof(message), &fds) != sizeof(message))
        return false;
    if (message.type == JOB_START && job->pid == 0 && fds.count > 0)
        start_command(job, &message, &fds);
    else if (message.type == JOB_SIGNAL && job->pid > 0)
        send_signal(job, message.value, message.group);
    else if (message.type == JOB_RESUME && job->pid > 0)
        resume(job, message.foreground);
    return true;
}

bool job_reap(struct job *job, int *status) {
    for (pid_t pid; (pid = waitpid(-1, status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        if (pid != job->pid)
            continue;
        if (!WIFSTOPPED(*status))
            return true;
        report(job, JOB_STOPPED, WSTOPSIG(*status), -1);
    }
    return false;
}

bool job_report_exit(const struct job *job, int status) {
    struct job_message message = {.type = JOB_EXITED, .value = status};
    /* Every process inside descends from init, and an orphan becomes its child. */
    message.deserted = getpid() == 1 && waitpid(-1, NULL, WNOHANG | __WALL) < 0 &&
                       errno == ECHILD && getrusage(RUSAGE_CHILDREN, &message.used) == 0;
    return channel_send(job->channel, &message, sizeof(message), NULL) == 0 && message.deserted;
}
