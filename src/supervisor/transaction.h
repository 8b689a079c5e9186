/* What a run does to the workspace: where its writes go, and what becomes of them at the end. */
#pragma once

#include "changes/set.h"
#include "plan/plan.h"
#include "state/live.h"
#include "supervisor/attend.h"

struct transaction {
    enum {
        WRITES_DIRECT,
        WRITES_OWN_SET,
        WRITES_SESSION,
        WRITES_THROWN_AWAY,
    } writes;
    struct change_set set;   /* the run's, or the session's */
    struct change_set below; /* a session that is only read */
    int index;               /* git's, as it was at the start */
    bool untouched;          /* set by transaction_has_work */
};

/* All of these call fail(). */

/* Points the plan's layers at the session, if there is one. It may wait for that. */
int transaction_prepare(struct transaction *transaction, struct plan *plan, const char *command);
/* Before the command starts. From here on, its changes outlive berm. */
int transaction_begin(struct transaction *transaction, const struct live_run *run);
/* Once no command runs. False if the run's own layer is empty, so that nothing will be read. */
bool transaction_has_work(struct transaction *transaction, const struct plan *plan);
/* After that and, if it has work, once the sandbox is gone. `why_all` says why nothing may land, or
 * is NULL. */
int transaction_end(struct transaction *transaction, const struct plan *plan,
                    const struct live_run *run, const char *why_all);

/* Why a run that ended like this lands nothing, or NULL. */
const char *reason_to_hold(const struct plan *plan, const struct outcome *outcome, bool failed);
