#include "supervisor/phase.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "supervisor/supervisor.h"

enum {
    KEPT_MAX = 4 << 20
};

static _Noreturn void be_phase(const struct phase_job *job) {
    struct plan plan;
    struct outcome outcome;
    const char *argv[] = {"sh", "-c", job->command, NULL};
    int result = plan_make(job->places, job->policy, PLAN_TO_RUN, &plan);
    plan.in_loop = true;
    VEC_EACH (file, &job->files) {
        VEC_PUSH(&plan.environment, str_fmt("%s=%s", file->variable, file->path));
        view_add(&plan.view, (struct view_entry){.kind = ENTRY_FILE,
                                                 .origin = FROM_SANDBOX,
                                                 .path = file->path,
                                                 .content = buf_str(file->content),
                                                 .size = file->content->size,
                                                 .mode = 0444});
    }
    if (result == 0 && supervise(&plan, (char *const *)argv, &outcome) == 0)
        exit_as(&outcome);
    say("%s", diag_message());
    _exit(EXIT_BERM_FAILED);
}

/* False at the end of the stream. */
static bool pass_along(int from, int to, struct buf *kept) {
    char block[16 << 10];
    ssize_t size = TEMP_FAILURE_RETRY(read(from, block, sizeof(block)));
    if (size <= 0)
        return false;
    (void)write_all(to, block, (size_t)size);
    buf_add(kept, block, (size_t)size);
    if (kept->size > (size_t)2 * KEPT_MAX)
        buf_drop_front(kept, kept->size - KEPT_MAX);
    return true;
}

static int attend_phase(const struct phase_job *job, pid_t child, struct pollfd *watched,
                        int *stopped_by) {
    int status = 0;
    for (bool ended = false; !ended || watched[0].fd >= 0 || watched[1].fd >= 0;) {
        if (TEMP_FAILURE_RETRY(poll(watched, 3, -1)) < 0)
            return fail("cannot wait for the phase: %m");
        for (int i = 0; i < 2; i++)
            if (watched[i].revents && !pass_along(watched[i].fd, STDOUT_FILENO + i, job->kept[i]))
                close_fd(&watched[i].fd);
        struct signalfd_siginfo info;
        if (!watched[2].revents || read(watched[2].fd, &info, sizeof(info)) != sizeof(info))
            continue;
        if (info.ssi_signo == SIGCHLD) {
            ended = ended || waitpid(child, &status, WNOHANG) == child;
            continue;
        }
        *stopped_by = (int)info.ssi_signo;
        if (info.ssi_code != SI_KERNEL && !ended) /* a terminal has told the child itself */
            kill(child, *stopped_by);
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int phase_run(const struct phase_job *job, int *stopped_by) {
    sigset_t heard;
    sigset_t before;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    ARRAY_EACH (number, endings) {
        struct sigaction action;
        if (sigaction(*number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&heard, *number);
    }
    sigprocmask(SIG_BLOCK, &heard, &before);
    int pipes[2][2] = {{-1, -1}, {-1, -1}};
    AUTO_CLOSE int signals = signalfd(-1, &heard, SFD_CLOEXEC);
    bool ready = signals >= 0;
    for (int i = 0; i < 2; i++)
        ready = ready && (!job->kept[i] || pipe2(pipes[i], O_CLOEXEC) == 0);
    pid_t parent = getpid();
    pid_t child = ready ? fork() : -1;
    if (child < 0)
        return fail("cannot start the phase: %m");
    for (int i = 0; i < 2; i++) {
        if (child == 0 && job->kept[i] && dup2(pipes[i][1], STDOUT_FILENO + i) < 0)
            _exit(EXIT_BERM_FAILED);
        close_fd(&pipes[i][1]);
    }
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
            _exit(EXIT_BERM_FAILED);
        sigprocmask(SIG_SETMASK, &before, NULL);
        be_phase(job);
    }
    struct pollfd watched[] = {
        {pipes[0][0], POLLIN, 0}, {pipes[1][0], POLLIN, 0}, {signals, POLLIN, 0}};
    int code = attend_phase(job, child, watched, stopped_by);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return code;
}
