/* Connects from the host, without blocking. */
#pragma once

#include "base/loop.h"
#include "net/judge/judge.h"

enum {
    DIAL_ATTEMPTS = 4
};

struct dial {
    struct loop *loop;
    struct judge *judge;
    struct endpoint to;
    /* A client that believes itself connected will not try a name's other addresses, so the dial
     * does, if this one fails or is slow. */
    bool may_fall_back;
    enum screening screening; /* that the connection gets; another address must need no more */
    /* Gets the connected socket or a negative errno, once, and never from within dial_start. */
    void (*done)(struct dial *dial, int socket);

    struct attempt {
        struct watch watch;
        struct dial *dial;
    } attempts[DIAL_ATTEMPTS];
    struct address others[DIAL_ATTEMPTS - 1];
    size_t other_count, others_tried;
    bool has_others;
    int error;
    struct timer patience;
};

/* The caller fills in the first six fields and has judged `to`. Returns the socket or the error if
 * the outcome is known at once, and otherwise -EINPROGRESS. */
int dial_start(struct dial *dial);
/* Ends a dial that is in progress. */
void dial_cancel(struct dial *dial);
