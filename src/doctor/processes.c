/* Tries of what berm watches and limits processes with. */
#include <linux/kcmp.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/fs.h"
#include "doctor/tries.h"

int try_close_range(const struct patient *patient) {
    (void)patient;
    int spare = dup(STDIN_FILENO);
    if (spare < 0 || close_range(spare, spare, 0) < 0)
        return fail("close_range fails: %m");
    return fcntl(spare, F_GETFD) < 0 ? held("inherited descriptors can be closed")
                                     : fail("close_range had no effect");
}

int try_pidfd(const struct patient *patient) {
    (void)patient;
    AUTO_DISMISS pid_t child = bystander_start(0);
    if (child < 0)
        return -1;
    AUTO_CLOSE int handle = (int)syscall(SYS_pidfd_open, child, 0);
    if (handle < 0)
        return fail("pidfd_open fails: %m");
    if (syscall(SYS_pidfd_send_signal, handle, SIGKILL, NULL, 0) < 0 ||
        poll(&(struct pollfd){handle, POLLIN, 0}, 1, -1) < 0)
        return fail("cannot end a process through its pidfd: %m");
    return held("a process can be held, ended and awaited");
}

/* The child has a user namespace, as the command does, which is what satisfies Yama's scope 2. */
int try_inspection(const struct patient *patient) {
    AUTO_DISMISS pid_t child = bystander_start(CLONE_NEWUSER);
    if (child < 0)
        return -1;
    struct patient copy;
    struct iovec here = {&copy, sizeof(copy)};
    struct iovec there = {(void *)patient, sizeof(copy)};
    if (process_vm_readv(child, &here, 1, &there, 1, 0) != sizeof(copy))
        return fail("process_vm_readv fails: %m");
    AUTO_CLOSE int handle = (int)syscall(SYS_pidfd_open, child, 0);
    AUTO_CLOSE int borrowed =
        handle < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, handle, STDIN_FILENO, 0);
    if (borrowed < 0)
        return fail("pidfd_getfd fails: %m");
    return held("a command's memory and descriptors can be read");
}

int try_kcmp(const struct patient *patient) {
    (void)patient;
    AUTO_DISMISS pid_t first = bystander_start(CLONE_NEWUSER);
    AUTO_DISMISS pid_t second = bystander_start(CLONE_NEWUSER);
    if (first < 0 || second < 0)
        return -1;
    if (syscall(SYS_kcmp, first, second, KCMP_VM, 0, 0) < 0)
        return fail("kcmp fails: %m");
    return held("processes that share their memory can be told");
}

static int try_cgroup(const char *controller) {
    struct cgroup_home home = cgroup_find(controller);
    if (!home.path)
        return fail("berm has no cgroup of its own with the %s controller", controller);
    struct cgroups groups = {0};
    const char *id = str_fmt("doctor%d", getpid());
    int error = str_eq(controller, "cpu")
                    ? cgroups_add_cpu(&groups, &home, id, ONE_CPU)
                    : cgroups_add_memory(&groups, &home, id)
                          ?: cgroups_limit_memory(&groups, UINT64_C(1) << 30);
    if (error == 0) {
        AUTO_DISMISS pid_t child = bystander_start(0);
        error = child < 0 ? child : cgroups_admit(&groups, child);
    }
    cgroups_remove(&groups);
    if (error < 0)
        return fail_errno(error, "cannot put a process in a cgroup below %s: %m", shown(home.path));
    return held("v%d, below %s", home.version, shown(home.path));
}

int try_memory_cgroup(const struct patient *patient) {
    (void)patient;
    return try_cgroup("memory");
}

int try_cpu_cgroup(const struct patient *patient) {
    (void)patient;
    return try_cgroup("cpu");
}
