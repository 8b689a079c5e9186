/* Tries of seccomp and Landlock. Each shuts a door and then pushes on it. */
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fs.h"
#include "doctor/tries.h"
#include "sandbox/inside.h"

/* Gives getpgid, which cannot otherwise fail with EDOM, this fate. */
static int filter_one_call(unsigned action, unsigned flags) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
                        &(struct sock_fprog){COUNT(code), code});
}

static bool call_is_refused(void) {
    return getpgid(0) < 0 && errno == EDOM;
}

int try_seccomp(const struct patient *patient) {
    (void)patient;
    if (filter_one_call(SECCOMP_RET_ERRNO | EDOM, 0) < 0)
        return fail("cannot install a filter: %m");
    return call_is_refused() ? held("a filter refuses a call") : fail("a filter had no effect");
}

int try_listener(const struct patient *patient) {
    (void)patient;
    AUTO_CLOSE int listener =
        filter_one_call(SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    if (listener < 0 && errno == EBUSY)
        return fail("something around berm holds the only listener");
    if (listener < 0)
        return fail("cannot get a listener: %m\nto run without one: --notify=false");
    pid_t caller = fork();
    if (caller == 0) {
        close(listener);
        _exit(!call_is_refused());
    }
    struct seccomp_notif notice = {0};
    int status = -1;
    if (caller < 0 || ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0 ||
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){.id = notice.id, .error = -EDOM}) < 0 ||
        waitpid(caller, &status, 0) < 0)
        return fail("cannot answer a call: %m\nto run without a listener: --notify=false");
    return status == 0 ? held("a call can be heard and answered") : fail("the answer was lost");
}

/* With no rule, so that everything is denied. Returns the ABI. */
static int enforce_landlock(int least) {
    int abi = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi < 0 && errno == EOPNOTSUPP)
        return fail("this kernel has Landlock, but it is turned off\n"
                    "to turn it on: add landlock to lsm= on the kernel's command line");
    if (abi < 0)
        return fail("this kernel has no Landlock, or a filter hides it: %m");
    if (abi < least)
        return fail("this kernel has Landlock ABI %d, and that takes ABI %d", abi, least);
    AUTO_CLOSE int ruleset = -1;
    (void)prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return landlock_begin(abi, &ruleset) < 0 || landlock_enforce(ruleset) < 0 ? -1 : abi;
}

int try_landlock(const struct patient *patient) {
    (void)patient;
    int abi = enforce_landlock(LANDLOCK_LEAST);
    if (abi < 0)
        return -1;
    AUTO_CLOSE int root = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return root < 0 && errno == EACCES ? held("ABI %d", abi) : fail("a ruleset had no effect");
}

static int connect_to(const struct sockaddr_un *address) {
    AUTO_CLOSE int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return connect(client, (const void *)address, sizeof(*address));
}

int try_landlock_sockets(const struct patient *patient) {
    const struct sockaddr_un address = {AF_UNIX, "socket"};
    AUTO_CLOSE int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server < 0 || chdir(patient->scratch) < 0 ||
        bind(server, (const void *)&address, sizeof(address)) < 0 || listen(server, 2) < 0 ||
        connect_to(&address) < 0)
        return fail("cannot make a socket to try it on: %m");
    if (enforce_landlock(LANDLOCK_SOCKETS) < 0)
        return -1;
    return connect_to(&address) < 0 ? held("the host's Unix sockets are refused")
                                    : fail("a ruleset had no effect");
}
