#include "landing/session.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "changes/layer.h"
#include "landing/history.h"
#include "landing/review.h"
#include "landing/rights.h"
#include "state/state.h"

static const struct record_type last_run_record = {"last-run", 1}; /* its ID */

static bool is_wanted(const struct change_set *set, const struct change_set *model) {
    return set->kind == SET_WAITING && str_eq(set->session, model->session) &&
           str_eq(set->workspace, model->workspace);
}

static int find_or_make(const struct places *places, const struct change_set *model, bool make,
                        struct change_set *session) {
    AUTO_CLOSE int turn = workspace_turn(places, model->workspace);
    *session = *model;
    if (turn < 0)
        return turn;
    unsigned mark = shortage_mark();
    change_sets sets = sets_list(places, NULL);
    if (shortage_since(mark))
        return shortage_since(mark);
    VEC_EACH (set, &sets) {
        if (is_wanted(set, model)) {
            *session = *set;
            return 0;
        }
    }
    if (!make)
        return -ENOENT;
    session->id = new_set_id(places);
    session->folder = path_join(sets_folder(places), session->id);
    return set_write(session);
}

int session_open(const struct places *places, const struct change_set *model, int how,
                 struct change_set *session) {
    for (;;) {
        int error = find_or_make(places, model, how == LOCK_EX, session);
        if (error == -ENOENT && how == LOCK_SH)
            return 0;
        if (error == 0 && (error = set_lock(session, how | LOCK_NB)) == -EWOULDBLOCK) {
            notice("waiting for another run in the session %s", shown(model->session));
            error = set_lock(session, how);
        }
        if (error == 0 && is_wanted(session, model) && is_being_landed(places, session))
            return fail("applying the session %s was interrupted\nrun the command again",
                        shown(model->session));
        if (error == 0 && is_wanted(session, model))
            return 0;
        set_close(session); /* it was applied or discarded meanwhile */
        if (error < 0 && error != -ENOENT)
            return fail_errno(error, "cannot open the session %s in %s: %m", shown(model->session),
                              shown(sets_folder(places)));
    }
}

const char *session_layer(const struct change_set *session, const char *tree) {
    VEC_EACH (root, &session->roots)
        if (session->dir >= 0 && str_eq(root->path, tree))
            return str_fmt("%s/%td", session->folder, root - session->roots.at);
    return NULL;
}

/* In a process of its own, for claim_own_files. True if every conflict is now on record. */
static bool note_conflicts(const struct places *places, struct change_set *session) {
    pid_t berm = getpid();
    pid_t helper = fork();
    if (helper == 0) {
        struct review review = {.places = places, .set = session};
        claim_own_files();
        die_with(berm);
        _exit(set_open(session) < 0 || set_review(&review) < 0 || review.found.overflowed ||
              set_write(session) < 0);
    }
    int status = -1;
    struct change_set fresh;
    if (helper < 0 || TEMP_FAILURE_RETRY(waitpid(helper, &status, 0)) < 0 || status != 0 ||
        set_read(session->folder, &fresh) < 0)
        return false;
    session->conflicts = fresh.conflicts;
    return true;
}

static bool has_changed(const struct change_set *session, const char *path) {
    const struct set_root *root = set_root_of(session, path);
    if (!root)
        return false;
    const char *layer = path_join(session_layer(session, root->path), "files");
    const char *inside = path_join(layer, path_below(path, root->path));
    AUTO_CLOSE int entry = open_no_links(AT_FDCWD, inside, O_PATH | O_NOFOLLOW, 0);
    bool changed = entry != -ENOENT;
    /* A folder that was made again deletes it without an entry. */
    while (!changed && strlen(inside = path_parent(inside)) > strlen(layer)) {
        AUTO_CLOSE int folder = open_no_links(AT_FDCWD, inside, O_RDONLY | O_DIRECTORY, 0);
        changed = folder >= 0 ? layer_marks(folder) & MARK_OPAQUE : folder != -ENOENT;
    }
    return changed;
}

void session_note_run(const struct change_set *session, const char *run) {
    AUTO_BUF struct buf body = {0};
    buf_add_str(&body, run);
    (void)record_write(session->folder, &last_run_record, &body);
}

const char *logging_run(const struct change_set *set) {
    AUTO_BUF struct buf body = {0};
    return record_read(set->folder, &last_run_record, &body) == 0 ? buf_keep(&body) : set->id;
}

int session_advance(const struct places *places, const struct change_set *model,
                    struct change_set *session) {
    if (set_is_empty(session) || note_conflicts(places, session))
        session->since = model->since;
    session->began = model->began;
    session->command = model->command;
    if (!has_changed(session, session->index_path)) {
        session->index_path = model->index_path;
        session->index_was = "";
    }
    /* An edited stand-in is merged against the text that was edited. */
    struct change_set before = *session;
    session->stand_ins = (typeof(session->stand_ins)){0};
    VEC_EACH (file, &before.stand_ins)
        if (has_changed(session, file->path))
            VEC_PUSH(&session->stand_ins, *file);
    VEC_EACH (file, &model->stand_ins)
        if (!has_changed(session, file->path))
            VEC_PUSH(&session->stand_ins, *file);
    VEC_EACH (root, &model->roots)
        if (!session_layer(session, root->path))
            VEC_PUSH(&session->roots, *root);
    int error = 0;
    VEC_EACH (root, &session->roots) /* a used one cannot be mounted again */
        if (error == 0)
            error = remove_tree(AT_FDCWD, path_join(session_layer(session, root->path), "work"));
    if (error < 0 || (error = set_write(session)) < 0)
        return fail_errno(error, "cannot write to the session in %s: %m", shown(session->folder));
    return 0;
}
