/* An event loop. Watches and timers are embedded in their owner, which a callback finds again with
 * CONTAINER_OF. A callback may stop and free any watch or timer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

struct watch {
    int fd;
    void (*ready)(struct watch *watch, uint32_t events);
    uint32_t events; /* the loop's; 0 while not watched */
};

struct timer {
    void (*expired)(struct timer *timer);
    int64_t due; /* these three are the loop's; `due` is 0 while stopped */
    struct timer *previous, *next;
};

enum {
    LOOP_BATCH = 64
};

struct loop {
    int epoll;
    struct timer *first, *last; /* soonest first */
    struct epoll_event batch[LOOP_BATCH];
    int batch_size;
    struct watch *prompt;
};

int loop_open(struct loop *loop);
void loop_close(struct loop *loop);
/* Waits for something to happen and runs its callbacks. */
int loop_turn(struct loop *loop);

/* Sets the epoll events to wait for. 0 stops watching: do that before closing the descriptor. */
int loop_watch(struct loop *loop, struct watch *watch, uint32_t events);
/* Like loop_watch for EPOLLIN, for one watch a loop. It is served before all others, and waited for
 * with poll, since epoll drops a waker's request to run the waiter on the waker's own CPU. */
int loop_watch_promptly(struct loop *loop, struct watch *watch);
/* Stops watching, closes the descriptor if there is one, and stores -1. */
void loop_drop(struct loop *loop, struct watch *watch);

/* Starts or restarts a timer, which then fires once. */
void loop_after(struct loop *loop, struct timer *timer, int64_t milliseconds);
void loop_cancel(struct loop *loop, struct timer *timer);

/* Milliseconds on the monotonic clock; never 0. */
int64_t now_ms(void);
