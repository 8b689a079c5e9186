#include "inner/confine.h"

#include <errno.h>
#include <limits.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fs.h"
#include "inner/outer.h"
#include "inner/tend.h"
#include "sandbox/seccomp/programs.h"

/* Spelt out, because the build machine's headers may be older than the kernel. */
enum {
    FS_REFER = 1 << 13,
    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,
    ABI_SCOPES = 6,
};

static long landlock_abi(void) {
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

/* Any Landlock domain keeps its processes from tracing those outside it. Before scopes, a domain
 * has to restrict files, and so forbids mounts. */
bool confine_keeps_apart(void) {
    bool may_mount = policy_is_on(&outer_run()->policy, KEY_ALLOW_NESTED);
    return landlock_abi() >= (may_mount ? ABI_SCOPES : LANDLOCK_LEAST);
}

bool confine_guards_berm(void) {
    return landlock_abi() >= ABI_SCOPES && tend_sees_processes();
}

static int enter_domain(bool offline) {
    struct {
        uint64_t fs, net, scoped;
    } handled = {0};
    /* Beside a domain that restricts files, one that is silent on moving them forbids it. */
    if (!policy_is_on(&outer_run()->policy, KEY_ALLOW_NESTED))
        handled.fs = FS_REFER;
    if (landlock_abi() >= ABI_SCOPES)
        handled.scoped = SCOPE_SIGNALS | (offline ? SCOPE_ABSTRACT_SOCKETS : 0);
    AUTO_CLOSE int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    if (ruleset < 0)
        return -errno;
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr everywhere = {FS_REFER, root};
    if (handled.fs &&
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &everywhere, 0) < 0)
        return -errno;
    return syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 ? -errno : 0;
}

int confine_command(bool offline) {
    int error = confine_keeps_apart() ? enter_domain(offline) : 0;
    if (error < 0)
        return error;
    if (close_range(STDERR_FILENO + 1, UINT_MAX, CLOSE_RANGE_CLOEXEC) < 0 ||
        (offline && syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                            &filter_offline) < 0))
        return -errno;
    return 0;
}
