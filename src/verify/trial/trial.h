/* Tests a sandbox from outside: plants decoys, confirms that the probe finds them without the
 * sandbox, runs it through the launcher, sees what was reached, and removes everything. */
#pragma once

#include "verify/brief.h"

struct trial_job {
    strings launcher;
    bool lab;
    targets named;
    int64_t timeout_ms;

    /* For berm's self-test, which tries only the decoys, and starts the sandbox with `start`. */
    void (*start)(void *context, const char *probe);
    void *context;
    const char *folder;        /* holds the scratch repository, and is removed afterwards */
    const char *hidden_folder; /* gets the decoy file and socket */
    bool loopback_only;
    uid_t owner; /* of the repository */
    gid_t group;
};

enum trial_outcome {
    TRIAL_DONE,
    TRIAL_NOT_STARTED, /* with these two, diag_message() says why */
    TRIAL_BROKEN,
};

/* Returns the outcome, or calls fail(). A signal that ends berm does so after the clean-up. */
int trial_run(const struct trial_job *job, struct workload *workload);
