/* Puts the agent's state folders into the view. */
#include "base/diag.h"
#include "plan/steps.h"
#include "policy/mode.h"
#include "state/state.h"

const char *agents_folder(const struct places *places) {
    return path_join(places->state, "agents");
}

const char *agent_store_for(const struct places *places, const char *profile, const char *workspace,
                            uid_t user) {
    return str_fmt("%s/%s/%s", agents_folder(places), profile,
                   path_name(cache_store_for(places, workspace, user).folder));
}

const char *agent_folder_in(const char *store, const char *folder) {
    return str_fmt("%s/folders/%.8s-%.100s", store, digest_of(folder, strlen(folder)),
                   path_name(path_join("/", folder)));
}

static const char *path_inside(const struct plan *plan, const char *folder) {
    const char *moved = places_expand(plan->places, path_join("~", folder));
    return path_within(moved, plan->places->home)
               ? path_join(plan->home, path_below(moved, plan->places->home))
               : moved;
}

/* --hide is about the host's folder, which is not there anyway. What it would have kept out goes.
 */
static void settle_hides(struct plan *plan, const char *path) {
    const struct view_entry *hide = view_at(&plan->view, path);
    if (!hide || hide->kind != ENTRY_HIDDEN || hide->origin != FROM_PROTECTION ||
        path_within(plan->home, hide->path))
        return;
    struct view rest = {.pins = plan->view.pins};
    VEC_EACH (entry, &plan->view.entries)
        if (!path_within(entry->path, hide->path))
            VEC_PUSH(&rest.entries, *entry);
    if (view_shows_host(&rest, hide->path))
        return;
    plan->view = rest;
    settle_hides(plan, path);
}

static int check_private(const struct plan *plan, const char *path) {
    const struct view_entry *there = view_at(&plan->view, path);
    if (!there || there->kind == ENTRY_PRIVATE || there->kind == ENTRY_MEMORY)
        return 0;
    return fail("the profile %s keeps the agent's own state in %s, but %s is taken (%s)\n"
                "grant something narrower, or leave the profile out",
                plan->agent.profile->name, shown(path), shown(there->path),
                there->why ?: "by the sandbox");
}

int plan_agent(struct plan *plan) {
    const struct profile *profile = plan->policy->profile;
    if (!profile)
        return 0;
    struct agent_plan *agent = &plan->agent;
    agent->profile = profile;
    agent->store =
        agent_store_for(plan->places, profile->name, plan->workspace, plan->identity.uid);
    agent->shared = str_fmt("%s/login-%u", path_parent(agent->store), plan->identity.uid);
    if (profile->patterns.count > 0 && check_private(plan, plan->home) < 0)
        return -1;
    plan_agent_settings(plan);
    VEC_EACH (folder, &profile->folders)
        settle_hides(plan, path_inside(plan, *folder));
    VEC_EACH (folder, &profile->folders) {
        const char *path = path_inside(plan, *folder);
        if (check_private(plan, path) < 0)
            return -1;
        VEC_EACH (entry, &plan->view.entries)
            if (entry->kind == ENTRY_LINK && path_within(path_parent(path), entry->path))
                return fail("the profile %s keeps the agent's own state in %s, but %s is a link\n"
                            "name its target in a copy of the profile: berm profile %s",
                            profile->name, shown(path), shown(entry->path), profile->name);
        view_add(&plan->view,
                 (struct view_entry){ENTRY_PRIVATE, FROM_CONFIG, path,
                                     str_fmt("%s's state, kept for this workspace", profile->name),
                                     .from = agent_folder_in(agent->store, *folder)});
    }
    return 0;
}
