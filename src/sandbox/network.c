/* The sandbox's network namespace. The kernel is slow to create one, so the supervisor
 * does that while init builds the mounts, and init joins it afterwards. */
#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/diag.h"
#include "base/fs.h"
#include "sandbox/errand.h"
#include "sandbox/inside.h"
#include "sandbox/protocol.h"
#include "sandbox/sandbox.h"

static int create_inside(void *inside) {
    int error = unshare(CLONE_NEWNET) < 0 ? -errno : net_open_inside(inside);
    if (error < 0)
        return error;
    int network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    return network < 0 ? -errno : network;
}

static int with_powers(void *sandbox, int (*work)(void *argument), void *argument) {
    return sandbox_errand(sandbox, work, argument);
}

int sandbox_create_network(struct sandbox *sandbox, struct net_inside *inside) {
    *inside = (struct net_inside){-1, -1, sandbox_make_socket, sandbox, with_powers};
    AUTO_CLOSE int network = sandbox_errand(sandbox, create_inside, inside);
    if (network < 0)
        return fail_errno(network, "cannot create the sandbox's network namespace: %m\n%s",
                          diagnose_namespaces(-network));
    /* If init has failed already, sandbox_await gives its reason. */
    struct control_message message = {.type = CONTROL_NETWORK};
    (void)channel_send(sandbox->control, &message, sizeof(message),
                       &(struct channel_fds){{network}, 1});
    return 0;
}

int join_network(int control) {
    struct control_message message;
    AUTO_CLOSE_FDS struct channel_fds fds = {0};
    if (channel_receive(control, &message, sizeof(message), &fds) != sizeof(message) ||
        message.type != CONTROL_NETWORK || fds.count != 1)
        return fail("the supervisor sent no network namespace");
    return setns(fds.at[0], CLONE_NEWNET) < 0 ? fail("cannot leave the host's network: %m") : 0;
}
