/* Looks after an agent's state during one run. Without a profile, these do nothing. */
#pragma once

#include "base/loop.h"
#include "plan/plan.h"
#include "state/live.h"

/* Zero it first. */
struct keeper {
    const struct plan *plan; /* set once there is something to end */
    const char *run, *home;
    int store_lock, run_lock;
    char *login_from;
    struct loop *loop;
    struct timer timer;
};

/* Comes before the sandbox is launched. Calls fail(). */
int keeper_begin(struct keeper *keeper, const struct plan *plan, const struct live_run *live);
/* Comes once the mounts are built. */
void keeper_watch(struct keeper *keeper, struct loop *loop);
/* Comes once the sandbox is gone, while its home is still there. */
void keeper_end(struct keeper *keeper);
