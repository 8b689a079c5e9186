#include "landing/history.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "landing/landing.h"
#include "landing/progress.h"
#include "landing/rights.h"

enum {
    LANDINGS_KEPT = 20,
    DAYS_KEPT = 14
};
static const uint64_t bytes_kept = 1 << 30;

/* What a killed removal left: a folder without a record, which nobody is making. */
static void remove_rubbish(const struct places *places) {
    const int64_t hour = 3600LL * 1000000000;
    AUTO_CLOSEDIR DIR *dir = open_dir(sets_folder(places));
    struct stat info;
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        if (faccessat(dirfd(dir), path_join(entry->d_name, "info"), F_OK, 0) < 0 &&
            errno == ENOENT && fstatat(dirfd(dir), entry->d_name, &info, 0) == 0 &&
            nanoseconds(info.st_mtim) < wall_clock() - hour)
            (void)remove_tree(dirfd(dir), entry->d_name);
}

/* That of a run which was killed before its first change, or after its last had landed. */
static void remove_if_empty(const struct places *places, struct change_set *set) {
    if (!*set->session && set_is_empty(set) && set_lock(set, LOCK_EX | LOCK_NB) == 0 &&
        !is_being_landed(places, set) && set_is_empty(set))
        (void)set_remove(set);
    set_close(set);
}

void history_trim(const struct places *places, const char *workspace) {
    const int64_t oldest = wall_clock() - (int64_t)DAYS_KEPT * 24 * 3600 * 1000000000;
    change_sets sets = sets_list(places, NULL);
    unsigned count = 0;
    uint64_t bytes = 0;
    VEC_EACH (set, &sets) {
        if (set->kind == SET_WAITING)
            remove_if_empty(places, set);
        if (!set_leads_back(set) || set->since == 0)
            continue;
        bool here = str_eq(set->workspace, workspace);
        count += here;
        bytes += here ? set->bytes : 0;
        bool due = set->since < oldest ||
                   (here && count > 1 && (count > LANDINGS_KEPT || bytes > bytes_kept));
        if (due && !is_being_landed(places, set) && set_lock(set, LOCK_EX | LOCK_NB) == 0)
            (void)set_remove(set);
    }
    remove_rubbish(places);
}

static const char *source_of(int markers, const char *name) {
    char text[NAME_MAX + 1] = "";
    return readlinkat(markers, name, text, sizeof(text) - 1) < 0 ? "" : str_dup(text);
}

bool is_being_landed(const struct places *places, const struct change_set *set) {
    const char *name = path_name(set->folder);
    AUTO_CLOSEDIR DIR *markers = open_dir(landings_folder(places));
    for (struct dirent *entry; markers && (entry = dir_next(markers));)
        if (str_eq(entry->d_name, name) || str_eq(source_of(dirfd(markers), entry->d_name), name))
            return true;
    return errno != 0 && errno != ENOENT; /* it may be */
}

static void tell_recovered(const struct landing *landing) {
    const struct change_set *back = &landing->back;
    const char *verb = back->kind == SET_UNDONE ? "undo" : "apply";
    if (!back->workspace)
        return;
    if (landing->journal.phase == PHASE_RECORDING)
        say("finished the interrupted %s of %s in %s%s", verb, back->id, shown(back->workspace),
            landing->skipped ? "\nfiles that you have changed since were left alone; see: berm diff"
                             : "");
    else if (landing->source && back->since == 0)
        say("rolled back the interrupted %s of %s in %s%s%s\nlook: berm diff %s    again: berm %s "
            "%s",
            verb, landing->source->id, shown(back->workspace), landing->error ? ": " : "",
            landing->error ? strerror(-landing->error) : "", landing->source->id, verb,
            landing->source->id);
}

/* Returns true if it leaves a mixture near `folder`. */
static bool recover(const struct places *places, const char *name, const char *source_name,
                    const char *folder) {
    struct change_set source = {.folder = path_join(sets_folder(places), source_name), .dir = -1};
    unsigned mark = shortage_mark();
    int error = set_lock(&source, LOCK_EX | LOCK_NB);
    struct stat marker;
    if (error == -EWOULDBLOCK || lstat(path_join(landings_folder(places), name), &marker) < 0) {
        set_close(&source);
        return false; /* its berm is at work, or has just ended */
    }
    struct landing landing = {.places = places, .source = error == 0 ? &source : NULL};
    AUTO_CLOSE int turn = error == 0 ? workspace_turn(places, source.workspace) : -1;
    error = error == 0 ? set_open(&source) : 0;
    int resumed = landing_resume(&landing, name);
    error = shortage_since(mark) ?: resumed < 0 ? resumed : error;
    if (error == 0 && (error = landing_perform(&landing)) == 0)
        tell_recovered(&landing);
    close_fd(&turn);
    const char *workspace = landing.back.workspace ? landing.back.workspace : source.workspace;
    bool near = !workspace || path_within(folder, workspace) || path_within(workspace, folder);
    bool stuck = error < 0 && error != -EWOULDBLOCK;
    if (stuck && near)
        say("cannot finish the interrupted landing in %s: %s\n%s; its journal is in %s",
            shown(workspace ? workspace : "a workspace"), strerror(-error), shortage_fix(error),
            shown(landing.back.folder));
    if (error == 0 && landing.source && set_is_empty(&source))
        (void)set_remove(&source);
    landing_close(&landing);
    set_close(&source);
    return stuck && near && (workspace || shortage_since(mark)) &&
           landing.journal.phase != PHASE_RECORDING;
}

int landings_recover(const struct places *places, const char *folder) {
    AUTO_CLOSEDIR DIR *markers = open_dir(landings_folder(places));
    bool any = markers && dir_next(markers);
    if (!any && (errno == 0 || errno == ENOENT))
        return 0;
    pid_t berm = any ? getpid() : -1;
    pid_t helper = any ? fork() : -1; /* for claim_own_files */
    if (helper < 0)
        return fail_errno(-errno, "cannot look for interrupted landings in %s: %m\n%s",
                          shown(landings_folder(places)), shortage_fix(-errno));
    if (helper == 0) {
        bool mixture = false;
        claim_own_files();
        die_with(berm);
        progress_allow();
        rewinddir(markers);
        for (struct dirent *entry; (entry = dir_next(markers));)
            mixture |=
                recover(places, entry->d_name, source_of(dirfd(markers), entry->d_name), folder);
        _exit(mixture || errno);
    }
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(helper, &status, 0)) < 0 || status != 0)
        return fail("this workspace is part old and part new until that landing is finished\n"
                    "mend the cause and run the command again; to give up on it, remove its link "
                    "in %s",
                    shown(landings_folder(places)));
    return 0;
}
