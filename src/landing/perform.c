/* Takes a journal through its phases, from whichever it is in. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "landing/progress.h"
#include "landing/steps.h"

enum {
    LOCK_WAIT_MS = 2000,
    LOCK_POLL_MS = 20,
    SYNCED_SINGLY_MAX = 256, /* beyond this, syncing the whole filesystem is quicker */
};

struct pass {
    struct landing *landing;
    int (*work)(void *context, struct step *step);
    enum round round;
    int waited_ms;
    size_t replacements;
    bool displaces, git_started, git_blocked;
};

static int note_failure(struct landing *landing, const struct step *step, int error) {
    if (error < 0 && !landing->failed_at)
        landing->failed_at = path_join(landing->back.roots.at[step->head.root].path, step->path);
    return error;
}

/* A step passes over a folder that is gone, but not one that a shortage kept it from opening. */
static int any_step(void *context, struct step *step) {
    const struct pass *pass = context;
    struct landing *landing = pass->landing;
    landing->shortages = shortage_mark();
    int error = pass->work(landing, step);
    return note_failure(landing, step, shortage_since(landing->shortages) ?: error);
}

static bool is_in_round(const struct pass *pass, const struct step *step) {
    return step->head.round == pass->round && step->head.kind != STEP_FOLDER && !step->head.skipped;
}

static int step_of_round(void *context, struct step *step) {
    return is_in_round(context, step) ? any_step(context, step) : 0;
}

static int every_step(struct landing *landing, int (*work)(void *context, struct step *step)) {
    struct pass pass = {.landing = landing, .work = work};
    return step_journal_each(&landing->journal, FORWARD, any_step, &pass);
}

static int open_replacement(struct landing *landing, const struct step *step) {
    if (step->head.kind != STEP_REPLACE || !S_ISREG(step->head.new_mode))
        return -ENOENT;
    return open_no_links(slots_of(landing, step)->dir, slot_name('+', step->at).text, O_RDONLY, 0);
}

/* All writes are started before any is waited for, so that they share one commit. */
static int start_sync(void *context, struct step *step) {
    struct pass *pass = context;
    pass->displaces |= step->head.kind == STEP_REPLACE || step->head.kind == STEP_DELETE;
    AUTO_CLOSE int file =
        pass->replacements > SYNCED_SINGLY_MAX ? -1 : open_replacement(pass->landing, step);
    if (file >= 0) {
        pass->replacements++;
        (void)sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    return 0;
}

static int await_sync(void *context, struct step *step) {
    AUTO_CLOSE int file = open_replacement(context, step);
    return file >= 0 && fdatasync(file) < 0 && errno != EINVAL ? -errno : 0;
}

static int await_syncs(struct landing *landing, size_t count) {
    if (count <= SYNCED_SINGLY_MAX)
        return count == 0 ? 0 : every_step(landing, await_sync);
    VEC_EACH (slots, &landing->slots)
        if (syncfs(slots->dir) < 0)
            return -errno;
    return 0;
}

/* fsync(2) covers neither a file's name nor the records without which the journal is unreadable. */
static int sync_journal(const struct landing *landing) {
    const char *back = landing->back.folder;
    const char *const paths[] = {path_join(back, "journal"),
                                 path_join(back, "info"),
                                 path_join(landing->source->folder, "info"),
                                 back,
                                 path_parent(back),
                                 landings_folder(landing->places)};
    ARRAY_EACH (path, paths) {
        AUTO_CLOSE int file = open_path(*path, O_RDONLY);
        if (file < 0 || (fdatasync(file) < 0 && errno != EINVAL))
            return file < 0 ? file : -errno;
    }
    return 0;
}

/* The overlay ignored fsync. After a power cut, a user's file must not have become an empty one. */
static int stage(struct landing *landing) {
    struct pass pass = {.landing = landing};
    progress_begin("preparing", landing->steps);
    int error = every_step(landing, step_stage);
    if (error < 0 ||
        (error = step_journal_each(&landing->journal, FORWARD, start_sync, &pass)) < 0 ||
        (error = await_syncs(landing, pass.replacements)) < 0 ||
        (error = step_journal_enter(&landing->journal, PHASE_SWAPPING)) < 0)
        return error;
    return pass.displaces ? sync_journal(landing) : 0;
}

static int lock_and_check(void *context, struct step *step) {
    struct pass *pass = context;
    struct landing *landing = pass->landing;
    bool is_state = pass->round == ROUND_GIT_STATE;
    if (!is_in_round(pass, step) || (!is_state && !(step->head.flags & STEP_LOCKED)))
        return 0;
    landing->shortages = shortage_mark();
    if (step_is_done(landing, step)) {
        pass->git_started = true;
        return 0;
    }
    int error = 0;
    while ((step->head.flags & STEP_LOCKED) && (error = step_lock(landing, step)) == -EEXIST &&
           (pass->waited_ms += LOCK_POLL_MS) < LOCK_WAIT_MS)
        usleep(LOCK_POLL_MS * 1000);
    if (error == -EEXIST && !is_state)
        return step_skip(landing, step);
    pass->git_blocked |= is_state && (error == -EEXIST || !step_still_fits(landing, step));
    return note_failure(landing, step,
                        shortage_since(landing->shortages)
                            ?: error == -EEXIST ? 0
                                                : error);
}

static int note_skipped(void *context, struct step *step) {
    struct pass *pass = context;
    bool adds_objects = step->head.flags & STEP_FOR_GOOD; /* the refs may need them */
    pass->git_blocked |=
        step->head.skipped && (step->head.round == ROUND_GIT_STATE || adds_objects);
    return 0;
}

static int swap(struct landing *landing) {
    progress_begin("applying", landing->steps);
    for (enum round round = ROUND_FIRST; round <= ROUND_GIT_STATE; round++) {
        struct pass pass = {.landing = landing, .round = round};
        int error = step_journal_each(&landing->journal, FORWARD, lock_and_check, &pass);
        if (error == 0 && round == ROUND_GIT_STATE)
            error = step_journal_each(&landing->journal, FORWARD, note_skipped, &pass);
        pass.work = pass.git_blocked && !pass.git_started ? step_skip : step_swap;
        if (error < 0 ||
            (error = step_journal_each(&landing->journal, FORWARD, step_of_round, &pass)) < 0)
            return error;
    }
    return step_journal_enter(&landing->journal, PHASE_FINISHING);
}

static int revert(struct landing *landing) {
    for (int round = ROUND_GIT_STATE; round >= ROUND_FIRST; round--) {
        struct pass pass = {.landing = landing, .work = step_revert, .round = (enum round)round};
        int error = step_journal_each(&landing->journal, BACKWARD, step_of_round, &pass);
        /* Before the folders that hold them go. */
        if (error < 0 || (error = every_step(landing, step_unlock)) < 0)
            return error;
    }
    return step_journal_enter(&landing->journal, PHASE_UNSTAGING);
}

static int unstage(struct landing *landing) {
    int error = every_step(landing, step_unstage);
    landing->source->restored = wall_clock();
    /* Without this, the next try sees conflicts that are none. Concluding frees some space. */
    bool noted = set_write(landing->source) == 0;
    error = error < 0 ? error : landing_conclude(landing, false);
    if (!noted)
        (void)set_write(landing->source);
    return error;
}

static int finish(struct landing *landing) {
    int error = every_step(landing, step_unlock);
    if (error < 0 || (error = every_step(landing, step_finish)) < 0)
        return error;
    return step_journal_enter(&landing->journal, PHASE_RECORDING);
}

static int run_phases(struct landing *landing) {
    struct journal *journal = &landing->journal;
    int error = 0;
    if (journal->phase == PHASE_STAGING)
        landing->error = stage(landing);
    if (journal->phase == PHASE_SWAPPING && landing->error == 0)
        landing->error = swap(landing);
    if (journal->phase == PHASE_STAGING || journal->phase == PHASE_SWAPPING)
        error = step_journal_enter(journal, journal->phase == PHASE_STAGING ? PHASE_UNSTAGING
                                                                            : PHASE_REVERTING);
    if (journal->phase == PHASE_REVERTING)
        error = revert(landing);
    if (journal->phase == PHASE_UNSTAGING)
        return unstage(landing);
    if (journal->phase == PHASE_FINISHING)
        error = finish(landing);
    if (journal->phase == PHASE_RECORDING && landing->back.since == 0) {
        progress_begin("keeping the way back", landing->steps);
        error = every_step(landing, step_record);
    }
    return error < 0 ? error : landing_conclude(landing, journal->phase == PHASE_RECORDING);
}

int landing_perform(struct landing *landing) {
    sigset_t polite;
    sigset_t before;
    sigemptyset(&polite);
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGPIPE, SIGXFSZ};
    ARRAY_EACH (number, numbers)
        sigaddset(&polite, *number);
    sigprocmask(SIG_BLOCK, &polite, &before);
    int error = run_phases(landing);
    progress_end();
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}
