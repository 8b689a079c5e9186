#include "landing/settle.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "audit/events.h"
#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "changes/tree.h"
#include "gate/gate.h"
#include "landing/choice.h"
#include "landing/history.h"
#include "landing/meanwhile.h"
#include "landing/progress.h"
#include "landing/rights.h"
#include "landing/session.h"
#include "state/written.h"

enum {
    LISTED_MAX = 20000
};

struct pass {
    struct settlement *settlement;
    struct verdict blocking; /* `found`, less what is forced */
    struct choice choice;
    struct tally tally;
    bool *listed[2]; /* for each hold of `found` and `judged` */
    struct buf approvals;
    strings with_secrets; /* accepted files that `berm diff --landed` must not show */
    strings edits;        /* see edits_store */
};

static const char *logged_path(const struct change_set *set, const char *path) {
    const char *below = path_below(path, set->workspace);
    return below && *below ? below : path;
}

static void log_taken(void *context, const struct change *change) {
    const struct settlement *settlement = context;
    audit_changes(&(struct audit_change){logged_path(settlement->review.set, change->path),
                                         change_verb(change),
                                         settlement->undo_id ? AUDIT_UNDONE : AUDIT_LANDED, NULL,
                                         NULL},
                  changes_in(&settlement->review, change) - 1);
}

/* True the first time that it is asked about a hold. */
static bool is_new(struct pass *pass, const struct hold *hold) {
    struct review *review = &pass->settlement->review;
    bool judged = hold->kind < HOLD_STAND_IN;
    const struct verdict *verdict = judged ? &review->judged : &pass->blocking;
    if (!pass->listed[judged])
        pass->listed[judged] = keep_alloc(verdict->holds.count);
    bool *listed = &pass->listed[judged][hold - verdict->holds.at];
    return !*listed && (*listed = true);
}

static void approve(struct pass *pass, const struct change *change) {
    struct settlement *settlement = pass->settlement;
    struct review *review = &settlement->review;
    const struct hold *hold = verdict_on(&review->judged, change);
    if (!hold)
        return;
    gate_approve(review->places, review->set, change, &pass->approvals);
    if (pass->with_secrets.count < LISTED_MAX && verdict_has_secret(&review->judged, change))
        VEC_PUSH(&pass->with_secrets, str_dup(change->path));
    if (is_new(pass, hold))
        VEC_PUSH(&settlement->accepted, hold);
}

static int visit_accepted(void *context, struct change *change) {
    struct pass *pass = context;
    struct verdict *judged = &pass->settlement->review.judged;
    if (choice_takes(&pass->choice, change) == TAKE_NONE ||
        (!verdict_on(judged, change) && !verdict_reaches_into(judged, change->path))) {
        pass->tally.bare = false;
        return WALK_SKIP;
    }
    if (tally_visit(&pass->tally, change))
        approve(pass, change);
    return WALK_ON;
}

static int leave_accepted(void *context, struct change *change) {
    struct pass *pass = context;
    if (tally_leave(&pass->tally, change))
        approve(pass, change);
    return 0;
}

static void count_left(struct pass *pass, const struct change *change) {
    struct settlement *settlement = pass->settlement;
    const struct hold *holds[] = {verdict_on(&pass->blocking, change),
                                  verdict_on(&settlement->review.judged, change)};
    settlement->left_named += choice_names(&pass->choice, change);
    if (pass->edits.count < LISTED_MAX && is_edit(change))
        VEC_PUSH(&pass->edits, str_dup(change->path));
    ARRAY_EACH (hold, holds)
        if (*hold && is_new(pass, *hold))
            VEC_PUSH(&settlement->waiting, *hold);
    const struct hold *hold = holds[0] ? holds[0] : holds[1];
    if (settlement->review.judge)
        audit_change(&(struct audit_change){
            logged_path(settlement->review.set, change->path), change_verb(change),
            hold && hold->kind == HOLD_CONFLICT ? AUDIT_CONFLICT : AUDIT_HELD,
            hold ? hold->why : NULL, NULL});
}

static int visit_left(void *context, struct change *change) {
    struct pass *pass = context;
    if (tally_visit(&pass->tally, change))
        count_left(pass, change);
    return WALK_ON;
}

static int leave_left(void *context, struct change *change) {
    struct pass *pass = context;
    if (tally_leave(&pass->tally, change))
        count_left(pass, change);
    return 0;
}

static int landing_failed(const struct landing *landing, int error, bool rolled_back) {
    const struct change_set *set = landing->source;
    const char *fix = shortage_fix(error);
    const char *where = landing->failed_at ? shown_in(set, landing->failed_at) : "the changes";
    if (landing->journal.phase == PHASE_RECORDING) {
        say("the changes have landed, but berm undo is not ready for them: %s\n"
            "%s; the next berm command goes on with it",
            strerror(-error), fix);
        return 0;
    }
    if (!rolled_back)
        return fail_errno(error,
                          "stopped in the middle of applying %s: %m\n"
                          "%s; the next berm command finishes the job or rolls it back",
                          where, fix);
    return fail_errno(error,
                      "cannot apply %s: %m\n"
                      "nothing has changed, and nothing is lost; %s, then: berm %s %s",
                      where, fix, set_leads_back(set) ? "undo" : "apply", shown(set_name(set)));
}

static const char *digest_in_layer(const struct change_set *set) {
    struct stat after = {0};
    struct stat before = {0};
    AUTO_CLOSE int index = *set->index_was ? tree_find(set, AFTER, set->index_path, &after) : -1;
    if (index < 0 || !S_ISREG(after.st_mode) ||
        (lstat(set->index_path, &before) == 0 && same_file(&before, &after)))
        return "";
    AUTO_CLOSE int file = open_path(fd_path(index).text, O_RDONLY);
    return index_digest(file);
}

static int land(struct pass *pass) {
    struct settlement *settlement = pass->settlement;
    struct change_set *set = settlement->review.set;
    struct landing landing = {.places = settlement->review.places, .source = set};
    landing.back = (struct change_set){.kind = settlement->undo_id ? SET_UNDONE : SET_LANDED,
                                       .id = settlement->undo_id ? settlement->undo_id : set->id,
                                       .bytes = settlement->review.displaced,
                                       .index_was = digest_in_layer(set)};
    VEC_EACH (path, &pass->with_secrets)
        VEC_PUSH(&landing.back.stand_ins, {*path, "", 0});
    int error = landing_begin(&landing);
    if (error == 0 && (error = gate_note_approvals(&landing.back, &pass->approvals)) == 0)
        error = landing_plan(&landing, &pass->choice);
    int stuck = landing_perform(&landing);
    error = error < 0 ? error : landing.error;
    int result = stuck < 0 || error < 0
                     ? landing_failed(&landing, stuck < 0 ? stuck : error, stuck == 0)
                     : 0;
    settlement->overtaken = landing.skipped > 0;
    if (stuck == 0 && error == 0 && set_is_empty(&landing.back))
        (void)set_remove(&landing.back);
    landing_close(&landing);
    return result;
}

static void choose(struct pass *pass) {
    struct settlement *settlement = pass->settlement;
    struct review *review = &settlement->review;
    VEC_EACH (hold, &review->found.holds)
        if (hold->kind != HOLD_CONFLICT || !settlement->force)
            VEC_PUSH(&pass->blocking.holds, *hold);
    pass->choice =
        (struct choice){{&pass->blocking, settlement->reach == LAND_ALL ? NULL : &review->judged},
                        settlement->paths,
                        log_taken,
                        settlement};
    /* With too many conflicts to list, the stand-ins may be missing from the list as well. */
    bool has_stand_ins = review->set->stand_ins.count > 0 && !set_leads_back(review->set);
    if ((review->found.overflowed && (!settlement->force || has_stand_ins)) ||
        (review->judged.everything && settlement->reach == LAND_ORDINARY))
        settlement->reach = LAND_NOTHING;
}

static int find_change(void *context, struct change *change) {
    if (path_within(change->path, context) && change_is_real(change))
        return -EEXIST;
    return path_within(change->path, context) || path_within(context, change->path) ? WALK_ON
                                                                                    : WALK_SKIP;
}

static bool has_landed(const struct change_set *set, const char *path) {
    struct stat before = {0};
    struct stat after = {0};
    AUTO_CLOSE int was = tree_find(set, BEFORE, path, &before);
    AUTO_CLOSE int is = tree_find(set, AFTER, path, &after);
    return was < 0 ? is < 0 : is >= 0 && same_file(&before, &after);
}

static void log_noted(struct settlement *settlement) {
    const struct change_set *set = settlement->review.set;
    VEC_EACH (trigger, &settlement->review.judged.noted) {
        trigger->landed = has_landed(set, trigger->path);
        if (trigger->landed)
            written_note(settlement->review.places, set->workspace, trigger->path, trigger->digest,
                         set->id);
        audit_change(&(struct audit_change){logged_path(set, trigger->path), trigger->verb,
                                            trigger->landed ? AUDIT_LANDED : AUDIT_HELD,
                                            trigger->why, trigger->digest});
    }
}

static int gravest_first(const void *a, const void *b) {
    const struct hold *first = *(const struct hold *const *)a;
    const struct hold *second = *(const struct hold *const *)b;
    return first->kind != second->kind ? (int)first->kind - (int)second->kind
                                       : strcmp(first->path, second->path);
}

static int cannot_read(const struct change_set *set, int error) {
    const char *name = shown(set_name(set));
    return fail_errno(error,
                      "cannot compare the changes of %s with %s: %m\n"
                      "they are kept in %s\n%s, then look: berm diff %s",
                      name, shown(set->workspace), shown(set->folder), shortage_fix(error), name);
}

/* Linked worktrees land in one git folder, so they also take the turn of the tree that has it. */
static int repository_turn(const struct places *places, const struct change_set *set) {
    VEC_EACH (root, &set->roots) {
        if (!root->is_git_dir)
            continue;
        const char *dot_git = strstr(str_fmt("%s/", root->path), "/.git/");
        const char *owner =
            dot_git ? keep_copy(root->path, strlen(root->path) + 1 - strlen(dot_git)) : root->path;
        return str_eq(owner, set->workspace) ? -1 : workspace_turn(places, owner);
    }
    return -1;
}

int settle(struct settlement *settlement) {
    struct review *review = &settlement->review;
    struct change_set *set = review->set;
    struct pass pass = {.settlement = settlement};
    claim_own_files();
    progress_allow();
    unsigned mark = shortage_mark();
    AUTO_CLOSE int turn =
        settlement->reach == LAND_NOTHING ? -1 : workspace_turn(review->places, set->workspace);
    AUTO_CLOSE int git_turn = turn < 0 ? -1 : repository_turn(review->places, set);
    int error = turn < -1 ? turn : git_turn < -1 ? git_turn : set_open(set);
    if (error < 0 || (error = set_review(review)) < 0)
        return cannot_read(set, error);
    VEC_EACH (path, &settlement->paths)
        if (set_walk(set, &(struct walker){find_change, NULL, (void *)*path}) == 0)
            VEC_PUSH(&settlement->unmatched, *path);
    choose(&pass);
    if (settlement->reach == LAND_ALL && review->judged.holds.count > 0)
        (void)set_walk(set, &(struct walker){visit_accepted, leave_accepted, &pass});
    pass.listed[1] = NULL;
    pass.tally = (struct tally){0};
    if ((error = shortage_since(mark)) < 0)
        return cannot_read(set, error);
    bool lands = settlement->reach != LAND_NOTHING;
    if (settlement->undo_id)
        gate_revoke(review->places, set);
    error = lands && (review->changes > 0 || review->touches) ? land(&pass) : 0;
    buf_free(&pass.approvals);
    if (error < 0)
        return -1;
    log_noted(settlement);
    if (review->changes > 0 &&
        (error = set_walk(set, &(struct walker){visit_left, leave_left, &pass})) < 0)
        return cannot_read(set, error);
    settlement->left = pass.tally.count;
    settlement->landed =
        review->changes > settlement->left ? review->changes - settlement->left : 0;
    if (settlement->waiting.at)
        qsort(settlement->waiting.at, settlement->waiting.count, sizeof(void *), gravest_first);
    if (settlement->left == 0 && (lands || !*set->session))
        (void)set_remove(set);
    else if (!set_leads_back(set))
        edits_store(set, &pass.edits);
    close_fd(&git_turn);
    close_fd(&turn);
    if (settlement->landed > 0)
        history_trim(review->places, set->workspace);
    return 0;
}

int settle_and_log(struct settlement *settlement) {
    (void)audit_resume(settlement->review.places, logging_run(settlement->review.set));
    int result = settle(settlement);
    audit_suspend();
    return result;
}
