/* berm profile, and a profile's part of berm explain. */
#include <stdio.h>

#include "agent/store.h"
#include "base/diag.h"
#include "cli/cli.h"
#include "cli/setup/agents.h"

static int list_profiles(const struct places *places) {
    strings names = profile_names(places);
    VEC_EACH (name, &names) {
        struct profile profile;
        if (profile_find(places, *name, true, &profile) < 0)
            return -1;
        printf("%-12s %s\n", *name, profile.file ? shown(profile.file) : "built in");
    }
    return 0;
}

int command_profile(char **args) {
    bool built_in = take_switch(args, "--built-in");
    struct places places;
    if (places_find(&places) < 0)
        return -1;
    const char *name = args[0];
    if (!name)
        return list_profiles(&places);
    if (refuse_operands("profile", &(strings){(const char **)args + 1, args[1] != NULL, 0}) < 0 ||
        profile_check_name(&name) < 0)
        return -1;
    struct profile profile = {0};
    if (!built_in && profile_find(&places, name, true, &profile) < 0)
        return -1;
    /* In `berm profile NAME >~/.config/berm/profiles/NAME.yaml`, the shell has emptied the file. */
    for (const struct builtin_profile *row = builtin_profiles; row->name; row++)
        if (str_eq(row->name, name) && (!profile.text || !*profile.text))
            profile.text = row->text;
    if (!profile.text)
        return fail("no profile '%s' is built in\nthe profiles are listed by: berm profile", name);
    fputs(profile.text, stdout);
    return 0;
}

static void add_rows(strings *lines, const char *label, const strings *texts) {
    VEC_EACH (text, texts)
        VEC_PUSH(lines, str_fmt("  %-10s %s", text == texts->at ? label : "", *text));
}

static const char *fate_of(const struct policy *policy, const struct setting *option) {
    VEC_EACH (setting, &policy->in_force)
        if (setting->key == option->key && str_eq(setting->value, option->value))
            return option->key == KEY_ALLOW ? "on the allowlist" : "in force";
    VEC_EACH (setting, &policy->overruled)
        if (setting->key == option->key && str_eq(setting->value, option->value))
            return "refused: " SYSTEM_POLICY " locks it";
    if (option->key == KEY_ALLOW)
        return str_eq(policy_value(policy, KEY_NET), "off") ? "out of reach: the network is off"
                                                            : "joins the allowlist, with --allow";
    return option->key == KEY_SECRET || option->key == KEY_ENV ? "not set" : "set otherwise";
}

static void explain_options(const struct plan *plan, strings *lines) {
    for (enum key_id key = 0; key < KEY_COUNT; key++) {
        strings rows = {0};
        VEC_EACH (option, &plan->agent.profile->options)
            if (option->key == key)
                VEC_PUSH(&rows,
                         str_fmt("%-44s %s", shown(option->value), fate_of(plan->policy, option)));
        add_rows(lines, key == KEY_ALLOW ? "hosts" : keys[key].name, &rows);
    }
}

static void explain_state(const struct agent_plan *agent, strings *lines) {
    strings state = {0}, copies = {0}, login = {0};
    VEC_EACH (folder, &agent->profile->folders)
        VEC_PUSH(&state, str_fmt("~/%s/", shown(*folder)));
    VEC_EACH (pattern, &agent->profile->patterns)
        VEC_PUSH(&state, str_fmt("~/%s", shown(*pattern)));
    if (state.count > 0)
        VEC_PUSH(&state, str_fmt("kept for this workspace in %s", shown(agent->store)));
    add_rows(lines, "state", &state);
    VEC_EACH (copy, &agent->copies)
        if (!copy->made_up)
            VEC_PUSH(&copies, str_fmt("~/%-42s a copy%s", shown(copy->path),
                                      copy->redacted ? "; secrets removed" : ""));
    VEC_EACH (text, &agent->left_out)
        VEC_PUSH(&copies, *text);
    add_rows(lines, "settings", &copies);
    strings defaults = {0};
    VEC_EACH (file, &agent->profile->defaults)
        VEC_EACH (line, &file->keys)
            VEC_PUSH(&defaults, str_fmt("~/%-42s %s", shown(file->path), shown(*line)));
    add_rows(lines, "defaults", &defaults);
    stored_texts shared;
    (void)texts_read(agent->shared, &store_login_record, &shared);
    VEC_EACH (file, &agent->profile->login)
        VEC_PUSH(&login, str_fmt("~/%-42s %s; workspaces share %s", shown(file->path),
                                 texts_find(&shared, file->path) ? "stored" : "none yet",
                                 shown(strings_join(&file->keys, ", "))));
    add_rows(lines, "login", &login);
}

strings explain_agent(const struct plan *plan) {
    const struct profile *profile = plan->agent.profile;
    strings lines = {0};
    if (!profile)
        return lines;
    VEC_PUSH(&lines, str_fmt("\nProfile %s (%s)", profile->name,
                             profile->file ? shown(profile->file) : "built in"));
    explain_options(plan, &lines);
    explain_state(&plan->agent, &lines);
    VEC_PUSH(&lines,
             "  On a terminal the run is --live, unless another setting has a say in that.");
    return lines;
}
