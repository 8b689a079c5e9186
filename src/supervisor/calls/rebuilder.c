#include "supervisor/calls/rebuilder.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/fs.h"
#include "sandbox/inside.h"

/* It reaches only the user's own files, which the command could chmod instead. Unlike chmod, it
 * leaves no changed mode behind if the work is cut short. */
static const uint32_t pass_modes = 1U << CAP_DAC_OVERRIDE;

static int hold_only(uint32_t effective) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {{.effective = effective, .permitted = pass_modes}};
    return (int)syscall(SYS_capset, &header, sets);
}

static int close_all_but(int first, int second) {
    unsigned low = (unsigned)(first < second ? first : second);
    unsigned high = (unsigned)(first < second ? second : first);
    if ((low > 0 && close_range(0, low - 1, 0) < 0) ||
        (high > low + 1 && close_range(low + 1, high - 1, 0) < 0))
        return -1;
    return close_range(high + 1, UINT_MAX, 0);
}

static int move_in(const struct rebuild_job *job, int results, pid_t supervisor) {
    const struct identity *user = &job->plan->identity;
    sigset_t all;
    sigfillset(&all);
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || setns(job->sandbox->users, CLONE_NEWUSER) < 0 ||
        setns(job->sandbox->mounts, CLONE_NEWNS) < 0 || close_all_but(results, job->lock) < 0)
        return -errno;
    if (user->switched &&
        (setgroups(0, NULL) < 0 || setresgid(user->gid, user->gid, user->gid) < 0 ||
         setresuid(user->uid, user->uid, user->uid) < 0))
        return -errno;
    if (hold_only(0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return -errno;
    return getppid() == supervisor ? 0 : -ESRCH;
}

/* A rename that the kernel will refuse must not cost a copy, or show as a change. */
static int check_rights(const struct rebuild_job *job, int parent) {
    const char *elsewhere = path_parent(job->other);
    if (faccessat(parent, ".", W_OK | X_OK, AT_EACCESS) < 0)
        return -errno;
    if (str_eq(elsewhere, path_parent(job->path)))
        return 0;
    AUTO_CLOSE int other = open_no_links(AT_FDCWD, elsewhere, O_PATH | O_DIRECTORY, 0);
    if (other < 0)
        return other;
    bool allowed =
        faccessat(other, ".", W_OK | X_OK, AT_EACCESS) == 0 &&
        faccessat(parent, path_name(job->path), W_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0;
    return allowed ? 0 : -errno;
}

/* Returns the parent, which it reaches with no more rights than the command has. */
static int confine(const struct rebuild_job *job) {
    AUTO_CLOSE int parent =
        open_no_links(AT_FDCWD, path_parent(job->path), O_PATH | O_DIRECTORY, 0);
    if (parent < 0)
        return parent;
    int error = job->only_put_back ? 0 : check_rights(job, parent);
    if (error < 0)
        return error;
    AUTO_CLOSE int rules = -1;
    int abi = job->plan->landlock;
    if (landlock_begin(abi, &rules) < 0 || landlock_allow(rules, abi, parent, MAY_WRITE) < 0 ||
        landlock_enforce(rules) < 0 || hold_only(pass_modes) < 0)
        return -EPERM;
    return take_fd(&parent);
}

static struct rebuild_result work(const struct rebuild_job *job, int results, pid_t supervisor) {
    int error = move_in(job, results, supervisor);
    int parent = error < 0 ? error : confine(job);
    if (parent < 0)
        return (struct rebuild_result){parent, !job->only_put_back};
    const char *name = path_name(job->path);
    error = job->only_put_back ? -ECANCELED : rebuild_set_aside(parent, name, &job->spare);
    int back = rebuild_put_back(parent, name, &job->spare);
    return (struct rebuild_result){error < 0 ? error : back, back == 0};
}

pid_t rebuilder_start(const struct rebuild_job *job, int *results) {
    int ends[2];
    int error = channel_pair(ends);
    if (error < 0)
        return error;
    pid_t supervisor = getpid();
    pid_t child = fork();
    if (child == 0) {
        struct rebuild_result result = work(job, ends[1], supervisor);
        _exit(channel_send(ends[1], &result, sizeof(result), NULL) < 0);
    }
    error = -errno;
    close(ends[1]);
    *results = ends[0];
    if (child < 0)
        close_fd(results);
    return child < 0 ? error : child;
}
