#include "net/relay/bulk.h"

#include <sched.h>

#include "base/mem.h"

enum {
    CHECK_MS = 20
};

static bool set_policy(int policy) {
    return sched_setscheduler(0, policy, &(struct sched_param){0}) == 0;
}

void bulk_end(struct bulk *bulk) {
    if (bulk->loop)
        loop_cancel(bulk->loop, &bulk->check);
    if (bulk->is_yielding)
        set_policy(SCHED_OTHER);
    *bulk = (struct bulk){0};
}

static void on_check(struct timer *timer) {
    struct bulk *bulk = CONTAINER_OF(timer, struct bulk, check);
    if (bulk->has_moved)
        loop_after(bulk->loop, timer, CHECK_MS);
    else
        bulk_end(bulk);
    bulk->has_moved = false;
}

void bulk_note(struct bulk *bulk, struct loop *loop) {
    bulk->has_moved = true;
    if (bulk->loop)
        return;
    bulk->loop = loop;
    bulk->check.expired = on_check;
    /* A policy that the user chose stays. */
    bulk->is_yielding = sched_getscheduler(0) == SCHED_OTHER && set_policy(SCHED_BATCH);
    loop_after(loop, &bulk->check, CHECK_MS);
}
