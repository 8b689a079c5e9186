/* PID 1 of the sandbox: builds it, locks itself in, starts the commands and reaps. It shares the
 * commands' Landlock domain, which is what lets a debugger from `berm exec` attach to them. When it
 * ends, the kernel kills everything inside. */
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/diag.h"
#include "base/fs.h"
#include "sandbox/boundary.h"
#include "sandbox/inside.h"
#include "sandbox/job.h"
#include "sandbox/parent.h"
#include "sandbox/protocol.h"

/* For a berm inside, where the supervisor hears of no call. */
static int terms = -1, terms_listener = -1;

static void tell(int control, enum control_type type, const char *text,
                 const struct channel_fds *fds) {
    struct control_message message = {.type = type};
    snprintf(message.text, sizeof(message.text), "%s", text);
    (void)channel_send(control, &message, sizeof(message), fds);
}

/* init is a copy of the supervisor, so /proc/1 would show the host's arguments and variables. The
 * kernel lays the arguments out in one run, from the program's name to the first variable. If
 * there is none, the program's path comes next. */
static void forget_the_host(void) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how getauxval returns it */
    char *end = environ[0] ?: (char *)getauxval(AT_EXECFN);
    for (char **variable = environ; *variable; variable++)
        explicit_bzero(*variable, strlen(*variable));
    char *start = program_invocation_name;
    if (end && end > start) {
        explicit_bzero(start, (size_t)(end - start));
        snprintf(start, (size_t)(end - start), "berm");
    }
}

static int take_identity(const struct init_start *start) {
    const struct identity *identity = &start->plan->identity;
    struct control_message mapped;
    if (channel_receive(start->control, &mapped, sizeof(mapped), NULL) < 0)
        _exit(EXIT_BERM_FAILED);
    if (identity->switched &&
        (setgroups(0, NULL) < 0 || setresgid(identity->gid, identity->gid, identity->gid) < 0 ||
         setresuid(identity->uid, identity->uid, identity->uid) < 0))
        return fail("cannot become user %u: %m", identity->uid);
    /* A change of user resets both. Had the supervisor died before, its channel shows it. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 || setsid() < 0)
        return fail("cannot detach init from the host: %m");
    return 0;
}

static int by_number(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

/* Leaves the two channels, the listener, and /dev/null on 0, 1 and 2. */
static int close_the_rest(const struct init_start *start, int listener) {
    int null = open("/dev/null", O_RDWR);
    for (int stream = 0; stream < 3; stream++)
        if (null < 0 || dup2(null, stream) < 0)
            return fail("cannot open /dev/null in the sandbox: %m");
    int kept[] = {STDERR_FILENO, start->control, start->job, listener < 0 ? start->job : listener,
                  INT_MAX};
    qsort(kept, COUNT(kept), sizeof(*kept), by_number);
    for (size_t i = 1; i < COUNT(kept); i++)
        if (kept[i] - kept[i - 1] > 1 && close_range(kept[i - 1] + 1, kept[i] - 1, 0) < 0)
            return fail("cannot close inherited descriptors: %m\nberm needs Linux 5.15 or later");
    return 0;
}

static int build(struct init_start *start) {
    const struct plan *plan = start->plan;
    strings notices = {0};
    int landlock = -1;
    struct host_marks host = boundary_mark_host(plan);
    if (take_identity(start) < 0 ||
        (!plan->identity.switched && sources_open(plan, start->run, &start->opened) < 0) ||
        landlock_begin(plan->landlock, &landlock) < 0 ||
        mounts_build(plan, &start->opened, landlock, &notices) < 0 ||
        join_network(start->control) < 0)
        return -1;
    AUTO_CLOSE int listener = -1;
    if (lockdown(plan, landlock, &listener) < 0 || boundary_check(plan, &host) < 0 ||
        close_the_rest(start, listener) < 0)
        return -1;
    if (listener < 0 && (plan->reported || !policy_is_on(plan->policy, KEY_NOTIFY)) &&
        (terms = parent_seal_terms(plan, start->run->id)) >= 0)
        terms_listener = parent_listen();
    forget_the_host();
    VEC_EACH (text, &notices)
        tell(start->control, CONTROL_NOTICE, *text, NULL);
    tell(start->control, CONTROL_READY, "", &(struct channel_fds){{listener}, listener >= 0});
    return 0;
}

static int watch_children(void) {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGNAL_TIME_IS_UP);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* True once the job is over. At the time limit that is only when every process has ended, so that
 * a shell which dies of TERM at once does not take its children's grace period with it. */
static bool heed_signal(struct job *job, const struct signalfd_siginfo *info, int *status) {
    bool from_outside = info->ssi_code == SI_USER && info->ssi_pid == 0;
    if (info->ssi_signo == SIGNAL_TIME_IS_UP && from_outside && getpid() == 1) {
        job->out_of_time = true;
        kill(-1, SIGTERM);
        kill(-1, SIGCONT);
    }
    if (!job->out_of_time)
        return job_reap(job, status);
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, status, WNOHANG | __WALL)) > 0)
        continue;
    return reaped < 0;
}

static bool serve_control(int control, const struct job *main_job);

/* Serves one job, and the control channel if there is one. False if a channel closed first. */
static bool serve(struct job *job, int control, int *status) {
    AUTO_CLOSE int children = watch_children();
    struct pollfd watched[] = {{children, POLLIN, 0},
                               {job->channel, POLLIN, 0},
                               {control, POLLIN, 0},
                               {terms_listener, POLLIN, 0}};
    while (children >= 0 && TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), -1)) > 0) {
        struct signalfd_siginfo info;
        if (watched[3].revents)
            parent_accept(terms_listener, terms);
        if (watched[0].revents && read(children, &info, sizeof(info)) > 0 &&
            heed_signal(job, &info, status))
            return true;
        if ((watched[1].revents && !job_serve(job)) ||
            (watched[2].revents && !serve_control(control, job)))
            break;
    }
    return false;
}

/* A job from `berm exec` gets a parent of its own, because a session has only one terminal. */
static _Noreturn void lead_entered_job(int control, const struct job *main_job, int channel) {
    close(control);
    close(main_job->channel);
    if (main_job->terminal >= 0)
        close(main_job->terminal);
    struct job job = {main_job->plan, main_job->run_id, channel, true, .terminal = -1};
    int status = 0;
    if (setsid() >= 0 && serve(&job, -1, &status))
        (void)job_report_exit(&job, status);
    else if (job.pid > 0)
        kill(-job.pid, SIGKILL);
    _exit(0);
}

static bool serve_control(int control, const struct job *main_job) {
    struct control_message message;
    AUTO_CLOSE_FDS struct channel_fds fds = {0};
    if (channel_receive(control, &message, sizeof(message), &fds) != sizeof(message))
        return false;
    if (message.type == CONTROL_ENTER && fds.count == 1 && fork() == 0)
        lead_entered_job(control, main_job, fds.at[0]);
    if (message.type != CONTROL_SOCKET)
        return true;
    AUTO_CLOSE int made = socket(message.family, message.kind | SOCK_CLOEXEC, message.protocol);
    message.error = made < 0 ? errno : 0;
    return channel_send(control, &message, sizeof(message),
                        &(struct channel_fds){{made}, made >= 0}) == 0;
}

_Noreturn void init_main(struct init_start *start) {
    if (build(start) < 0) {
        tell(start->control, CONTROL_FAILED, diag_message(), NULL);
        _exit(EXIT_BERM_FAILED);
    }
    struct job job = {start->plan, start->run->id, start->job, .terminal = -1};
    int status = 0;
    /* Whoever leaves the mount namespace last takes it down. That is to be init, so that the
     * supervisor can tidy up meanwhile: so it waits to be killed, or to be asked for more. */
    if (serve(&job, start->control, &status) && job_report_exit(&job, status))
        (void)poll(&(struct pollfd){start->control, POLLIN, 0}, 1, -1);
    _exit(0);
}
