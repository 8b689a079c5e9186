/* The policy in force: the system's file, the user's, the workspace's, --policy files, then flags.
 */
#pragma once

#include "catalog/places.h"
#include "policy/profile.h"
#include "policy/setting.h"

#define SYSTEM_POLICY "/etc/berm/berm.yaml"
#define WORKSPACE_POLICY "berm.yaml"

struct policy {
    const char *workspace; /* free of links */
    const char *cwd;       /* free of links; NULL if the current folder is gone */
    settings in_force;
    strings files;        /* those that were read, in order */
    strings parent_files; /* those among them that lie above the workspace, and only tighten */
    struct {
        const char *path;   /* NULL if the workspace has no policy file */
        const char *digest; /* of the bytes that were read */
        bool trusted;
        settings loosening; /* what needs trust; in force only with it */
    } local;
    bool is_narrowed; /* by another source's `allow` or `net: off`, which an `allow` would widen */
    settings
        overruled; /* the workspace's and the profile's settings that the system's locks refuse */
    const struct profile *profile; /* or NULL */
};

/* Calls fail(). */
int policy_load(const struct places *places, const settings *flags, struct policy *policy);

/* The setting that counts for a single-valued key, or NULL. */
const struct setting *policy_setting(const struct policy *policy, enum key_id key);
/* Its value, or the key's default. */
const char *policy_value(const struct policy *policy, enum key_id key);
bool policy_is_on(const struct policy *policy, enum key_id key);
/* Every setting of a list key. */
settings policy_list(const struct policy *policy, enum key_id key);

bool policy_is_locked(const struct policy *policy, enum key_id key);

const char *user_policy_path(const struct places *places);

/* For a berm inside a sandbox: the outer run trusts the workspace's file with this digest. */
void policy_take_as_trusted(const char *digest);

/* Pins the content of the workspace's file as it was read, or takes the pin away. */
int policy_trust(const struct places *places, const struct policy *policy);
int policy_distrust(const struct places *places, const char *workspace);
