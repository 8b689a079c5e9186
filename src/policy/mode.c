#include "policy/mode.h"

#include <unistd.h>

#include "base/diag.h"

#define FOR_SHELL "berm shell"
#define FOR_AGENT "an interactive agent"

static const enum key_id network_keys[] = {KEY_NET, KEY_ALLOW, KEY_ALLOW_PRIVATE, KEY_PUBLISH};

bool policy_in_phase(const struct policy *policy, const char *phase) {
    const char *chosen = policy_value(policy, KEY_PHASE);
    return str_eq(chosen ? chosen : "edit", phase);
}

static const struct setting *holds_back(const struct policy *policy) {
    if (policy_is_on(policy, KEY_HOLD))
        return policy_setting(policy, KEY_HOLD);
    const struct setting *session = policy_setting(policy, KEY_SESSION);
    return session ? session : policy_setting(policy, KEY_PHASE);
}

static bool is_network_key(enum key_id key) {
    ARRAY_EACH (row, network_keys)
        if (*row == key)
            return true;
    return false;
}

static void prefer_live(struct policy *policy, const char *origin) {
    if (!policy_setting(policy, KEY_LIVE) && !policy_is_locked(policy, KEY_LIVE) &&
        !holds_back(policy) && !policy_is_on(policy, KEY_ALLOW_NESTED))
        VEC_PUSH(&policy->in_force, {KEY_LIVE, "true", origin});
}

void policy_drop_profile(struct policy *policy) {
    settings kept = {0};
    VEC_EACH (setting, &policy->in_force) {
        const struct key *key = &keys[setting->key];
        bool restricts = key->amount || (key->tightest && (str_eq(key->tightest, "*") ||
                                                           str_eq(key->tightest, setting->value)));
        if (restricts || !setting_is_from_profile(setting))
            VEC_PUSH(&kept, *setting);
    }
    policy->in_force = kept;
    policy->profile = NULL;
}

static void cut_off(struct policy *policy, bool heed_flags) {
    policy_drop_profile(policy);
    bool online = false;
    VEC_EACH (setting, &policy->in_force)
        online |= heed_flags && is_network_key(setting->key) && setting_is_flag(setting);
    settings kept = {0};
    VEC_EACH (setting, &policy->in_force)
        if (setting->key == KEY_SECRET ? heed_flags && setting_is_flag(setting)
                                       : online || !is_network_key(setting->key))
            VEC_PUSH(&kept, *setting);
    if (!online)
        VEC_PUSH(&kept, {KEY_NET, "off", "the phase validate"});
    policy->in_force = kept;
}

void policy_cut_off(struct policy *policy) {
    cut_off(policy, false);
}

int policy_settle_mode(struct policy *policy) {
    const struct setting *live = policy_setting(policy, KEY_LIVE);
    const struct setting *holding = holds_back(policy);
    if (holding && policy_is_on(policy, KEY_LIVE)) {
        if (setting_is_flag(live) && setting_is_flag(holding))
            return fail("--live writes straight through, and %s holds changes back\n"
                        "leave one of them out",
                        holding->origin);
        if (setting_is_flag(live))
            notice("ignored --live, because of %s", holding->origin);
        VEC_PUSH(&policy->in_force, {KEY_LIVE, "false", holding->origin});
    }
    if (policy_in_phase(policy, "validate"))
        cut_off(policy, true);
    if (policy->profile && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        prefer_live(policy, FOR_AGENT);
    return 0;
}

void policy_prefer_live(struct policy *policy) {
    prefer_live(policy, FOR_SHELL);
}

bool setting_is_preference(const struct setting *setting) {
    return str_eq(setting->origin, FOR_SHELL) || str_eq(setting->origin, FOR_AGENT);
}
