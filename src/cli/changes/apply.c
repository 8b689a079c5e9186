/* berm apply, discard and undo. */
#include "audit/events.h"
#include "base/diag.h"
#include "base/shortage.h"
#include "cli/changes/pick.h"
#include "landing/late_writes.h"
#include "landing/rights.h"
#include "landing/session.h"
#include "landing/settle.h"

enum {
    EXIT_SOME_LEFT = 1
};

/* The latest time at which an undo put files back in this workspace. */
static void allow_for_undos(const struct places *places, struct change_set *set) {
    change_sets all = sets_list(places, NULL);
    VEC_EACH (undo, &all)
        if (undo->kind == SET_UNDONE && str_eq(undo->workspace, set->workspace) &&
            undo->since > set->restored)
            set->restored = undo->since;
}

/* Locks the set that the arguments mean. `*set` is NULL if none waits. */
static int take_waiting(char **args, struct pick *pick, struct change_set **set) {
    claim_own_files();
    if (pick_sets(args, pick) < 0)
        return -1;
    if ((*set = pick->sets.at))
        return pick_lock(pick, *set);
    notice("no changes are waiting");
    return 0;
}

int command_apply(char **args) {
    struct pick pick = {"apply", {PICK_WAITING}, {PICK_WAITING}, .takes_paths = true};
    bool force = take_switch(args, "--force");
    struct change_set *set = NULL;
    if (take_waiting(args, &pick, &set) < 0)
        return -1;
    if (!set)
        return pick.paths.count > 0 ? EXIT_SOME_LEFT : 0;
    allow_for_undos(&pick.invocation.places, set);
    struct settlement settlement = {
        .review = {&pick.invocation.places, set, .judge = *set->session},
        .reach = LAND_ALL,
        .paths = pick.paths,
        .force = force};
    if (settle_and_log(&settlement) < 0)
        return -1;
    if (settlement.left_named > 0)
        diag_set_quiet(false);
    settlement_tell(&settlement, NULL);
    VEC_EACH (path, &settlement.unmatched)
        say("%s has no change to %s", shown(set_name(set)), shown_in(set, *path));
    return settlement.left_named + settlement.unmatched.count > 0 ? EXIT_SOME_LEFT : 0;
}

static int relabel(struct change_set *set, enum set_kind kind) {
    set->kind = kind;
    set->began = wall_clock();
    int error = set_write(set);
    if (error < 0)
        return fail_errno(error, "cannot write to %s: %m\n%s, and try again", shown(set->folder),
                          shortage_fix(error));
    return 0;
}

int command_discard(char **args) {
    struct pick pick = {"discard", {PICK_WAITING}, {PICK_WAITING}, .takes_paths = false};
    struct change_set *set = NULL;
    int result = take_waiting(args, &pick, &set);
    if (result < 0 || !set)
        return result;
    const char *name = shown(set_name(set));
    if (relabel(set, SET_DISCARDED) < 0)
        return -1;
    (void)audit_resume(&pick.invocation.places, logging_run(set));
    audit_change(&(struct audit_change){".", "all that waited", AUDIT_DISCARDED, NULL, NULL});
    audit_suspend();
    notice("discarded %s\nuntil berm gc, this brings it back: berm undo %s", name, set->id);
    return 0;
}

static int undo_discard(const struct pick *pick, struct change_set *set) {
    change_sets all = sets_list(&pick->invocation.places, NULL);
    if (pick_lock(pick, set) < 0)
        return -1;
    VEC_EACH (other, &all) /* a new session may have taken the name */
        if (other->kind == SET_WAITING && str_eq(other->session, set->session) &&
            str_eq(other->workspace, set->workspace))
            set->session = "";
    if (relabel(set, SET_WAITING) < 0)
        return -1;
    const char *name = shown(set_name(set));
    notice("%s is waiting again\nlook: berm diff %s    accept: berm apply %s", name, name, name);
    return 0;
}

/* 1 if an undo would bring in what nobody has reviewed, which this then tells. */
static int was_written_late(struct change_set *set) {
    const char *path = NULL;
    int error = set_open(set);
    if (error < 0 || (error = late_write_find(set, &path)) < 0)
        return fail_errno(error, "cannot read %s: %m\n%s, and try again", shown(set->folder),
                          shortage_fix(error));
    if (path)
        say("not undone: %s was written after its folder had been moved away,\n"
            "as a --live sandbox that was working there can do\n"
            "look: berm diff --landed %s    undo all the same: berm undo %s --force",
            shown_in(set, path), set->id, set->id);
    return path != NULL;
}

int command_undo(char **args) {
    const unsigned past = PICK_LANDED | PICK_DISCARDED;
    struct pick pick = {"undo", {past | PICK_UNDONE}, {past}, .takes_paths = false};
    bool force = take_switch(args, "--force");
    claim_own_files();
    if (pick_sets(args, &pick) < 0)
        return -1;
    const struct places *places = &pick.invocation.places;
    if (pick.sets.count == 0) {
        say("there is nothing to undo");
        return EXIT_SOME_LEFT;
    }
    if (pick.sets.at->kind == SET_DISCARDED)
        return undo_discard(&pick, pick.sets.at);
    const char *id = new_set_id(places);
    size_t undone = 0;
    size_t left = 0;
    VEC_EACH (set, &pick.sets) { /* one for each time that a part of the run landed */
        int late = pick_lock(&pick, set) < 0 ? -1 : force ? 0 : was_written_late(set);
        if (late < 0)
            return -1;
        left += (size_t)late;
        if (late)
            break;
        allow_for_undos(places, set);
        struct settlement settlement = {
            .review = {places, .set = set}, .reach = LAND_ALL, .force = force, .undo_id = id};
        if (settle_and_log(&settlement) < 0)
            return -1;
        if (settlement.left > 0) {
            diag_set_quiet(false);
            settlement_tell(&settlement, NULL);
        }
        undone += settlement.landed;
        left += settlement.left;
    }
    if (undone > 0)
        notice("undid %zu change%s\nto take this back in turn: berm undo %s", undone,
               undone == 1 ? "" : "s", id);
    return left > 0 ? EXIT_SOME_LEFT : 0;
}
