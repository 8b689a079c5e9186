#include "supervisor/transaction.h"

#include <errno.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "landing/rights.h"
#include "landing/session.h"
#include "landing/settle.h"
#include "plan/nesting.h"
#include "policy/mode.h"

static struct change_set describe(const struct plan *plan, const char *command) {
    const char *session = policy_value(plan->policy, KEY_SESSION);
    struct change_set set = {.dir = -1,
                             .workspace = plan->workspace,
                             .command = command,
                             .session = session ? session : "",
                             .index_path = "",
                             .index_was = ""};
    set.began = set.since = wall_clock();
    const struct view_entry *tree = view_at(&plan->view, plan->workspace);
    const struct view_entry *git = plan->common_dir ? view_at(&plan->view, plan->common_dir) : NULL;
    if (tree && tree->gated)
        VEC_PUSH(&set.roots, {tree->path, -1, -1, false});
    if (git && git->gated && git != tree)
        VEC_PUSH(&set.roots, {git->path, -1, -1, true});
    VEC_EACH (entry, &plan->view.entries)
        if (entry->in_layer)
            VEC_PUSH(&set.stand_ins,
                     {entry->path, entry->content ? entry->content : "", entry->size});
    if (plan->git_dir && set_root_of(&set, plan->git_dir))
        set.index_path = path_join(plan->git_dir, "index");
    return set;
}

static int use_session(struct transaction *transaction, struct plan *plan, const char *command) {
    struct change_set model = transaction->set;
    bool writes = transaction->writes == WRITES_SESSION;
    struct change_set *session = writes ? &transaction->set : &transaction->below;
    if (session_open(plan->places, &model, writes ? LOCK_EX : LOCK_SH, session) < 0)
        return -1;
    model = describe(plan, command); /* the wait may have been long */
    if (writes && session_advance(plan->places, &model, session) < 0)
        return -1;
    VEC_EACH (entry, &plan->view.entries) {
        const char *layer = entry->gated ? session_layer(session, entry->path) : NULL;
        if (layer && writes)
            entry->layer = layer;
        else if (layer && access(path_join(layer, "files"), F_OK) == 0)
            VEC_PUSH(&entry->earlier, path_join(layer, "files"));
    }
    return 0;
}

int transaction_prepare(struct transaction *transaction, struct plan *plan, const char *command) {
    *transaction =
        (struct transaction){.set = describe(plan, command), .below.dir = -1, .index = -1};
    bool in_session = *transaction->set.session;
    transaction->writes = transaction->set.roots.count == 0        ? WRITES_DIRECT
                          : !policy_in_phase(plan->policy, "edit") ? WRITES_THROWN_AWAY
                          : in_session                             ? WRITES_SESSION
                                                                   : WRITES_OWN_SET;
    if (transaction->writes == WRITES_DIRECT)
        return 0;
    if (in_session && use_session(transaction, plan, command) < 0)
        return -1;
    /* git replaces its index by rename, so this stays the one that the command started from. */
    if (*transaction->set.index_path && !*transaction->set.index_was)
        transaction->index = open_no_links(AT_FDCWD, transaction->set.index_path, O_RDONLY, 0);
    return 0;
}

int transaction_begin(struct transaction *transaction, const struct live_run *run) {
    struct change_set *set = &transaction->set;
    if (transaction->writes != WRITES_OWN_SET)
        return 0;
    set->id = run->id;
    set->folder = path_join(run->path, RUN_LAYERS);
    int error = set_write(set);
    return error < 0 ? fail_errno(error, "cannot write to %s: %m", shown(set->folder)) : 0;
}

const char *reason_to_hold(const struct plan *plan, const struct outcome *outcome, bool failed) {
    if (failed)
        return "berm itself failed";
    if (outcome->stopped)
        return str_fmt("the command was stopped at %s", outcome->stopped);
    if (outcome->hung_up)
        return "the terminal hung up";
    const struct setting *hold = policy_setting(plan->policy, KEY_HOLD);
    return policy_is_on(plan->policy, KEY_HOLD) ? str_fmt("as %s asks", hold->origin) : NULL;
}

static bool is_untouched(const struct change_set *set, const struct plan *plan) {
    struct stat top;
    const struct stat *was = &view_at(&plan->view, plan->workspace)->source;
    return set_is_empty(set) && stat(path_join(set->folder, set_layer_name(0)), &top) == 0 &&
           nanoseconds(top.st_mtim) == nanoseconds(was->st_mtim);
}

bool transaction_has_work(struct transaction *transaction, const struct plan *plan) {
    transaction->untouched = transaction->writes == WRITES_OWN_SET && transaction->set.folder &&
                             is_untouched(&transaction->set, plan);
    return !transaction->untouched;
}

static void note_index(struct transaction *transaction) {
    struct change_set *set = &transaction->set;
    const struct set_root *root = transaction->index < 0 ? NULL : set_root_of(set, set->index_path);
    struct stat info;
    if (!root ||
        lstat(str_fmt("%s/%s/%s", set->folder, set_layer_name((size_t)(root - set->roots.at)),
                      path_below(set->index_path, root->path)),
              &info) < 0)
        return;
    set->index_was = index_digest(transaction->index);
    (void)set_write(set); /* without it, a refreshed index is a conflict */
}

static int take_out_of_run(struct change_set *set, const struct places *places) {
    int error = set_lock(set, LOCK_EX);
    if (error < 0 || (error = live_run_keep_changes(places, set->id)) < 0)
        return fail_errno(error,
                          "cannot move the run's changes out of %s: %m\n"
                          "nothing has landed; free some space, then: berm apply %s",
                          shown(set->folder), set->id);
    set->folder = path_join(sets_folder(places), set->id);
    return 0;
}

static int conclude(struct transaction *transaction, const struct plan *plan, const char *why_all) {
    struct change_set *set = &transaction->set;
    bool in_session = transaction->writes == WRITES_SESSION;
    if (transaction->untouched) {
        (void)unlink(path_join(set->folder, "info"));
        return 0;
    }
    claim_own_files();
    if (!in_session && !why_all)
        why_all = nesting_reason_to_hold(plan, path_parent(set->folder));
    note_index(transaction);
    if (!in_session && take_out_of_run(set, plan->places) < 0)
        return -1;
    if (in_session && !why_all)
        why_all = str_fmt("they wait in the session %s", shown(set->session));
    struct settlement settlement = {.review = {plan->places, set, .judge = true},
                                    .reach = why_all ? LAND_NOTHING : LAND_ORDINARY};
    settlement.review.strict = str_eq(policy_value(plan->policy, KEY_GATE), "strict");
    VEC_EACH (secret, &plan->secrets)
        VEC_PUSH(&settlement.review.secrets, secret->value);
    if (settle(&settlement) < 0)
        return -1;
    if (!plan->in_loop)
        settlement_tell(&settlement, why_all);
    return 0;
}

int transaction_end(struct transaction *transaction, const struct plan *plan,
                    const struct live_run *run, const char *why_all) {
    bool began = transaction->writes == WRITES_SESSION ||
                 (transaction->writes == WRITES_OWN_SET && transaction->set.folder);
    if (transaction->writes == WRITES_SESSION && run->dir >= 0)
        session_note_run(&transaction->set, run->id);
    int result = began && run->dir >= 0 ? conclude(transaction, plan, why_all) : 0;
    set_close(&transaction->set);
    set_close(&transaction->below);
    close_fd(&transaction->index);
    return result;
}
