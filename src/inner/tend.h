/* Runs an inner command as a child, on the same streams and terminal, and ends what it leaves. */
#pragma once

#include "inner/compare.h"

struct tended {
    int status;     /* as wait(2) gives it */
    int exec_error; /* errno, if the command could not be started */
    bool out_of_time;
};

/* False under another sandbox that has its own pids, but not its own /proc. */
bool tend_sees_processes(void);

/* Calls fail(). */
int tend(const struct comparison *comparison, char *const *argv, struct tended *tended);
