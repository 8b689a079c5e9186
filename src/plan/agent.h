/* What a profile adds to a run's files: the agent's state, and copies of the user's settings. */
#pragma once

#include <sys/types.h>

#include "base/str.h"
#include "catalog/places.h"

struct agent_copy {
    const char *path; /* relative to home */
    const char *content;
    size_t size;
    mode_t mode;
    bool redacted;
    bool made_up; /* of the profile's defaults alone */
};

struct agent_plan {
    const struct profile *profile; /* NULL if the run has none */
    const char *store;             /* this workspace's; see agent/store.h */
    const char *shared;            /* holds the login */
    VEC(struct agent_copy) copies;
    strings left_out; /* settings that have no copy, and why; safe to print */
};

struct plan;

/* Comes once the rest of the view is known. Calls fail(). */
int plan_agent(struct plan *plan);
/* Its second half. */
void plan_agent_settings(struct plan *plan);

/* The folder that holds every profile's stores. */
const char *agents_folder(const struct places *places);
const char *agent_store_for(const struct places *places, const char *profile, const char *workspace,
                            uid_t user);
/* Where a store keeps one of the profile's `folders`. */
const char *agent_folder_in(const char *store, const char *folder);
