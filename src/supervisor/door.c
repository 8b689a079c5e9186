#include "supervisor/door.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/reader.h"
#include "supervisor/log/audit.h"
#include "supervisor/supervisor.h"

enum {
    SECRETS_MAX = 16 << 20,
    ARGUMENTS_MAX = 16 << 20,
    KNOCK_MS = 2000
};

/* A visitor first says what it will run, for the log. */
static int knock(int channel, char *const *argv) {
    AUTO_CLOSE_FDS struct channel_fds fds = {{pack_arguments(argv)}, 1};
    return fds.at[0] < 0 ? fds.at[0] : channel_send(channel, "", 1, &fds);
}

static bool hear_knock(int visitor, strings *argv) {
    AUTO_CLOSE_FDS struct channel_fds fds = {0};
    AUTO_BUF struct buf packed = {0};
    char byte = 0;
    if (poll(&(struct pollfd){visitor, POLLIN, 0}, 1, KNOCK_MS) != 1 ||
        channel_receive(visitor, &byte, 1, &fds) != 1 || fds.count != 1 ||
        read_all(fds.at[0], ARGUMENTS_MAX, &packed) < 0)
        return false;
    for (struct reader reader = reader_over(packed.data, packed.size);
         reader.left && !reader.failed;)
        VEC_PUSH(argv, str_dup(read_string(&reader)));
    return true;
}

void door_ready(struct watch *watch, uint32_t events) {
    (void)events;
    const struct door *door = CONTAINER_OF(watch, struct door, listener);
    AUTO_CLOSE int visitor = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    socklen_t size = sizeof(peer);
    strings argv = {0};
    if (visitor < 0 || getsockopt(visitor, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        peer.uid != geteuid() || !hear_knock(visitor, &argv))
        return;
    AUTO_BUF struct buf values = {0};
    VEC_EACH (secret, &door->plan->secrets)
        buf_add(&values, secret->value, strlen(secret->value) + 1);
    AUTO_CLOSE_FDS struct channel_fds fds = {{memory_file(values.data, values.size)}, 1};
    struct door_greeting greeting = {BERM_VERSION, door->plan->identity.uid,
                                     door->plan->identity.gid};
    if (fds.at[0] >= 0 && channel_send(visitor, &greeting, sizeof(greeting), &fds) == 0 &&
        sandbox_enter(door->sandbox, visitor) == 0)
        audit_entered(argv.at);
}

static int be_greeted(int channel, const char *id, struct door_greeting *greeting,
                      plan_secrets *secrets) {
    AUTO_CLOSE_FDS struct channel_fds fds = {0};
    AUTO_BUF struct buf values = {0};
    ssize_t size = channel_receive(channel, greeting, sizeof(*greeting), &fds);
    if (size == -EPIPE)
        return fail("run %s has just ended", id);
    if (size != sizeof(*greeting) || fds.count != 1 ||
        strncmp(greeting->version, BERM_VERSION, sizeof(greeting->version)) != 0)
        return fail("run %s was started by another version of berm\nenter it with that one", id);
    int error = read_all(fds.at[0], SECRETS_MAX, &values);
    if (error < 0)
        return fail_errno(error, "cannot learn which secrets run %s masks: %m", id);
    for (struct reader reader = reader_over(values.data, values.size);
         reader.left && !reader.failed;)
        VEC_PUSH(secrets, {.value = str_dup(read_string(&reader))});
    return 0;
}

int enter_sandbox(const struct places *places, const char *id, char *const *argv,
                  struct outcome *outcome) {
    prctl(PR_SET_DUMPABLE, 0);
    AUTO_CLOSE int channel = live_run_connect(places, id);
    int error = channel < 0 ? channel : knock(channel, argv);
    if (error < 0)
        return fail_errno(error, "cannot enter run %s: %m", id);
    struct door_greeting greeting;
    plan_secrets secrets = {0};
    struct loop loop;
    if (be_greeted(channel, id, &greeting, &secrets) < 0)
        return -1;
    if (loop_open(&loop) < 0)
        return fail("cannot make an event loop: %m");
    struct attendant attendant = {0};
    attend_block_signals(&attendant);
    int result = attend(&attendant,
                        &(struct attend_job){&loop, take_fd(&channel), argv, mask_secrets(&secrets),
                                             greeting.uid, greeting.gid});
    if (attend_finish(&attendant) < 0)
        result = -1;
    loop_close(&loop);
    *outcome = attendant.outcome;
    return result;
}
