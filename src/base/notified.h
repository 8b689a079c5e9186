/* A system call that waits for the supervisor's answer. The caller's other threads can change its
 * memory at any moment, so what is read here gives attribution and fast errors, and never decides
 * what is allowed. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum call_kind {
    CALL_CONNECT = 1,
    CALL_RENAME,
    CALL_RENAMEAT,
    CALL_RENAMEAT2,
    CALL_LINK,
    CALL_LINKAT,
    CALL_RMDIR,
    CALL_UNLINKAT, /* only of a folder */
    CALL_EXECVE,
    CALL_EXECVEAT,
    CALL_ALLOCATE,
    CALL_SENDTO,       /* only with an address of the size of an IP one */
    CALL_SET_AFFINITY, /* never reported: the filter allows it, or makes it do nothing */
    CALL_CLONE,        /* these two only for a new user namespace, which is refused either way */
    CALL_UNSHARE,
    CALL_PARENT, /* prctl(PRCTL_BERM), from a berm inside; the kernel has no such option */
};

/* Sets of them. */
enum {
    CALLS_CONNECT = 1 << CALL_CONNECT,
    CALLS_RENAME = 1 << CALL_RENAME | 1 << CALL_RENAMEAT | 1 << CALL_RENAMEAT2,
    CALLS_LINK = 1 << CALL_LINK | 1 << CALL_LINKAT,
    CALLS_RMDIR = 1 << CALL_RMDIR | 1 << CALL_UNLINKAT,
    CALLS_EXEC = 1 << CALL_EXECVE | 1 << CALL_EXECVEAT,
    CALLS_SENDTO = 1 << CALL_SENDTO,
    CALLS_ALLOCATE = 1 << CALL_ALLOCATE,
    CALLS_NEW_USERS = 1 << CALL_CLONE | 1 << CALL_UNSHARE,
    CALLS_PARENT = 1 << CALL_PARENT,
};

enum {
    PRCTL_BERM = 0x6265726d, /* "berm" */
    PARENT_UNHEARD = 0xbe7,  /* its errno where no call is reported */
};

struct notified {
    int listener;
    uint64_t id;
    pid_t thread; /* as the supervisor numbers it */
    enum call_kind kind;
    unsigned pointer_size; /* of the caller's ABI */
    uint64_t args[6];
};

/* These answer the call, and return false if the caller no longer waits. */
bool notified_go_on(const struct notified *call);
/* The kernel does not carry the call out. `result` is its value, or a negative errno. */
bool notified_return(const struct notified *call, int result);

/* Ask after reading about the thread: if it has ended, its number may be another's. */
bool notified_waits(const struct notified *call);

/* Returns how many bytes it read, which is fewer at the end of a mapping, or a negative errno. */
ssize_t notified_read(const struct notified *call, uint64_t pointer, void *out, size_t size);
int notified_read_path(const struct notified *call, uint64_t pointer, char out[PATH_MAX]);
