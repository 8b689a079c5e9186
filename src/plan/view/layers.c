/* Which trees the command changes through an overlay, and which stand-ins are part of it. */
#include <errno.h>
#include <unistd.h>

#include "plan/steps.h"
#include "policy/mode.h"
#include "state/live.h"

static void add_layer(struct plan *plan, const char *path, unsigned number) {
    struct view_entry *entry = (struct view_entry *)view_at(&plan->view, path);
    if (!entry || entry->kind != ENTRY_WRITE || !str_eq(entry->path, path))
        return;
    entry->layer = str_fmt(RUN_LAYERS "/%u", number);
    entry->gated = true;
    entry->sealed =
        policy_in_phase(plan->policy, "plan") || (access(path, W_OK) < 0 && errno == EROFS);
}

/* A copy with a granted secret in it stays a read-only mount: a write would copy it to disk. */
static bool is_plain_stand_in(const struct view_entry *entry) {
    struct stat info;
    return entry->origin == FROM_SECRET && !entry->off_disk &&
           (entry->kind == ENTRY_HIDDEN || entry->kind == ENTRY_FILE) &&
           lstat(entry->path, &info) == 0 && S_ISREG(info.st_mode);
}

void plan_layers(struct plan *plan) {
    if (plan->live)
        return;
    add_layer(plan, plan->workspace, 0);
    if (plan->common_dir && !path_within(plan->common_dir, plan->workspace))
        add_layer(plan, plan->common_dir, 1);
    VEC_EACH (entry, &plan->view.entries)
        entry->in_layer = is_plain_stand_in(entry);
}
