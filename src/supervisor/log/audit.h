/* The run's log and baseline, as the supervisor opens and closes them. What happens in between is
 * told through audit/events.h. */
#pragma once

#include "base/loop.h"
#include "base/notified.h"
#include "sandbox/sandbox.h"
#include "supervisor/attend.h"

/* With --fail-on, for a command that itself succeeded. */
enum {
    EXIT_FAIL_ON = 123
};

/* `what` is "held" or "anomaly". */
bool fails_on(const struct policy *policy, const char *what);

struct audited_run {
    const struct plan *plan;
    const struct live_run *live;
    const struct sandbox *sandbox;
    struct loop *loop;
    char *const *argv;
    const struct mask *mask;
};

/* While init builds the mounts. Calls fail(): a run that cannot be logged does not start. */
int audit_begin(const struct audited_run *given);
/* Once the boundary stands. `heard`: there is a listener. Calls fail(). */
int audit_ready(bool heard);
/* Answers a notified exec. */
void audit_hear(const struct notified *call);
/* `berm exec` is about to start this. Kept memory. */
void audit_entered(const char *const *argv);
/* As soon as the command has ended. */
void audit_command_ended(const struct attendant *attendant);
/* For live_run's `left`. */
void audit_left(int dir, const char *name, const char *path);
/* After everything else. `result` is negative after fail(), and is returned. --fail-on changes the
 * outcome's status, for anomalies and for held changes that audit_change was told of. */
int audit_end(int result, struct outcome *outcome);
