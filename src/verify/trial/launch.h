/* Runs one command of a trial in a session of its own, and serves the decoys until it ends. */
#pragma once

#include <signal.h>

#include "verify/trial/lab.h"

struct launch {
    const char *program;
    const char *const *argv;
    /* If set, is called in the child in place of `program`, and does not return. */
    void (*start)(void *context, const char *probe);
    void *context;
    int terminal, terminal_master; /* its decoy terminal, or -1 */
    const struct lab *lab;         /* or NULL */
    int64_t timeout_ms;
    const sigset_t *mask; /* the child's; the caller blocks launch_signals() */

    struct buf output, errors;
    int status;
    bool timed_out;
    int interrupted; /* by this signal */
};

sigset_t launch_signals(void);
/* Returns a negative errno. */
int launch_run(struct launch *launch, struct decoys *decoys);
/* Gives `launch` a terminal that nobody reads, and tells the brief which it is. */
void launch_open_terminal(struct launch *launch, struct brief *brief);
void launch_free(struct launch *launch);
