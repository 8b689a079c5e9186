#include "cli/changes/pick.h"

#include <errno.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/shortage.h"
#include "changes/tree.h"
#include "landing/history.h"
#include "landing/settle.h"
#include "state/live.h"

enum {
    PREFIX_LEAST = 4,
    LISTED_MAX = 10,
    COMMAND_SHOWN = 60
};

static const char *describe(const char *name, time_t time, const char *command) {
    char when[32] = "";
    struct tm local;
    if (localtime_r(&time, &local))
        (void)strftime(when, sizeof(when), "%F %T", &local);
    return str_fmt("%s  %s  %s%s", shown(name), when,
                   shown(str_fmt("%.*s", COMMAND_SHOWN, command)),
                   strlen(command) > COMMAND_SHOWN ? "..." : "");
}

const char *describe_set(const struct change_set *set) {
    return describe(set_name(set), set->began / 1000000000, set->command);
}

static bool is_here(const struct pick *pick, const char *workspace) {
    const char *here = pick->invocation.policy.workspace;
    return path_within(here, workspace) || path_within(workspace, here);
}

static bool is_named(const struct pick *pick, const struct change_set *set, const char *name) {
    return (strlen(name) >= PREFIX_LEAST && str_after(set->id, name)) ||
           (*name && str_eq(set->session, name) && is_here(pick, set->workspace));
}

static change_sets matching(const struct pick *pick, const change_sets *all, const char *name,
                            unsigned kinds) {
    change_sets sets = {0};
    VEC_EACH (set, all)
        if ((kinds & 1U << set->kind) &&
            (name ? is_named(pick, set, name) : is_here(pick, set->workspace)) &&
            !(set_leads_back(set) && set->since == 0) && !set_is_empty(set))
            VEC_PUSH(&sets, *set);
    return sets;
}

/* The gated runs that are under way here, or the one that `name` means. */
static strings running(const struct pick *pick, const char *name) {
    const struct places *places = &pick->invocation.places;
    live_infos runs = live_runs(places);
    strings lines = {0};
    VEC_EACH (run, &runs)
        if (name ? strlen(name) >= PREFIX_LEAST && str_after(run->id, name)
                 : is_here(pick, run->workspace) && live_run_has_changes(places, run->id))
            VEC_PUSH(&lines,
                     str_fmt("%s  (still running)", describe(run->id, run->started, run->command)));
    return lines;
}

static int changed_in_other(void *context, struct change *change) {
    struct stat before = {0};
    struct stat after = {0};
    if (!change_is_real(change))
        return WALK_ON;
    AUTO_CLOSE int was = tree_find(context, BEFORE, change->path, &before);
    AUTO_CLOSE int is = tree_find(context, AFTER, change->path, &after);
    if (was < 0 && is < 0)
        return WALK_SKIP;
    bool same = was >= 0 && is >= 0 && same_file(&before, &after);
    bool folders = S_ISDIR(after.st_mode) && is_folder(&change->new);
    return same || folders ? WALK_ON : -EEXIST;
}

static bool overlap(struct change_set *first, struct change_set *second) {
    bool found = set_open(first) == 0 && set_open(second) == 0 &&
                 set_walk(first, &(struct walker){changed_in_other, NULL, second}) == -EEXIST;
    set_close(first);
    set_close(second);
    return found;
}

static int ask_for_id(const struct pick *pick, const char *why, const change_sets *sets,
                      strings lines) {
    VEC_EACH (set, sets)
        if (lines.count < LISTED_MAX)
            strings_add_once(&lines, describe_set(set));
    return fail("%s\n%s\nsay which: berm %s ID", why, strings_join(&lines, "\n"), pick->command);
}

static int pick_latest(struct pick *pick, const change_sets *all) {
    ARRAY_EACH (kinds, pick->unnamed)
        if (pick->sets.count == 0)
            pick->sets = matching(pick, all, NULL, *kinds);
    strings under_way = running(pick, NULL);
    if (under_way.count > 0)
        return ask_for_id(pick, "a run in this workspace has yet to end", &pick->sets, under_way);
    if (pick->sets.count == 0)
        return 0;
    struct change_set *latest = pick->sets.at;
    VEC_EACH (other, &pick->sets)
        if (other != latest && latest->kind == SET_WAITING && overlap(latest, other))
            return ask_for_id(pick, "several runs are waiting to change the same path", &pick->sets,
                              under_way);
    notice("chose %s%s", describe_set(latest),
           latest->kind == SET_WAITING && pick->sets.count > 1
               ? str_fmt("\n%zu more %s waiting; see: berm gc --dry-run", pick->sets.count - 1,
                         pick->sets.count > 2 ? "are" : "is")
               : "");
    return 0;
}

/* Workspaces above and below this one may have sessions of the same name. */
static int pick_workspace(struct pick *pick, const char *name) {
    change_sets own = {0};
    strings workspaces = {0};
    VEC_EACH (set, &pick->sets) {
        if (!str_eq(set->session, name))
            continue;
        strings_add_once(&workspaces, shown(set->workspace));
        if (str_eq(set->workspace, pick->invocation.policy.workspace))
            VEC_PUSH(&own, *set);
    }
    if (own.count > 0)
        pick->sets = own;
    else if (workspaces.count > 1)
        return fail("several workspaces have a session called '%s'\n%s\nsay which: --workspace DIR",
                    shown(name), strings_join(&workspaces, "\n"));
    return 0;
}

static int pick_named(struct pick *pick, const change_sets *all, const char *name) {
    ARRAY_EACH (kinds, pick->named)
        if (pick->sets.count == 0)
            pick->sets = matching(pick, all, name, *kinds);
    if (pick_workspace(pick, name) < 0)
        return -1;
    VEC_EACH (set, &pick->sets)
        if (!str_eq(set->id, pick->sets.at->id) && !str_eq(set->session, name))
            return ask_for_id(pick, str_fmt("'%s' fits several runs", shown(name)), &pick->sets,
                              (strings){0});
    if (pick->sets.count > 0)
        return 0;
    if (running(pick, name).count > 0)
        return fail("%s is still running\nits changes can be seen once it has ended", shown(name));
    if (matching(pick, all, name, PICK_DISCARDED).count > 0)
        return fail("%s was discarded\nto bring it back: berm undo %s", shown(name), shown(name));
    VEC_EACH (set, all)
        if (is_named(pick, set, name))
            return 0;
    return fail("berm keeps no changes of a run or session called '%s'\n"
                "to list what it keeps: berm gc --dry-run",
                shown(name));
}

static bool looks_like_id(const char *word) {
    return strlen(word) >= PREFIX_LEAST && !word[strspn(word, "0123456789abcdef")];
}

/* The first operand, unless it is a path. */
static const char *name_given(const struct pick *pick, const change_sets *all, char **args) {
    const strings *operands = &pick->invocation.operands;
    if (operands->count == 0 || !pick->takes_paths)
        return operands->count ? operands->at[0] : NULL;
    const char *first = operands->at[0];
    for (; *args && *args != first; args++)
        if (str_eq(*args, "--"))
            return NULL;
    VEC_EACH (set, all)
        if (is_named(pick, set, first))
            return first;
    return looks_like_id(first) && access(first, F_OK) < 0 ? first : NULL;
}

static int choose_sets(char **args, struct pick *pick) {
    struct invocation *invocation = &pick->invocation;
    strings damaged = {0};
    if (invocation_load(args, OPERANDS_ANYWHERE, invocation) < 0)
        return -1;
    VEC_EACH (flag, &invocation->flags)
        if (flag->key != KEY_WORKSPACE && flag->key != KEY_QUIET)
            return fail("berm %s has no option %s\nsee: berm %s --help", pick->command,
                        flag->origin, pick->command);
    live_runs_sweep(&invocation->places);
    change_sets all = sets_list(&invocation->places, &damaged);
    VEC_EACH (folder, &damaged)
        notice("cannot read the record in %s; its files are still there", shown(*folder));
    const char *name = name_given(pick, &all, args);
    strings rest = {invocation->operands.at + (name != NULL),
                    invocation->operands.count - (name != NULL), 0};
    if (!pick->takes_paths && refuse_operands(pick->command, &rest) < 0)
        return -1;
    const char *cwd =
        invocation->policy.cwd ? invocation->policy.cwd : invocation->policy.workspace;
    VEC_EACH (path, &rest)
        VEC_PUSH(&pick->paths, path_clean(path_join(cwd, *path)));
    if ((name ? pick_named(pick, &all, name) : pick_latest(pick, &all)) < 0)
        return -1;
    change_sets chosen = {0};
    VEC_EACH (set, &pick->sets)
        if (str_eq(set->id, pick->sets.at->id) && set->kind == pick->sets.at->kind)
            VEC_PUSH(&chosen, *set);
    pick->sets = chosen;
    return 0;
}

int pick_sets(char **args, struct pick *pick) {
    int result = choose_sets(args, pick);
    int error = shortage_since(0); /* a set that was not seen may be the one that is meant */
    if (error < 0)
        return fail_errno(error, "cannot list the changes that berm keeps: %m\n%s, and try again",
                          shortage_fix(error));
    return result;
}

int pick_lock(const struct pick *pick, struct change_set *set) {
    const char *name = shown(set_name(set));
    enum set_kind kind = set->kind;
    unsigned mark = shortage_mark();
    int error = set_lock(set, LOCK_EX | LOCK_NB);
    if (error == -EWOULDBLOCK)
        return fail("%s is in use by another berm\ntry again once that has ended", name);
    bool unfinished = error == 0 && is_being_landed(&pick->invocation.places, set);
    if (shortage_since(mark))
        return fail_errno(shortage_since(mark), "cannot open %s: %m\n%s, and try again", name,
                          shortage_fix(shortage_since(mark)));
    if (error < 0 || set->kind != kind)
        return fail("another berm has just applied or discarded %s", name);
    if (unfinished)
        return fail("an earlier landing of %s is not finished\nfree some space, and try again",
                    name);
    return 0;
}
