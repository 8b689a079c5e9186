#include "audit/programs/endings.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "audit/log/fields.h"
#include "audit/log/fold.h"

enum {
    SHORT_MS = 50,
    WATCHED_MAX = 512
};

struct watched {
    struct watch watch;
    pid_t pid;
    struct watched *next;
};

static struct endings {
    struct loop *loop;
    struct timer timer;
    struct buf young; /* of struct process */
    struct watched *watched;
    size_t count;
} endings;

static void ended(struct watch *watch, uint32_t events) {
    (void)events;
    struct watched *process = CONTAINER_OF(watch, struct watched, watch);
    AUTO_BUF struct buf fields = {0};
    field_number(&fields, "pid", (uint64_t)process->pid);
    fold_add(FOLD_END, "", &fields, (struct amounts){0});
    struct watched **link = &endings.watched;
    while (*link != process)
        link = &(*link)->next;
    *link = process->next;
    endings.count--;
    loop_drop(endings.loop, watch);
    free(process);
}

static void watch_survivors(struct timer *timer) {
    (void)timer;
    const struct process *young = (void *)endings.young.data;
    for (size_t i = 0; i < endings.young.size / sizeof(*young) && endings.count < WATCHED_MAX;
         i++) {
        int handle = (int)syscall(SYS_pidfd_open, young[i].host, 0);
        if (handle < 0)
            continue;
        struct watched *process = xalloc(sizeof(*process));
        *process = (struct watched){{handle, ended, 0}, young[i].pid, endings.watched};
        endings.watched = process;
        endings.count++;
        (void)loop_watch(endings.loop, &process->watch, EPOLLIN);
    }
    buf_resize(&endings.young, 0);
}

void endings_begin(struct loop *loop) {
    endings = (struct endings){.loop = loop, .timer.expired = watch_survivors};
}

void endings_watch(const struct process *process) {
    buf_add(&endings.young, process, sizeof(*process));
    if (!endings.timer.due)
        loop_after(endings.loop, &endings.timer, SHORT_MS);
}

void endings_end(void) {
    while (endings.watched)
        ended(&endings.watched->watch, 0);
    if (endings.loop)
        loop_cancel(endings.loop, &endings.timer);
    buf_free(&endings.young);
}
