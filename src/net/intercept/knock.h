/* Hears of connections without seccomp, for hosts whose only listener is taken, as WSL2's is.
 *
 * Routing rules keep the kernel from answering for an outside address, and a raw socket shows the
 * supervisor each SYN. It judges and dials as for a notified call. Then it either opens a door and
 * sends the SYN again, marked, or answers with a reset. None of this is part of the boundary: the
 * namespace has no way out, whatever happens here. */
#pragma once

#include "net/intercept/doors.h"

struct knocks {
    struct doors *doors;
    struct knock_socket {
        struct knocks *knocks;
        struct watch watch;
    } v4, v6;
    struct list waiting; /* for their dials */
};

/* The caller fills in `doors`. `sibling` is any socket inside. A negative errno on failure. */
int knocks_start(struct knocks *knocks, int sibling);
void knocks_close(struct knocks *knocks);
