/* What berm's processes say to init. Each message is one fixed-size struct.
 *
 * The control channel joins the supervisor and init. A job channel joins whoever holds a user's
 * stdio (the supervisor, or `berm exec`) and the parent of that user's command. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>

enum control_type {
    CONTROL_MAPPED,  /* to init: its ids are mapped */
    CONTROL_NETWORK, /* to init: the network namespace to join */
    CONTROL_SOCKET,  /* to init: make a socket. From init: here it is, or `error` */
    CONTROL_ENTER,   /* to init: serve this job channel too */
    CONTROL_NOTICE,  /* from init: `text` */
    CONTROL_FAILED,  /* from init: `text` */
    CONTROL_READY,   /* from init: with the seccomp listener, if there is one */
};

struct control_message {
    enum control_type type;
    int family, kind, protocol, error;
    char text[2048];
};

enum job_type {
    JOB_START,  /* to the parent: the arguments in a memfd, then the streams that are no terminal */
    JOB_SIGNAL, /* to the parent: `value`, for the command or its whole `group` */
    JOB_RESUME, /* to the parent: continue it, in the `foreground` of its terminal or not */
    JOB_STARTED, /* from the parent: with the terminal's master, if one was asked for */
    JOB_FAILED,  /* from the parent: it could not be started, with errno `value` */
    JOB_NO_EXEC, /* from the command: exec failed with errno `value` */
    JOB_STOPPED, /* from the parent: by signal `value` */
    JOB_EXITED,  /* from the parent: with wait status `value` */
};

struct job_message {
    enum job_type type;
    int value;
    uint8_t group, foreground; /* flags are bytes, since not every byte is a bool */
    /* JOB_START */
    uint8_t on_terminal[3];
    uint8_t has_modes;
    struct termios modes;
    struct winsize size;
    sigset_t blocked, ignored;
    /* JOB_EXITED */
    uint8_t deserted;   /* only init is left in the sandbox */
    struct rusage used; /* by all that init has reaped */
};
