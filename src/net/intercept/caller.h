/* Looks at a thread that waits in connect(). Its siblings can change all of this at any moment, so
 * none of it may decide what gets out. */
#pragma once

#include <sys/types.h>

#include "base/notified.h"
#include "net/address.h"
#include "net/judge/blocked.h"

struct caller_socket {
    enum {
        SOCKET_STREAM, /* and ready to connect */
        SOCKET_DATAGRAM,
        SOCKET_OTHER, /* the kernel will answer: not a socket, or connected already */
    } kind;
    bool is_blocking;
    int64_t timeout_ms; /* SO_SNDTIMEO, or 0 */
};

/* -EAFNOSUPPORT unless it is an IP address. */
int caller_destination(const struct notified *call, struct endpoint *to);
/* A copy of one of its descriptors, or a negative errno. */
int caller_descriptor(pid_t thread, int number);
struct caller_socket caller_socket(int descriptor);

void caller_program(pid_t thread, char name[PROGRAM_NAME_SIZE]);
bool caller_has_signal(pid_t thread);
