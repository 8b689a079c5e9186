#include "base/loop.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <time.h>

#include "base/mem.h"

int64_t now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (time.tv_sec * 1000) + (time.tv_nsec / 1000000) + 1;
}

int loop_open(struct loop *loop) {
    *loop = (struct loop){.epoll = epoll_create1(EPOLL_CLOEXEC)};
    return loop->epoll < 0 ? -errno : 0;
}

void loop_close(struct loop *loop) {
    close_fd(&loop->epoll);
}

int loop_watch(struct loop *loop, struct watch *watch, uint32_t events) {
    if (watch == loop->prompt)
        loop->prompt = NULL;
    if (events == watch->events)
        return 0;
    int operation = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event event = {.events = events, .data.ptr = watch};
    if (epoll_ctl(loop->epoll, operation, watch->fd, &event) < 0 && events)
        return -errno;
    watch->events = events;
    for (int i = 0; !events && i < loop->batch_size; i++)
        if (loop->batch[i].data.ptr == watch)
            loop->batch[i].data.ptr = NULL;
    return 0;
}

int loop_watch_promptly(struct loop *loop, struct watch *watch) {
    int error = loop_watch(loop, watch, 0);
    loop->prompt = watch;
    return error;
}

void loop_drop(struct loop *loop, struct watch *watch) {
    loop_watch(loop, watch, 0);
    close_fd(&watch->fd);
}

void loop_cancel(struct loop *loop, struct timer *timer) {
    if (!timer->due)
        return;
    *(timer->previous ? &timer->previous->next : &loop->first) = timer->next;
    *(timer->next ? &timer->next->previous : &loop->last) = timer->previous;
    timer->due = 0;
}

void loop_after(struct loop *loop, struct timer *timer, int64_t milliseconds) {
    loop_cancel(loop, timer);
    timer->due = now_ms() + (milliseconds > 0 ? milliseconds : 0);
    /* Timers of one length arrive in order, so the place is nearly always at the end. */
    struct timer *before = loop->last;
    while (before && before->due > timer->due)
        before = before->previous;
    timer->previous = before;
    timer->next = before ? before->next : loop->first;
    *(before ? &before->next : &loop->first) = timer;
    *(timer->next ? &timer->next->previous : &loop->last) = timer;
}

static int time_to_wait(const struct loop *loop) {
    if (!loop->first)
        return -1;
    int64_t left = loop->first->due - now_ms();
    return left <= 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left;
}

/* Fills the batch. The prompt watch is served on the way. */
static int wait_for_events(struct loop *loop) {
    if (!loop->prompt)
        return epoll_wait(loop->epoll, loop->batch, LOOP_BATCH, time_to_wait(loop));
    struct pollfd both[] = {{loop->prompt->fd, POLLIN, 0}, {loop->epoll, POLLIN, 0}};
    if (poll(both, COUNT(both), time_to_wait(loop)) < 0)
        return -1;
    if (both[0].revents) /* poll's bits are epoll's */
        loop->prompt->ready(loop->prompt, (uint16_t)both[0].revents);
    return both[1].revents ? epoll_wait(loop->epoll, loop->batch, LOOP_BATCH, 0) : 0;
}

int loop_turn(struct loop *loop) {
    int count = wait_for_events(loop);
    if (count < 0)
        return errno == EINTR ? 0 : -errno;
    loop->batch_size = count;
    for (int i = 0; i < count; i++) {
        struct watch *watch = loop->batch[i].data.ptr;
        if (watch)
            watch->ready(watch, loop->batch[i].events);
    }
    loop->batch_size = 0;
    for (int64_t now = now_ms(); loop->first && loop->first->due <= now;) {
        struct timer *timer = loop->first;
        loop_cancel(loop, timer);
        timer->expired(timer);
    }
    return 0;
}
