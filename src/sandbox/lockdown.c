/* init gives up its powers in this order, and every command inherits the result:
 *
 *   1. no_new_privs   setuid programs and file capabilities give nothing; needed for 3 and 4
 *   2. capabilities   the mounts are built, so none is needed again
 *   3. Landlock       files outside the view; the host's sockets and processes. It forbids
 *                     mounts, so --allow-nested goes without
 *   4. seccomp        system calls that tools do not need; last, as it forbids some of the above
 *
 * Then it tries to use what it gave up. */
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "sandbox/inside.h"
#include "sandbox/seccomp/programs.h"

/* A signal could fail a reported call with EINTR. Each of these ends that for part of the wait. */
enum {
    WAIT_KILLABLE_RECV = 1 << 5,  /* Linux 5.19: once the supervisor has taken the call up */
    RESTART_BEFORE_RECV = 1 << 6, /* Linux 7.4: until then */
};

static uint32_t held_for_debuggers;

static int set_capabilities(uint32_t permitted) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {{.permitted = permitted, .inheritable = permitted}};
    return (int)syscall(SYS_capset, &header, sets);
}

/* Under Yama, a process can attach only to its own descendants, unless it has CAP_SYS_PTRACE. That
 * capability reaches no further than the sandbox, nor to init, which is not dumpable. */
static uint32_t needed_by_debuggers(void) {
    AUTO_BUF struct buf scope = {0};
    (void)read_file("/proc/sys/kernel/yama/ptrace_scope", 16, &scope);
    return *buf_str(&scope) == '1' || *buf_str(&scope) == '2' ? 1U << CAP_SYS_PTRACE : 0;
}

static int drop_capabilities(void) {
    held_for_debuggers = needed_by_debuggers();
    /* Where the user is uid 0 in name, exec would otherwise hand capabilities back. */
    if (prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED) < 0)
        return -1;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    if (held_for_debuggers) { /* must be inheritable before it leaves the bounding set */
        if (syscall(SYS_capget, &header, sets) < 0)
            return -1;
        sets[0].inheritable = held_for_debuggers;
        if (syscall(SYS_capset, &header, sets) < 0)
            return -1;
    }
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    return errno == EINVAL ? set_capabilities(held_for_debuggers) : -1;
}

static uint32_t unreported(const struct plan *plan, enum call_kind kind) {
    if (CALLS_NEW_USERS & 1U << kind)
        return SECCOMP_RET_ERRNO | EPERM;
    if (kind == CALL_PARENT)
        return SECCOMP_RET_ERRNO | PARENT_UNHEARD;
    /* Tools pin their threads for speed, and some give up if refused, so the error is 0. */
    return kind == CALL_SET_AFFINITY && plan->limits.pinned ? SECCOMP_RET_ERRNO : SECCOMP_RET_ALLOW;
}

static struct sock_fprog choose_filter(const struct plan *plan) {
    bool writes_as_root = false;
    VEC_EACH (entry, &plan->view.entries)
        writes_as_root |= entry->idmapped && entry->kind == ENTRY_WRITE;
    if (!plan->nests)
        return writes_as_root ? filter_without_setuid : filter_usual;
    return writes_as_root ? filter_nesting_gated : filter_nesting;
}

static long load_filter(const struct plan *plan, unsigned reported, unsigned flags) {
    struct sock_fprog program = choose_filter(plan);
    program.filter = keep_copy(program.filter, program.len * sizeof(*program.filter));
    for (struct sock_filter *at = program.filter; at < program.filter + program.len; at++)
        if (at->code == (BPF_RET | BPF_K) &&
            (at->k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_USER_NOTIF &&
            !(reported & 1U << (at->k & SECCOMP_RET_DATA)))
            at->k = unreported(plan, at->k & SECCOMP_RET_DATA);
    /* Without SPEC_ALLOW, kernels before 5.16 slow every filtered process down. */
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                   &program);
}

/* No call needs to be reported for the boundary to hold. */
static int install_filter(const struct plan *plan, int *listener) {
    const unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    *listener = -1;
    if (plan->reported) {
        const unsigned calm = flags | WAIT_KILLABLE_RECV;
        *listener = (int)load_filter(plan, plan->reported, calm | RESTART_BEFORE_RECV);
        if (*listener < 0 && errno == EINVAL)
            *listener = (int)load_filter(plan, plan->reported, calm);
        if (*listener < 0 && errno == EINVAL)
            *listener = (int)load_filter(plan, plan->reported, flags);
        if (*listener >= 0)
            return 0;
    }
    /* EBUSY: something around berm, such as WSL2, holds the only listener. */
    if ((!plan->reported || errno == EBUSY) && load_filter(plan, 0, 0) == 0)
        return 0;
    return fail("cannot install a seccomp filter: %m\n"
                "berm needs a kernel built with CONFIG_SECCOMP_FILTER");
}

/* Not by unshare, which would wait for a supervisor that does not listen yet. Without the filter,
 * both calls fail for their arguments. */
static bool kept_a_power(const struct plan *plan) {
    bool is_unfiltered = plan->nests ? syscall(SYS_clone3, NULL, 0) == 0 || errno != ENOSYS
                                     : setns(-1, 0) == 0 || errno != EPERM;
    bool has_capabilities =
        sethostname("berm", 4) == 0 || prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) != 0;
    bool writes_root = mkdir("/probe", 0) == 0;
    return is_unfiltered || has_capabilities || writes_root;
}

int lockdown(const struct plan *plan, int landlock, int *listener) {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || drop_capabilities() < 0)
        return fail("cannot drop capabilities: %m");
    if (landlock_enforce(landlock) < 0 || install_filter(plan, listener) < 0)
        return -1;
    if (kept_a_power(plan))
        return fail("the sandbox failed its own check, so nothing was run\n"
                    "please report this, with the output of: uname -a");
    return 0;
}

int lockdown_command(bool for_debugging) {
    if (!held_for_debuggers)
        return 0;
    if (for_debugging)
        return prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_PTRACE, 0, 0);
    return set_capabilities(0);
}
