#include "supervisor/attend.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/children.h"
#include "base/diag.h"
#include "base/fs.h"
#include "sandbox/protocol.h"

enum {
    RETRY_MS = 200,
    PATIENCE_MS = 1000
};

static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                SIGALRM, SIGABRT, SIGPWR,  SIGTSTP, SIGCONT, SIGWINCH};

static sigset_t watched_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    ARRAY_EACH (number, passed_on)
        sigaddset(&set, *number);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&set, number);
    return set;
}

void attend_block_signals(struct attendant *attendant) {
    sigemptyset(&attendant->ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&attendant->ignored, number);
    }
    sigset_t set = watched_signals();
    /* These would stop or kill berm for a read or a write; it wants the error instead. */
    sigaddset(&set, SIGTTIN);
    sigaddset(&set, SIGTTOU);
    sigaddset(&set, SIGPIPE);
    sigaddset(&set, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &set, &attendant->blocked);
    if (children_were_ignored())
        sigaddset(&attendant->ignored, SIGCHLD);
}

static void request(const struct attendant *attendant, struct job_message message) {
    (void)channel_send(attendant->channel.fd, &message, sizeof(message), NULL);
}

static void pass_on(const struct attendant *attendant, int number, bool to_group) {
    request(attendant,
            (struct job_message){.type = JOB_SIGNAL, .value = number, .group = to_group});
}

static void resume(struct attendant *attendant, bool wants_keyboard) {
    struct terminal *terminal = &attendant->terminal;
    terminal->eager = terminal->eager || wants_keyboard;
    if (!terminal->eager || !terminal_take(terminal))
        terminal_release(terminal);
    request(attendant, (struct job_message){.type = JOB_RESUME, .foreground = terminal->taken});
}

/* Lets a blocked signal take its usual effect on berm, and with `whole_job` on the script or the
 * pipeline around it, which the user's terminal would have signalled had it not been raw. */
static void suffer(int number, bool whole_job) {
    sigset_t set;
    sigset_t before;
    sigemptyset(&set);
    sigaddset(&set, number);
    (void)signal(number, SIG_DFL);
    kill(whole_job ? 0 : getpid(), number);
    sigprocmask(SIG_UNBLOCK, &set, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void retry_resume(struct timer *timer) {
    resume(CONTAINER_OF(timer, struct attendant, retry), false);
}

static void command_stopped(struct attendant *attendant, int number) {
    struct terminal *terminal = &attendant->terminal;
    bool wants_keyboard = terminal->present && (number == SIGTTIN || number == SIGTTOU);
    if (wants_keyboard && terminal_take(terminal)) {
        resume(attendant, true);
        /* ssh's prompt catches the signal and stops itself afterwards, which may be too late. */
        loop_after(attendant->loop, &attendant->retry, RETRY_MS);
        return;
    }
    /* Without a terminal nobody would continue berm, so a command cannot stop it unasked. */
    if (!terminal->present && !attendant->stop_expected)
        return;
    terminal->eager = terminal->eager || wants_keyboard;
    attendant->stop_expected = false;
    terminal_release(terminal);
    if (!wants_keyboard || !terminal_in_foreground(terminal))
        suffer(wants_keyboard || number == SIGSTOP ? number : SIGTSTP,
               wants_keyboard || terminal_was_typed(terminal, SIGTSTP));
    /* SIGCONT resumes it sooner, but none comes if berm's group is orphaned and did not stop. */
    loop_after(attendant->loop, &attendant->retry, RETRY_MS);
}

static void line_waiting(struct terminal *terminal) {
    resume(CONTAINER_OF(terminal, struct attendant, terminal), true);
}

/* The command has ended, and berm is waiting for a slow reader. */
static void signal_after_end(struct attendant *attendant, int number) {
    if (sigismember(&attendant->ignored, number))
        return;
    if (number == SIGTSTP) {
        terminal_release(&attendant->terminal);
        suffer(number, false);
    } else if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) {
        attendant->abandoned = true;
        attendant->outcome = (struct outcome){.status = W_EXITCODE(0, number),
                                              .stopped = attendant->outcome.stopped};
    }
}

static void signal_ready(struct watch *watch, uint32_t events) {
    (void)events;
    struct attendant *attendant = CONTAINER_OF(watch, struct attendant, signals);
    struct signalfd_siginfo info;
    if (read(watch->fd, &info, sizeof(info)) != sizeof(info))
        return;
    int number = (int)info.ssi_signo;
    if (attendant->ended) {
        signal_after_end(attendant, number);
    } else if (number == SIGCONT) {
        loop_cancel(attendant->loop, &attendant->retry);
        resume(attendant, false);
    } else if (number == SIGWINCH && attendant->terminal.present) {
        terminal_resize(&attendant->terminal);
        if (!attendant->terminal.taken)
            pass_on(attendant, number, true);
    } else {
        sigaddset(&attendant->received, number);
        attendant->stop_expected = attendant->stop_expected || number == SIGTSTP;
        /* A terminal signals a whole job, and so does a shell whose terminal has gone. */
        pass_on(attendant, number,
                info.ssi_code == SI_KERNEL || number == SIGTSTP ||
                    (number == SIGHUP && terminal_has_hung_up(&attendant->terminal)));
    }
}

static void end_with_failure(struct attendant *attendant) {
    attendant->failed = attendant->ended = true;
}

static void channel_ready(struct watch *watch, uint32_t events) {
    (void)events;
    struct attendant *attendant = CONTAINER_OF(watch, struct attendant, channel);
    struct job_message message;
    AUTO_CLOSE_FDS struct channel_fds fds = {0};
    int error = 0;
    if (channel_receive(watch->fd, &message, sizeof(message), &fds) != sizeof(message)) {
        diag_record("the sandbox ended before the command did");
        end_with_failure(attendant);
    } else if (message.type == JOB_STARTED && fds.count == 1 && attendant->terminal.present) {
        error = terminal_attach(&attendant->terminal, take_fd(&fds.at[0]), attendant->mask);
    } else if (message.type == JOB_FAILED) {
        error = message.value > 0 ? -message.value : -EIO;
    } else if (message.type == JOB_NO_EXEC) {
        attendant->outcome.exec_error = message.value;
    } else if (message.type == JOB_STOPPED) {
        command_stopped(attendant, message.value);
    } else if (message.type == JOB_EXITED) {
        attendant->ended = true;
        attendant->deserted = message.deserted;
        attendant->used = message.used;
        attendant->outcome.status = message.value;
        attendant->outcome.from_keyboard =
            WIFSIGNALED(message.value)
                ? terminal_was_typed(&attendant->terminal, WTERMSIG(message.value))
                : attendant->terminal.interrupted;
    }
    if (error < 0) {
        (void)fail_errno(error, "cannot start the command in the sandbox: %m");
        end_with_failure(attendant);
    }
}

int pack_arguments(char *const *argv) {
    AUTO_BUF struct buf packed = {0};
    for (; *argv; argv++)
        buf_add(&packed, *argv, strlen(*argv) + 1);
    return memory_file(packed.data, packed.size);
}

/* These stops are how the command asks for the keyboard, and a shell ignores them inside $(...). */
static void allow_terminal_stops(struct job_message *start) {
    const int stops[] = {SIGTTIN, SIGTTOU};
    ARRAY_EACH (number, stops) {
        sigdelset(&start->blocked, *number);
        sigdelset(&start->ignored, *number);
    }
}

static int start(struct attendant *attendant, const struct attend_job *job) {
    struct terminal *terminal = &attendant->terminal;
    sigset_t watched = watched_signals();
    attendant->signals.fd = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    AUTO_CLOSE_FDS struct channel_fds fds = {{pack_arguments(job->argv)}, 1};
    struct streams_setup setup = {job->loop, terminal->on_terminal, job->mask, job->uid, job->gid};
    int error = attendant->signals.fd < 0 ? -errno : fds.at[0];
    if (error < 0 || (error = terminal_open(terminal, job->loop)) < 0 ||
        (error = streams_open(&attendant->streams, &setup, &fds)) < 0 ||
        (error = loop_watch(job->loop, &attendant->signals, EPOLLIN)) < 0 ||
        (error = loop_watch(job->loop, &attendant->channel, EPOLLIN)) < 0)
        return error;
    struct job_message message = {
        .type = JOB_START,
        .foreground = terminal->eager && terminal_take(terminal),
        .blocked = attendant->blocked,
        .ignored = attendant->ignored,
    };
    if (terminal->present && !message.foreground)
        allow_terminal_stops(&message);
    memcpy(message.on_terminal, terminal->on_terminal, sizeof(message.on_terminal));
    message.has_modes =
        terminal->present && terminal_modes(terminal, &message.modes, &message.size);
    return channel_send(job->channel, &message, sizeof(message), &fds);
}

int attend(struct attendant *attendant, const struct attend_job *job) {
    attendant->loop = job->loop;
    attendant->mask = job->mask;
    attendant->channel = (struct watch){job->channel, channel_ready, 0};
    attendant->signals.ready = signal_ready;
    attendant->retry.expired = retry_resume;
    attendant->terminal.line_waiting = line_waiting;
    int error = start(attendant, job);
    while (error == 0 && !attendant->ended)
        error = loop_turn(job->loop);
    attendant->ended = true;
    loop_cancel(job->loop, &attendant->retry);
    loop_drop(job->loop, &attendant->channel);
    if (error < 0)
        return fail_errno(error, "cannot connect the command to this terminal or its streams: %m");
    return attendant->failed ? -1 : 0;
}

static void lose_patience(struct timer *timer) {
    CONTAINER_OF(timer, struct attendant, patience)->abandoned = true;
}

int attend_finish(struct attendant *attendant) {
    /* Whoever killed the command through berm expects berm to end, even if its reader is stuck. */
    int status = attendant->outcome.status;
    attendant->patience.expired = lose_patience;
    if (attendant->outcome.stopped ||
        (WIFSIGNALED(status) && sigismember(&attendant->received, WTERMSIG(status)) == 1))
        loop_after(attendant->loop, &attendant->patience, PATIENCE_MS);
    streams_finish(&attendant->streams);
    terminal_finish(&attendant->terminal);
    while ((streams_busy(&attendant->streams) || attendant->terminal.output.running) &&
           !attendant->abandoned && loop_turn(attendant->loop) == 0)
        continue;
    loop_cancel(attendant->loop, &attendant->patience);
    attendant->outcome.hung_up = !sigismember(&attendant->ignored, SIGHUP) &&
                                 (sigismember(&attendant->received, SIGHUP) == 1 ||
                                  terminal_has_hung_up(&attendant->terminal));
    terminal_close(&attendant->terminal);
    int error = streams_close(&attendant->streams);
    loop_watch(attendant->loop, &attendant->signals, 0);
    return error < 0 ? fail_errno(error, "cannot write the command's output: %m") : 0;
}

int outcome_code(const struct outcome *outcome) {
    if (outcome->exec_error)
        return outcome->exec_error == ENOENT || outcome->exec_error == ENOTDIR
                   ? EXIT_NOT_FOUND
                   : EXIT_NOT_EXECUTABLE;
    return WIFSIGNALED(outcome->status) ? 128 + WTERMSIG(outcome->status)
                                        : WEXITSTATUS(outcome->status);
}

_Noreturn void exit_as(const struct outcome *outcome) {
    if (outcome->exec_error)
        _exit(outcome_code(outcome));
    if (!WIFSIGNALED(outcome->status)) {
        /* The command caught Ctrl-C, but make or a script must hear of it too. berm blocks it. */
        if (outcome->from_keyboard)
            kill(0, SIGINT);
        _exit(WEXITSTATUS(outcome->status));
    }
    prctl(PR_SET_DUMPABLE, 0); /* the crash was not berm's */
    suffer(WTERMSIG(outcome->status), outcome->from_keyboard);
    _exit(128 + WTERMSIG(outcome->status));
}
