/* Moves bytes one way between two non-blocking TCP sockets, holding none in berm's own memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buf.h"

enum {
    /* Pipes count against a limit that all the user's processes share. Flows that get none copy. */
    PIPES_MAX = 32
};

struct pipe_pool {
    int spare[PIPES_MAX][2];
    size_t spare_count, lent_count;
};

/* Edge-triggered: the owner sets `can_read` and `can_write` on events, and flow_move clears them.
 */
struct flow_end {
    int socket;
    bool can_read, can_write;
    bool has_ended;       /* the peer will send no more */
    bool has_urgent_data; /* which splice cannot get past */
    int error;            /* the first that the socket gave, as a negative errno */
};

struct flow {
    struct flow_end *from, *to;
    bool is_over; /* the end was passed on, or one side failed */
    uint64_t moved;
    uint64_t allowance;  /* how many more bytes it may take from the socket */
    struct buf inserted; /* berm's own, which go first */
    int pipe[2];         /* borrowed while `piped` is not 0 */
    size_t piped;
};

/* Returns true if it stopped only to give others a turn. */
bool flow_move(struct flow *flow, struct pipe_pool *pool);
/* True if it has stopped for want of an allowance. */
bool flow_awaits_allowance(const struct flow *flow);
/* Shows what is waiting, in memory that lasts until the next call here. Returns its size, or 0. */
size_t flow_peek(struct flow *flow, size_t most, const char **bytes);
/* Throws away bytes that flow_peek has shown. */
void flow_skip(struct flow *flow, size_t size);
/* Drops whatever is under way. */
void flow_stop(struct flow *flow, struct pipe_pool *pool);

void flow_end_failed(struct flow_end *end, int error);
void pipe_pool_close_spares(struct pipe_pool *pool);
