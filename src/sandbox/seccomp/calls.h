/* Which system calls the sandbox may make. Anything else fails with ENOSYS, so that libraries fall
 * back as they would on an older kernel. Left out on purpose: io_uring (it bypasses this filter),
 * clone3 and i386's socketcall (their arguments cannot be read), bpf, perf_event_open, userfaultfd,
 * keyrings, fanotify, open_by_handle_at, modules, kexec and the kernel's log.
 *
 * Names that an architecture lacks, or that the build's libseccomp does not know, are skipped. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/notified.h"

/* Each row is a list of names. */
static const char *const allowed_calls[] = {
    /* descriptors */
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek _llseek close "
    "close_range dup dup2 dup3 fcntl fcntl64 ioctl flock pipe pipe2 splice tee vmsplice sendfile "
    "sendfile64 copy_file_range memfd_create",
    /* files */
    "open openat openat2 creat access faccessat faccessat2 stat stat64 lstat lstat64 fstat fstat64 "
    "fstatat64 newfstatat statx statfs statfs64 fstatfs fstatfs64 getdents getdents64 readlink "
    "readlinkat getcwd chdir fchdir umask name_to_handle_at cachestat",
    "mkdir mkdirat mknod mknodat rmdir unlink unlinkat link linkat symlink symlinkat rename "
    "renameat renameat2 truncate truncate64 ftruncate ftruncate64 fallocate chmod fchmod fchmodat "
    "fchmodat2 chown chown32 fchown fchown32 lchown lchown32 fchownat utime utimes futimesat "
    "utimensat utimensat_time64",
    "getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr listxattr llistxattr flistxattr "
    "removexattr lremovexattr fremovexattr",
    "sync syncfs fsync fdatasync sync_file_range sync_file_range2 arm_sync_file_range readahead "
    "fadvise64 fadvise64_64 arm_fadvise64_64",
    /* waiting */
    "poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64 epoll_create epoll_create1 "
    "epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2 inotify_init inotify_init1 "
    "inotify_add_watch inotify_rm_watch io_setup io_destroy io_submit io_cancel io_getevents "
    "futex futex_time64 futex_waitv futex_wait futex_wake futex_requeue pause restart_syscall",
    /* memory */
    "brk mmap mmap2 munmap mremap mprotect madvise msync mincore mlock mlock2 mlockall munlock "
    "munlockall mseal membarrier pkey_alloc pkey_free pkey_mprotect map_shadow_stack "
    "get_mempolicy set_mempolicy mbind cacheflush",
    /* processes */
    "fork vfork clone execve execveat exit exit_group wait4 waitid waitpid getpid getppid gettid "
    "getpgid setpgid getpgrp getsid setsid unshare prctl arch_prctl personality set_tid_address "
    "set_robust_list get_robust_list rseq set_thread_area get_thread_area set_tls pidfd_open "
    "getrlimit ugetrlimit setrlimit prlimit64 getrusage times uname sysinfo getrandom getcpu",
    "sched_yield sched_getaffinity sched_setaffinity sched_getattr sched_setattr sched_getparam "
    "sched_setparam sched_getscheduler sched_setscheduler sched_get_priority_max "
    "sched_get_priority_min sched_rr_get_interval sched_rr_get_interval_time64 getpriority "
    "setpriority nice ioprio_get ioprio_set",
    /* debuggers and sanitizers; they reach only the sandbox's own processes */
    "ptrace process_vm_readv process_vm_writev pidfd_getfd kcmp breakpoint",
    /* identity; with one id mapped and no capabilities, nothing can be gained */
    "getuid getuid32 geteuid geteuid32 getgid getgid32 getegid getegid32 getresuid getresuid32 "
    "getresgid getresgid32 getgroups getgroups32 setuid setuid32 setgid setgid32 setreuid "
    "setreuid32 setregid setregid32 setresuid setresuid32 setresgid setresgid32 setfsuid "
    "setfsuid32 setfsgid setfsgid32 setgroups setgroups32 capget capset sethostname",
    /* tools that restrict themselves further */
    "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self",
    /* signals */
    "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
    "rt_sigsuspend rt_sigtimedwait rt_sigtimedwait_time64 rt_sigqueueinfo rt_tgsigqueueinfo "
    "sigaltstack signalfd signalfd4 sigaction sigprocmask sigreturn sigpending sigsuspend signal",
    /* time */
    "time gettimeofday clock_gettime clock_gettime64 clock_getres clock_getres_time64 nanosleep "
    "clock_nanosleep clock_nanosleep_time64 alarm getitimer setitimer timer_create timer_delete "
    "timer_getoverrun timer_gettime timer_gettime64 timer_settime timer_settime64 timerfd_create "
    "timerfd_gettime timerfd_gettime64 timerfd_settime timerfd_settime64 adjtimex clock_adjtime",
    /* sockets */
    "socket socketpair bind listen accept accept4 shutdown getsockname getpeername getsockopt "
    "setsockopt send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg recvmmsg_time64",
    /* IPC, in the sandbox's own namespace */
    "ipc shmget shmat shmdt shmctl semget semop semctl semtimedop semtimedop_time64 msgget msgsnd "
    "msgrcv msgctl mq_open mq_unlink mq_notify mq_getsetattr mq_timedsend mq_timedsend_time64 "
    "mq_timedreceive mq_timedreceive_time64",
};

/* The supervisor hears of these before the kernel carries them out, if the plan says so. */
static const char *const reported_calls[] = {
    [CALL_CONNECT] = "connect",    [CALL_RENAME] = "rename",
    [CALL_RENAMEAT] = "renameat",  [CALL_RENAMEAT2] = "renameat2",
    [CALL_LINK] = "link",          [CALL_LINKAT] = "linkat",
    [CALL_RMDIR] = "rmdir",        [CALL_UNLINKAT] = "unlinkat",
    [CALL_EXECVE] = "execve",      [CALL_EXECVEAT] = "execveat",
    [CALL_ALLOCATE] = "fallocate", [CALL_SET_AFFINITY] = "sched_setaffinity",
    [CALL_SENDTO] = "sendto",      [CALL_CLONE] = "clone",
    [CALL_UNSHARE] = "unshare",    [CALL_PARENT] = "prctl",
};

/* Only with --allow-nested. They need capabilities, which the command has in no namespace but those
 * that it makes itself. */
static const char nesting_calls[] =
    "mount umount umount2 pivot_root chroot setns open_tree move_mount fsopen fsconfig fsmount "
    "fspick mount_setattr statmount listmount setdomainname";

/* Every other family is refused: some, such as AF_VSOCK, ignore the network namespace. */
static const char calls_with_family[] = "socket socketpair";
static const int socket_families[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK};

struct test {
    unsigned argument;
    uint32_t value; /* the argument has any of these bits, or is exactly this */
    bool exact;
};

/* The calls are refused if all the tests hold. */
struct refusal {
    const char *calls;
    int error;
    struct test tests[2];
};

static const struct refusal refusals[] = {
    /* Typing into a terminal, and loading line disciplines. */
    {"ioctl", EPERM, {{1, TIOCSTI, true}}},
    {"ioctl", EPERM, {{1, TIOCLINUX, true}}},
    {"ioctl", EPERM, {{1, TIOCSETD, true}}},
    {0},
};

/* "Not permitted" reads better than "not implemented" for these. */
static const struct refusal mount_refusals[] = {
    {"mount umount2 pivot_root chroot setns", EPERM, {{0}}},
    {0},
};

static const struct refusal offline_refusals[] = {
    {"socket", ENETUNREACH, {{0, AF_INET, true}}},
    {"socket", ENETUNREACH, {{0, AF_INET6, true}}},
    {0},
};

/* In a user namespace of its own the command can give its files capabilities, and an idmapped mount
 * would store those as the real root's. An attribute's name is in memory, so all are refused. */
static const struct refusal capability_refusals[] = {
    {"setxattr lsetxattr fsetxattr", EOPNOTSUPP, {{0}}},
    {0},
};

enum {
    SETS_ID = S_ISUID | S_ISGID,
    /* O_TMPFILE includes O_DIRECTORY, which alone creates nothing. */
    CREATES = O_CREAT | (O_TMPFILE & ~O_DIRECTORY),
};

static const struct refusal setuid_refusals[] = {
    {"chmod fchmod creat mknod", EPERM, {{1, SETS_ID, false}}},
    {"fchmodat fchmodat2 mknodat", EPERM, {{2, SETS_ID, false}}},
    {"open", EPERM, {{1, CREATES, false}, {2, SETS_ID, false}}},
    {"openat", EPERM, {{2, CREATES, false}, {3, SETS_ID, false}}},
    {0},
};

static const struct refusal unreadable_mode_refusals[] = {
    {"openat2", ENOSYS, {{0}}},
    {0},
};
