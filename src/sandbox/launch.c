/* The supervisor's side of a sandbox's life: starts init, waits for it, and ends it. */
#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/diag.h"
#include "base/fs.h"
#include "plan/view/owners.h"
#include "sandbox/inside.h"
#include "sandbox/protocol.h"
#include "sandbox/sandbox.h"

/* network.c adds the last one. */
static const unsigned long namespaces =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;

static int map_ids(struct sandbox *sandbox, const struct identity *identity) {
    AUTO_CLOSE int process =
        open(str_fmt("/proc/%d", sandbox->init), O_PATH | O_DIRECTORY | O_CLOEXEC);
    int error = process < 0 ? -errno : 0;
    /* Root's supplementary groups must be dropped; a user's cannot be. */
    if (error == 0 && !identity->switched)
        error = write_text(process, "setgroups", "deny");
    if (error == 0)
        error = write_text(process, "uid_map", str_fmt("%u %u 1", identity->uid, identity->uid));
    if (error == 0)
        error = write_text(process, "gid_map", owners_group_map(identity, false));
    if (error == 0 && ((sandbox->users = openat(process, "ns/user", O_RDONLY | O_CLOEXEC)) < 0 ||
                       (sandbox->ipc = openat(process, "ns/ipc", O_RDONLY | O_CLOEXEC)) < 0 ||
                       (sandbox->mounts = openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC)) < 0))
        error = -errno;
    if (error < 0)
        return fail_errno(error, "cannot map user %u into the sandbox: %m\n%s", identity->uid,
                          diagnose_mount(-error));
    return 0;
}

int sandbox_launch(const struct plan *plan, const struct live_run *run, struct sandbox *sandbox) {
    *sandbox = NO_SANDBOX;
    struct init_start start = {.plan = plan, .run = run};
    if (sources_prepare(plan, run) < 0 ||
        (plan->identity.switched && sources_open(plan, run, &start.opened) < 0))
        return -1;
    int control[2];
    int job[2];
    int error = channel_pair(control);
    if (error < 0 || (error = channel_pair(job)) < 0)
        return fail_errno(error, "cannot make a channel to the sandbox: %m");
    sandbox->control = control[0];
    sandbox->job = job[0];
    start.control = control[1];
    start.job = job[1];

    /* clone, not clone3, which container runtimes' own filters refuse. */
    long pid = syscall(SYS_clone, namespaces | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid == 0) {
        close(control[0]);
        close(job[0]);
        init_main(&start);
    }
    error = errno;
    close(control[1]);
    close(job[1]);
    sources_close(&start.opened);
    if (pid < 0)
        return fail_errno(-error, "cannot create the sandbox's namespaces: %m\n%s",
                          diagnose_namespaces(error));
    sandbox->init = (pid_t)pid;
    if (map_ids(sandbox, &plan->identity) < 0)
        return -1;
    prctl(PR_SET_DUMPABLE, 0);
    struct control_message mapped = {.type = CONTROL_MAPPED};
    (void)channel_send(sandbox->control, &mapped, sizeof(mapped), NULL);
    return 0;
}

static int receive(const struct sandbox *sandbox, struct control_message *message,
                   struct channel_fds *fds) {
    ssize_t size = channel_receive(sandbox->control, message, sizeof(*message), fds);
    message->text[sizeof(message->text) - 1] = '\0';
    return size < 0 ? (int)size : size == sizeof(*message) ? 0 : -EBADMSG;
}

int sandbox_await(struct sandbox *sandbox) {
    for (;;) {
        struct control_message message;
        AUTO_CLOSE_FDS struct channel_fds fds = {0};
        int error = receive(sandbox, &message, &fds);
        if (error < 0)
            return fail_errno(error, "the sandbox's init ended before it was ready: %m");
        if (message.type == CONTROL_NOTICE) {
            notice("%s", message.text);
        } else if (message.type == CONTROL_READY) {
            sandbox->notifications = fds.count == 1 ? take_fd(&fds.at[0]) : -1;
            return 0;
        } else {
            return fail("%s", message.text);
        }
    }
}

int sandbox_make_socket(void *context, int family, int type, int protocol) {
    const struct sandbox *sandbox = context;
    struct control_message message = {
        .type = CONTROL_SOCKET, .family = family, .kind = type, .protocol = protocol};
    AUTO_CLOSE_FDS struct channel_fds fds = {0};
    int error = channel_send(sandbox->control, &message, sizeof(message), NULL);
    if (error < 0 || (error = receive(sandbox, &message, &fds)) < 0)
        return error;
    if (fds.count == 1)
        return take_fd(&fds.at[0]);
    return message.error > 0 ? -message.error : -EBADMSG;
}

int sandbox_enter(const struct sandbox *sandbox, int channel) {
    struct control_message message = {.type = CONTROL_ENTER};
    return channel_send(sandbox->control, &message, sizeof(message),
                        &(struct channel_fds){{channel}, 1});
}

void sandbox_kill(struct sandbox *sandbox) {
    close_fd(&sandbox->mounts);
    close_fd(&sandbox->ipc);
    if (sandbox->init > 0)
        kill(sandbox->init, SIGKILL);
}

void sandbox_end(struct sandbox *sandbox) {
    sandbox_kill(sandbox);
    /* PID 1 is reaped only after every other process of its namespace. */
    if (sandbox->init > 0)
        (void)TEMP_FAILURE_RETRY(wait4(sandbox->init, NULL, 0, &sandbox->used));
    sandbox->init = 0;
    close_fd(&sandbox->control);
    close_fd(&sandbox->job);
    close_fd(&sandbox->users);
    close_fd(&sandbox->notifications);
}
