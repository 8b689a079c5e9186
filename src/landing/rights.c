#include "landing/rights.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/str.h"

void die_with(pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
}

void claim_own_files(void) {
    static bool claimed;
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (!claimed)
        raise_descriptor_limit(); /* for deep trees */
    if (claimed || uid == 0)
        return;
    claimed = true;
    /* Otherwise the maps belong to root. The sandbox is gone, and with it whoever might attach. */
    prctl(PR_SET_DUMPABLE, 1);
    if (unshare(CLONE_NEWUSER) == 0) {
        (void)write_text(AT_FDCWD, "/proc/self/setgroups", "deny");
        (void)write_text(AT_FDCWD, "/proc/self/uid_map", str_fmt("%u %u 1", uid, uid));
        (void)write_text(AT_FDCWD, "/proc/self/gid_map", str_fmt("%u %u 1", gid, gid));
    }
}
