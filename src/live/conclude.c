/* The end of a live run: the last sweep, and the same settlement as after any other. */
#include <unistd.h>

#include "audit/events.h"
#include "base/diag.h"
#include "base/fs.h"
#include "base/shortage.h"
#include "landing/rights.h"
#include "landing/settle.h"
#include "live/parts.h"

struct logging {
    const struct change_set *set;
    struct verdict *verdict, *logged;
    struct buf *withheld;
};

static int log_held(void *context, struct change *change) {
    const struct logging *logging = context;
    const struct hold *hold = verdict_on(logging->verdict, change);
    if (hold)
        gate_withhold(change, logging->withheld);
    if (hold && !is_folder(&change->new) && !verdict_on(logging->logged, change))
        audit_change(&(struct audit_change){path_below(change->path, logging->set->workspace)
                                                ?: change->path,
                                            change_verb(change), AUDIT_HELD, hold->why, NULL});
    return WALK_ON;
}

/* A folder such as .vscode that was made only for what has been taken out of it. */
static void remove_husks(const struct warden *warden, const char *path) {
    const struct set_root *root = set_root_of(&warden->tree, path);
    for (path = path_parent(path); root && !str_eq(path, root->path); path = path_parent(path)) {
        const char *relative = path_below(path, root->path);
        if (inventory_folder(&warden->inventory, path) || strstr(path, "/.git/") ||
            (!trigger_find(relative).trigger && !trigger_below(relative).trigger))
            return;
        AUTO_CLOSE int dir = open_no_links(AT_FDCWD, path_parent(path), O_PATH, 0);
        if (unlinkat(dir, path_name(path), AT_REMOVEDIR) < 0)
            return;
    }
}

/* What the command did in the overlays has yet to be judged. */
static int judge_rest(struct warden *warden, struct change_set *set, const char **why_all) {
    struct verdict taken = {0};
    struct verdict verdict = {0};
    (void)verdict_load(&taken, set);
    (void)verdict_load(&verdict, set);
    struct gate_job job = {
        .places = warden->places, .set = set, .strict = warden->is_strict, .verdict = &verdict};
    int error = set_open(set);
    if (error < 0 || (error = gate_judge_apart(&job, warden->survey, &warden->commits)) < 0)
        return error;
    *why_all = *why_all ?: verdict.everything;
    AUTO_BUF struct buf withheld = {0};
    struct logging logging = {set, &verdict, &taken, &withheld};
    (void)set_walk(set, &(struct walker){log_held, NULL, &logging});
    return verdict_store(&verdict, set) ?: gate_note_withheld(&job, &withheld);
}

static int settle_set(struct warden *warden, struct change_set *set, const char *why_all) {
    int error = judge_rest(warden, set, &why_all);
    if (error < 0)
        return fail_errno(error, "cannot check the changes that were held: %m\nthey are kept in %s",
                          shown(set->folder));
    struct settlement settlement = {.review = {.places = warden->places, .set = set},
                                    .reach = why_all ? LAND_NOTHING : LAND_ORDINARY};
    if (settle(&settlement) < 0)
        return -1;
    if (settlement.landed > 0) /* from an overlay */
        VEC_EACH (home, &warden->homes)
            strings_add_once(&warden->revived, *home);
    VEC_EACH (hold, &settlement.waiting)
        remove_husks(warden, (*hold)->path);
    if (!warden->plan && settlement.left > 0)
        notice("a live run in %s was killed; berm has now checked what it left",
               shown(set->workspace));
    settlement_tell(&settlement, why_all);
    const char *earlier = path_join(set->folder, "earlier");
    if (settlement.left > 0 && access(earlier, F_OK) == 0)
        notice("earlier versions of these files are in %s", shown(earlier));
    return 0;
}

struct novelty {
    const struct gate *known;
    bool found;
};

static void note_novelty(void *context, const char *path, const char *why) {
    struct novelty *novelty = context;
    struct stat info;
    (void)why;
    novelty->found |= lstat(path, &info) == 0 && !gate_leads_to(novelty->known, path, info.st_mode);
}

/* An old commit vouches for a trigger, but not for what the command put where that leads. True if
 * anything more was taken. */
static bool sweep_after_revived(struct warden *warden) {
    if (warden->revived.count == 0)
        return false;
    const struct gate *survey = gate_survey(&warden->job, &warden->revived);
    struct novelty novelty = {warden->survey, false};
    gate_each_guarded(survey, note_novelty, &novelty);
    size_t taken = warden->taken;
    if (novelty.found) {
        warden->survey = survey;
        scanner_sweep(warden);
        verdicts_give(warden, true);
    }
    return warden->taken > taken;
}

/* `*error` is set if the warden's folder still holds some of it. */
static int hand_over(struct warden *warden, const char *why_all, int *error) {
    struct change_set set;
    *error = custody_hand_over(warden, &set);
    int result = *error < 0 || set.dir < 0 ? 0 : settle_set(warden, &set, why_all);
    set_close(&set);
    return *error == 0 ? result
                       : fail_errno(*error,
                                    "cannot move what was held out of %s: %m\n"
                                    "free some space; the next berm command goes on with it",
                                    shown(warden->custody.folder));
}

int warden_conclude(struct warden *warden, const char *why_all) {
    claim_own_files();
    free_pointer(&warden->lost);
    warden->lost = NULL;
    unsigned mark = shortage_mark();
    scanner_sweep(warden);
    verdicts_give(warden, true);
    int error = 0;
    int result = hand_over(warden, why_all, &error);
    if (result == 0 && sweep_after_revived(warden))
        result = hand_over(warden, why_all, &error);
    if (warden->lost)
        return fail("%s\nit is still in the workspace: check it, or remove it; the next berm "
                    "command tries again",
                    warden->lost);
    if (shortage_since(mark))
        return fail_errno(shortage_since(mark),
                          "cannot search all of the workspace for new triggers: %m\n"
                          "%s; the next berm command tries again",
                          shortage_fix(shortage_since(mark)));
    if (error == 0)
        records_remove(warden);
    return result;
}
