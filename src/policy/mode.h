/* The keys that say what becomes of a run's writes, read together. */
#pragma once

#include "policy/policy.h"

/* A run without a phase is in "edit". */
bool policy_in_phase(const struct policy *policy, const char *phase);

/* Whatever holds changes back wins over `live`; as two flags, they are an error. Takes the network
 * and secrets from `validate`, except for those that flags ask for, and the profile. A profile on a
 * terminal prefers `live`. Calls fail(). */
int policy_settle_mode(struct policy *policy);
/* The same for `validate`, whatever the flags say. */
void policy_cut_off(struct policy *policy);

/* Takes away all that the profile gave. Its restrictions stay. */
void policy_drop_profile(struct policy *policy);

/* Turns `live` on, unless a setting or a lock has a say in it. */
void policy_prefer_live(struct policy *policy);
/* True for a `live` that berm chose by itself, and that nobody asked for. */
bool setting_is_preference(const struct setting *setting);
