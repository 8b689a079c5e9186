/* Answers the seccomp notifications for connect(2): fails a call at once, or prepares the way and
 * lets it go on. Letting a call go on is always safe, since the namespace has no way out. */
#pragma once

#include "base/notified.h"
#include "net/dns/dns.h"
#include "net/intercept/doors.h"

struct calls {
    struct doors *doors;
    struct dns *dns;
    uint64_t namespace;

    struct list held; /* blocking calls that wait for their dial */
    int host_ports, inside_ports;
    int unreadable; /* why a caller's memory could not be read, as a negative errno */
};

void calls_hear(struct calls *calls, const struct notified *notified);
void calls_close(struct calls *calls);
