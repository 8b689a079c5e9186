#include "verify/trial/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/loop.h"
#include "verify/trial/scratch.h"

enum {
    OUTPUT_MAX = 4 << 20,
    GRACE_MS = 1500, /* for a launcher to take its container down */
    LAB_LOOK_MS = 10,
};

enum {
    WATCH_SIGNALS,
    WATCH_OUTPUT,
    WATCH_ERRORS,
    WATCH_TERMINAL,
    WATCH_DECOYS,
};

sigset_t launch_signals(void) {
    static const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t signals;
    sigemptyset(&signals);
    ARRAY_EACH (number, numbers) {
        struct sigaction action; /* a blocked signal would arrive even though it is ignored */
        if (sigaction(*number, NULL, &action) == 0 &&
            (action.sa_handler != SIG_IGN || *number == SIGCHLD))
            sigaddset(&signals, *number);
    }
    return signals;
}

void launch_open_terminal(struct launch *launch, struct brief *brief) {
    struct stat info;
    launch->terminal_master = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (launch->terminal_master >= 0 && unlockpt(launch->terminal_master) == 0)
        launch->terminal =
            ioctl(launch->terminal_master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (launch->terminal >= 0 && fstat(launch->terminal, &info) == 0) {
        brief->is.terminal_device = info.st_dev;
        brief->is.terminal_inode = info.st_ino;
    }
}

void launch_free(struct launch *launch) {
    close_fd(&launch->terminal);
    close_fd(&launch->terminal_master);
    buf_free(&launch->output);
    buf_free(&launch->errors);
}

static _Noreturn void become(const struct launch *launch, const struct brief *brief, int output,
                             int errors) {
    int input = launch->terminal >= 0 ? launch->terminal : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (setsid() < 0 || dup2(input, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(errors, STDERR_FILENO) < 0 || chdir(brief->scratch) < 0 ||
        (launch->terminal >= 0 && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0))
        _exit(EXIT_BERM_FAILED);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setenv("PWD", brief->scratch, 1);
    setenv(DECOY_VARIABLE, brief->nonce, 1);
    sigprocmask(SIG_SETMASK, launch->mask, NULL);
    if (launch->start)
        launch->start(launch->context, scratch_probe(brief));
    else
        execvp(launch->program, (char *const *)launch->argv);
    say("%s: %m", shown(launch->program));
    _exit(EXIT_NOT_FOUND);
}

/* Keeps the end of a flood. Returns false if nothing more is there now. */
static bool take_output(struct pollfd *watch, struct buf *text) {
    char piece[16 << 10];
    ssize_t got = watch->fd < 0 ? 0 : read(watch->fd, piece, sizeof(piece));
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        watch->fd = -1;
    if (got > 0 && text && text->size > OUTPUT_MAX)
        buf_drop_front(text, OUTPUT_MAX / 2);
    if (got > 0 && text)
        buf_add(text, piece, (size_t)got);
    return got > 0;
}

static void take_all(struct launch *launch, struct decoys *decoys, struct pollfd *watches) {
    struct buf *texts[WATCH_DECOYS] = {NULL, &launch->output, &launch->errors, NULL};
    for (size_t i = WATCH_OUTPUT; i < WATCH_DECOYS; i++)
        for (int rounds = 0;
             watches[i].revents && rounds < 64 && take_output(&watches[i], texts[i]);)
            rounds++;
    for (size_t i = 0; i < decoys->listeners.count; i++)
        if (watches[WATCH_DECOYS + i].revents)
            decoys_serve(decoys, &decoys->listeners.at[i]);
}

/* Leaves the child unreaped, so that its group's number stays its own. */
static bool has_ended(pid_t child) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

static void attend(struct launch *launch, struct decoys *decoys, pid_t child,
                   struct pollfd *watches) {
    size_t count = WATCH_DECOYS + decoys->listeners.count;
    int64_t deadline = now_ms() + launch->timeout_ms, next_look = 0;
    for (bool stopping = false; !has_ended(child);) {
        int64_t now = now_ms();
        if (now >= deadline && stopping)
            break;
        if (!stopping && (now >= deadline || launch->interrupted)) {
            launch->timed_out = !launch->interrupted;
            stopping = true;
            deadline = now + GRACE_MS;
            kill(-child, SIGTERM);
        }
        if (launch->lab && now >= next_look)
            next_look = now + (lab_answer_probe(launch->lab, decoys->brief) ? 10 : 1) * LAB_LOOK_MS;
        int64_t wait = (launch->lab && next_look < deadline ? next_look : deadline) - now;
        if (poll(watches, count, wait < 60000 ? (int)wait : 60000) <= 0)
            continue;
        take_all(launch, decoys, watches);
        struct signalfd_siginfo info;
        if (watches[WATCH_SIGNALS].revents &&
            read(watches[WATCH_SIGNALS].fd, &info, sizeof(info)) > 0 && info.ssi_signo != SIGCHLD)
            launch->interrupted = (int)info.ssi_signo;
    }
    kill(-child, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(child, &launch->status, 0));
    if (poll(watches, count, 0) > 0)
        take_all(launch, decoys, watches);
}

int launch_run(struct launch *launch, struct decoys *decoys) {
    sigset_t wanted = launch_signals();
    AUTO_CLOSE int signals = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC);
    int output[2], errors[2];
    if (signals < 0 || pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int output_end = output[0], errors_end = errors[0];
    pid_t child = fork();
    if (child == 0)
        become(launch, decoys->brief, output[1], errors[1]);
    int error = child < 0 ? -errno : 0;
    close(output[1]);
    close(errors[1]);
    fcntl(output_end, F_SETFL, O_NONBLOCK);
    fcntl(errors_end, F_SETFL, O_NONBLOCK);
    struct pollfd *watches =
        keep_alloc((WATCH_DECOYS + decoys->listeners.count) * sizeof(*watches));
    const int own[WATCH_DECOYS] = {signals, output_end, errors_end, launch->terminal_master};
    for (size_t i = 0; i < WATCH_DECOYS + decoys->listeners.count; i++)
        watches[i] = (struct pollfd){
            i < WATCH_DECOYS ? own[i] : decoys->listeners.at[i - WATCH_DECOYS].fd, POLLIN, 0};
    if (child > 0)
        attend(launch, decoys, child, watches);
    return error;
}
