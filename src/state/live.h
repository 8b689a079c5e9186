/* The folder of a running sandbox. Its supervisor holds a lock on it, so a folder that can be
 * locked is no longer in use. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "base/str.h"
#include "catalog/places.h"

/* The run's change set, in its folder. Once that has its record, a sweep moves it to the state
 * folder's own `changes`, so that killing berm loses nothing. */
#define RUN_LAYERS "changes"
/* What the run leaves for the next one to remove. No sandbox sees it. */
#define RUN_SPENT "spent"

/* The private home, in the run's folder. If the run is killed, a sweep moves it to where the link
 * RUN_HEIR leads, if there is one. */
#define RUN_HOME "home"
#define RUN_HEIR "heir"

struct live_run {
    const char *id;
    const char *path;
    int dir; /* holds the lock */
    /* Set by the caller: the folders that berm makes in it, as relative paths, and their owner. */
    strings skeleton;
    strings
        covered; /* those of them that have a mount on top, so that the command cannot touch them */
    uid_t owner;
    /* If set, is shown each `name` in `dir` that live_run_end removes, with its relative path. */
    void (*left)(int dir, const char *name, const char *path);
    bool emptied, reusable;
};

/* Making and removing folders is a large part of a short run, so an ended run leaves its emptied
 * skeleton, and the next run takes that over if it needs the same one. Calls fail(). */
int live_run_create(const struct places *places, struct live_run *run);
/* The part of live_run_end that may come while the run's mounts still exist. */
void live_run_empty(struct live_run *run);
void live_run_end(struct live_run *run);
bool live_run_has_changes(const struct places *places, const char *id);
/* Moves the run's change set out. Returns a negative errno. */
int live_run_keep_changes(const struct places *places, const char *id);
/* Removes the folders of runs that have ended, or were killed. */
void live_runs_sweep(const struct places *places);

struct live_info {
    const char *id;
    const char *workspace;
    const char *command;
    time_t started;
};
typedef VEC(struct live_info) live_infos;

/* Makes the run known to `berm runs`, and returns the socket that `berm exec` connects to. */
int live_run_publish(const struct live_run *run, const struct live_info *info);

/* Oldest first. */
live_infos live_runs(const struct places *places);
int live_run_connect(const struct places *places, const char *id);
