/* The stages by which init builds the sandbox. Those that return int call fail(). */
#pragma once

#include "plan/plan.h"
#include "sandbox/diagnose.h"
#include "state/live.h"

/* One descriptor for each entry of the view: a detached mount, or -1. After those come, for each
 * entry with a layer, that layer's folder and then its earlier layers. */
typedef VEC(int) sources;

/* Where init puts the view together: any folder that exists and that no source is needed from. */
#define STAGE "/dev"

/* Makes a layer's folders, its top like that of the tree below. */
int layer_prepare(const struct plan *plan, const struct view_entry *entry, const char *folder);
/* Returns the overlay of `entry`, detached. `parts` are its layer and the earlier ones. */
int layer_mount(const struct plan *plan, const struct view_entry *entry, int stage, int tree,
                const int *parts);
const char *diagnose_layer(const struct plan *plan, int error);

/* Makes the run's private folders. */
int sources_prepare(const struct plan *plan, const struct live_run *run);
/* Root does this before the namespaces exist, since only it can idmap; otherwise init does. */
int sources_open(const struct plan *plan, const struct live_run *run, sources *opened);
void sources_close(sources *opened);

/* Inside, a folder that the command cannot open. It keeps each cover, named by its entry's index.
 */
#define COVERS "/.berm"

/* Builds the view on an empty root and moves into it. `landlock` collects a rule for each part. */
int mounts_build(const struct plan *plan, sources *opened, int landlock, strings *notices);

/* Moves init into the namespace that sandbox_create_network made. */
int join_network(int control);

/* -1 in `*ruleset` if the plan has no Landlock; the other two then do nothing. */
int landlock_begin(int abi, int *ruleset);
enum landlock_grant {
    MAY_READ,
    MAY_WRITE,
    MAY_CONNECT
};
int landlock_allow(int ruleset, int abi, int fd, enum landlock_grant grant);
int landlock_enforce(int ruleset);

/* Gives up every power, for good. `*listener` is -1 if no call is reported. */
int lockdown(const struct plan *plan, int landlock, int *listener);
/* In a command's process. A debugger may be left the one capability that attaching needs. */
int lockdown_command(bool for_debugging);

struct init_start {
    const struct plan *plan;
    const struct live_run *run;
    sources opened;
    int control, job;
};
_Noreturn void init_main(struct init_start *start);
