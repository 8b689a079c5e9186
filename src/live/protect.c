/* Chooses the shield for each trigger that is in place. */
#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/diag.h"
#include "base/fs.h"
#include "live/parts.h"

enum {
    OVERLAYS_MAX = 12,               /* further folders are read-only */
    PLANNED_MAX = SHIELDS_MAX - 128, /* the rest is for what the user makes meanwhile */
    HOMES_MAX = 2000,
};

/* --live is the way out where overlays do not work, so it must not depend on them. */
static bool can_hold_layers(const char *state) {
    static const long kinds[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                 F2FS_SUPER_MAGIC, TMPFS_MAGIC};
    struct statfs disk;
    if (statfs(state, &disk) < 0 || (getxattr(state, "user.berm", NULL, 0) < 0 && errno == ENOTSUP))
        return false;
    ARRAY_EACH (kind, kinds)
        if (disk.f_type == *kind)
            return true;
    return false;
}

static size_t depth_of(const char *path) {
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static int shallowest_first(const void *a, const void *b) {
    const char *one = ((const struct found_trigger *)a)->path;
    const char *other = ((const struct found_trigger *)b)->path;
    return (depth_of(one) > depth_of(other)) - (depth_of(one) < depth_of(other))
               ?: strcmp(one, other);
}

void protect_survey(struct warden *warden, trigger_list *found) {
    if (found->at)
        qsort(found->at, found->count, sizeof(*found->at), shallowest_first);
    VEC_EACH (trigger, found) {
        if (trigger->home && warden->homes.count == HOMES_MAX)
            warden->inventory.cut = true;
        else if (trigger->home)
            strings_add_once(&warden->homes, trigger->home);
    }
    warden->survey = gate_survey(&warden->job, &warden->homes);
    warden->inventory.cut |= !gate_survey_is_whole(warden->survey);
}

static void add_guarded(void *list, const char *path, const char *why) {
    VEC_PUSH((trigger_list *)list, {.path = path, .why = why});
}

static bool is_shielded(const struct warden *warden, const char *path) {
    for (size_t i = 0; i < warden->shield_count; i++)
        if (path_within(path, warden->shields[i].path))
            return true;
    return false;
}

static void add_overlay(struct warden *warden, struct plan *plan, struct shield *shield,
                        const struct stat *info) {
    const char *path = str_dup(shield->path);
    const char *layer = overlay_layer(warden, warden->overlays.count);
    bool idmapped = view_at(&plan->view, path)->idmapped;
    view_add(&plan->view, (struct view_entry){.kind = ENTRY_WRITE,
                                              .origin = FROM_WORKSPACE,
                                              .path = path,
                                              .source = *info,
                                              .idmapped = idmapped,
                                              .layer = layer,
                                              .may_seal = true});
    VEC_PUSH(&warden->overlays, {path, layer});
    shield->kind = SHIELD_OVERLAY;
}

/* False if there is no room for it. */
static bool protect(struct warden *warden, struct plan *plan, const struct found_trigger *trigger,
                    bool has_layers) {
    struct stat info;
    const struct set_root *root = set_root_of(&warden->tree, trigger->path);
    if (!root || str_eq(root->path, trigger->path) || is_shielded(warden, trigger->path) ||
        lstat(trigger->path, &info) < 0 || is_in_package(path_below(trigger->path, root->path)))
        return true;
    stamp_add(&warden->inventory, trigger->path, info.st_ino, nanoseconds(info.st_ctim));
    if (warden->shield_count == PLANNED_MAX)
        return false;
    struct shield *shield = shield_add(warden, trigger->path, trigger->why, &info);
    shield->is_config = trigger->is_config && S_ISREG(info.st_mode);
    if (shield->is_config && policy_is_on(plan->policy, KEY_NOTIFY))
        plan->reported |= CALLS_RENAME;
    if (shield->kind != SHIELD_SEAL)
        return true;
    /* git no longer writes to its own other folders. */
    bool is_written = !str_ends(shield->path, "/branches") && !str_ends(shield->path, "/remotes");
    if (S_ISDIR(info.st_mode) && has_layers && is_written && !trigger->is_opaque &&
        warden->overlays.count < OVERLAYS_MAX)
        add_overlay(warden, plan, shield, &info);
    else
        view_pin(&plan->view, path_parent(trigger->path));
    return true;
}

void protect_plan(struct warden *warden, struct plan *plan, const trigger_list *found) {
    trigger_list all = *found;
    gate_each_guarded(warden->survey, add_guarded, &all);
    if (all.at)
        qsort(all.at, all.count, sizeof(*all.at), shallowest_first);
    bool has_layers = can_hold_layers(plan->places->state);
    size_t left_out = 0;
    VEC_EACH (trigger, &all)
        left_out += !protect(warden, plan, trigger, has_layers);
    view_finish(&plan->view);
    if (left_out > 0 || warden->inventory.cut)
        VEC_PUSH(&plan->notices,
                 "the workspace has too many triggers or folders for --live to protect them all\n"
                 "a deeper one that the command changes is moved to review, but a script that it "
                 "names may not be; to avoid that, choose a smaller --workspace");
}

static const char *kind_in_words(const struct shield *shield) {
    return shield->kind == SHIELD_GRANTED   ? "writable"
           : shield->kind == SHIELD_OVERLAY ? "overlay"
           : shield->is_config              ? "checked"
                                            : "read-only";
}

strings warden_explain(const struct warden *warden) {
    strings lines = {0};
    if (!warden)
        return lines;
    VEC_PUSH(&lines, "\nTriggers (to let the command change one: --write PATH)");
    for (size_t i = 0; i < warden->shield_count; i++) {
        const struct shield *shield = &warden->shields[i];
        VEC_PUSH(&lines, str_fmt("  %-10s %-44s %s", kind_in_words(shield), shown(shield->path),
                                 shield->why));
    }
    VEC_PUSH(&lines,
             "  Changes in an overlay are judged at the end. A checked git config takes harmless\n"
             "  edits only. A new trigger is moved to review, after a moment on the host.\n"
             "  Commits, and secrets in files, are not checked, and there is no undo.");
    return lines;
}
