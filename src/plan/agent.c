/* Puts the agent's state folders into the view. */
#include "base/diag.h"
#include "configs/secrets/agent_redact.h"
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

static const char *line_starting(const char *text, const char *start) {
    const char *found = strstr(text, str_fmt("\n%s", start));
    return str_after(text, start) ? text : found ? found + 1 : NULL;
}

static const char *with_line(const char *text, const char *line) {
    const char *dot = memrchr(line, '.', strcspn(line, "="));
    const char *table = dot ? keep_copy(line, (size_t)(dot - line)) : NULL;
    if (!table || line_starting(text, str_fmt("%s.", table)))
        return str_fmt("%s\n%s", line, text);
    const char *header = line_starting(text, str_fmt("[%s]", table));
    if (!header)
        return str_fmt("%s\n[%s]\n%s\n", text, table, dot + 1);
    const char *end = strchrnul(header, '\n');
    return str_fmt("%.*s\n%s%s", (int)(end - text), text, dot + 1, end);
}

static void add_defaults(struct agent_plan *agent, const struct profile_file *file) {
    struct agent_copy *copy = NULL;
    VEC_EACH (each, &agent->copies)
        copy = str_eq(each->path, file->path) ? each : copy;
    if (!copy) {
        VEC_PUSH(&agent->copies, {file->path, "", .mode = 0600, .made_up = true});
        copy = &agent->copies.at[agent->copies.count - 1];
    }
    /* TOML lets nothing be set twice, so a line that does not fit is one that the user has set. */
    VEC_EACH (line, &file->keys) {
        const char *text = with_line(copy->content, *line);
        copy->content = is_toml(text) ? text : copy->content;
    }
    copy->size = strlen(copy->content);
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
    VEC_EACH (file, &profile->defaults)
        add_defaults(agent, file);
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
