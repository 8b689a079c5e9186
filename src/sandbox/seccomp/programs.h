/* The seccomp programs, which generate.c writes at build time. */
#pragma once

#include <linux/filter.h>

#include "base/notified.h"

/* A verdict that reports a call carries its kind. */
extern const struct sock_fprog filter_usual;
/* For when the command's files are root's on the host: it cannot make them setuid or setgid. */
extern const struct sock_fprog filter_without_setuid;
/* The same two for --allow-nested. bubblewrap needs openat2, whose mode no filter can read. So the
 * second leaves that call to the gate, which holds setuid files. */
extern const struct sock_fprog filter_nesting, filter_nesting_gated;

/* For an inner run's --net off, on top of the sandbox's own filter: it refuses IP sockets. */
extern const struct sock_fprog filter_offline;

struct reported_number {
    uint32_t abi;
    int number;
    enum call_kind kind;
};
extern const struct reported_number reported_numbers[]; /* ends with a zeroed row */
