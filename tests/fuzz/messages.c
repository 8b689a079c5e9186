/* The messages to and from init, through a real channel. Nothing is started or signalled. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/diag.h"
#include "base/fs.h"
#include "fuzz.h"
#include "sandbox/inside.h"
#include "sandbox/job.h"
#include "sandbox/protocol.h"
#include "sandbox/sandbox.h"
#include "supervisor/attend.h"

enum {
    COMMAND = 1 << 30, /* no process has this number */
    MESSAGES_MAX = 8,
};

static bool is_init, has_terminal;
static size_t commands_started;

/* Init signals its command. berm only stops itself or its job, and only for a terminal. */
INSTEAD_OF(int, kill, pid_t target, int number) {
    if (is_init)
        REQUIRE(target == COMMAND || target == -COMMAND);
    else
        REQUIRE(has_terminal && (target == 0 || target == getpid()) &&
                (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGSTOP));
    return 0;
}

INSTEAD_OF(int, clone, int (*run)(void *), void *stack, int flags, void *context, ...) {
    (void)run, (void)stack, (void)flags, (void)context;
    REQUIRE(++commands_started == 1);
    return COMMAND;
}

/* Only the child would call these. */
int limits_bind_command(const struct limits *limits) {
    return (void)limits, -EPERM;
}

int lockdown_command(bool for_debugging) {
    return (void)for_debugging, -EPERM;
}

INSTEAD_OF(pid_t, getpgid, pid_t process) {
    return process;
}

/* Init never frees the stack that it lends to its one command. */
INSTEAD_OF(void *, mmap64, void *at, size_t size, int protection, int flags, int fd, off_t offset) {
    (void)at, (void)protection, (void)flags, (void)fd, (void)offset;
    static char stack[16 << 20];
    return size <= sizeof(stack) ? stack : MAP_FAILED;
}

/* Each part is a number of descriptors, whether to pad it to `size`, and a message. */
static void send_all(int channel, struct reader input, size_t size) {
    for (size_t sent = 0; input.left > 0 && sent < MESSAGES_MAX; sent++) {
        struct reader part = take_part(&input);
        struct channel_fds fds = {.count = take_choice(&part, CHANNEL_FDS_MAX + 1)};
        size_t length = take_choice(&part, 2) ? part.left : size;
        for (size_t i = 0; i < fds.count; i++)
            fds.at[i] = STDERR_FILENO;
        char *message = keep_alloc(length + part.left);
        memcpy(message, part.at, part.left);
        REQUIRE(channel_send(channel, message, length, &fds) == 0);
    }
    REQUIRE(shutdown(channel, SHUT_WR) == 0);
}

static void be_init(int channel) {
    static const struct policy policy;
    static const struct plan plan = {.policy = &policy};
    struct job job = {&plan, .channel = channel, .terminal = -1};
    while (job_serve(&job))
        continue;
    close(channel);
}

static void await_init(int channel) {
    struct sandbox sandbox = NO_SANDBOX;
    sandbox.control = channel;
    if (sandbox_await(&sandbox) < 0)
        say("%s", diag_message());
    else
        close_fd(&(int){sandbox_make_socket(&sandbox, AF_UNIX, SOCK_STREAM, 0)});
    close_fd(&sandbox.notifications);
    close(channel);
}

static void attend_command(int channel) {
    struct loop loop;
    struct attendant attendant = {.terminal.present = has_terminal};
    REQUIRE(loop_open(&loop) == 0);
    attend(&attendant, &(struct attend_job){&loop, channel, .argv = (char *[]){NULL}});
    REQUIRE(attendant.ended);
    close(attendant.signals.fd);
    loop_close(&loop);
}

static size_t free_descriptors(void) {
    size_t count = 0;
    for (int fd = 3; fd < 16; fd++)
        count += fcntl(fd, F_GETFD) < 0;
    return count;
}

void fuzz(struct reader input) {
    size_t role = take_choice(&input, 4), free_before = free_descriptors();
    is_init = role == 0;
    has_terminal = role == 3;
    commands_started = 0;
    int ends[2];
    REQUIRE(channel_pair(ends) == 0);
    send_all(ends[0], input,
             role == 1 ? sizeof(struct control_message) : sizeof(struct job_message));
    (role == 0 ? be_init : role == 1 ? await_init : attend_command)(ends[1]);
    close(ends[0]);
    REQUIRE(free_descriptors() == free_before);
}
