/* Stands in for a sandboxed command on the user's side: its streams, its terminal, its signals, its
 * stops and its end. `berm run` and `berm exec` both use it. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/str.h"
#include "stdio/streams.h"
#include "stdio/terminal.h"

struct outcome {
    int status;          /* as wait(2) gives it */
    int exec_error;      /* errno, if the command could not be started */
    bool from_keyboard;  /* a signal that the user typed ended it */
    const char *stopped; /* NULL, or where berm stopped it: "its time limit" */
    bool hung_up;
};

struct attendant {
    struct loop *loop;
    struct watch channel, signals;
    sigset_t blocked, ignored; /* as berm was given them */
    const struct mask *mask;
    struct streams streams;
    struct terminal terminal;
    struct timer retry, patience;
    sigset_t received;
    bool stop_expected, ended, failed, abandoned;
    struct outcome outcome;
    bool deserted;      /* the command left no process behind */
    struct rusage used; /* by all of them, if so */
};

/* Blocks the signals that will be passed on. Comes before anything that needs cleaning up. */
void attend_block_signals(struct attendant *attendant);

struct attend_job {
    struct loop *loop;
    int channel; /* becomes the attendant's */
    char *const *argv;
    const struct mask *mask;
    uid_t uid;
    gid_t gid;
};

/* In a memfd, because arguments can be larger than any message. */
int pack_arguments(char *const *argv);

/* Starts the command and turns the loop until it has ended. Calls fail(). */
int attend(struct attendant *attendant, const struct attend_job *job);
/* Delivers the remaining output and restores the terminal. Calls fail() if output was lost. */
int attend_finish(struct attendant *attendant);

/* The exit code, as a shell would give it. */
int outcome_code(const struct outcome *outcome);
/* Ends berm as the command ended: with its code, or by its signal. */
_Noreturn void exit_as(const struct outcome *outcome);
