/* The warden's folder, unswept/ID, stays until the run's last sweep is done.
 *
 *   info, holds, N/files   a change set: what was taken, and is not yet the user's to see
 *   inventory, watch       what the sweep needs to know
 *   survey                 what the triggers led to when the run began
 *   overlays/N             the layers of the shields
 *   ended                  when the sandbox died, if berm was killed */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/events.h"
#include "base/diag.h"
#include "base/fs.h"
#include "changes/fields.h"
#include "landing/rights.h"
#include "live/parts.h"
#include "state/state.h"

enum {
    STILLBORN_SECONDS = 3600 /* after which a folder without its record is rubbish */
};

static const struct record_type watch_record = {"watch", 1};
static const struct record_type survey_record = {"survey", 1};

const char *wardens_folder(const struct places *places) {
    return path_join(places->state, "unswept");
}

int records_update(struct warden *warden) {
    AUTO_BUF struct buf body = {0};
    const void *mark = keep_mark();
    add_text(&body, warden->set_id);
    add_number(&body, warden->inventory.since);
    add_number(&body, warden->is_strict);
    add_number(&body, warden->owner);
    add_list(&body, &warden->inventory.closed);
    add_list(&body, &warden->homes);
    add_list(&body, &warden->granted);
    add_number(&body, (int64_t)warden->overlays.count);
    VEC_EACH (overlay, &warden->overlays)
        add_text(&body, overlay->path);
    add_number(&body, (int64_t)warden->commits.count);
    buf_add(&body, warden->commits.at, warden->commits.count * sizeof(struct git_id));
    for (size_t i = 0; i < warden->shield_count; i++) {
        const struct shield *shield = &warden->shields[i];
        if (shield->path && *shield->path && !shield->is_aliased) {
            add_text(&body, shield->path);
            add_number(&body, (int64_t)shield->folder);
        }
    }
    add_text(&body, "");
    stamps_write(&warden->inventory, &body);
    int error = record_write(warden->custody.folder, &watch_record, &body);
    keep_release(mark);
    warden->unrecorded = error < 0;
    return error;
}

static int read_records(struct warden *warden, strings *shielded) {
    AUTO_BUF struct buf body = {0};
    int error = record_read(warden->custody.folder, &watch_record, &body);
    struct reader reader = reader_over(body.data, body.size);
    snprintf(warden->set_id, sizeof(warden->set_id), "%s", read_string(&reader));
    warden->inventory.since = take_number(&reader);
    warden->is_strict = take_number(&reader);
    warden->owner = take_number(&reader);
    warden->inventory.closed = take_list(&reader);
    warden->homes = take_list(&reader);
    warden->granted = take_list(&reader);
    strings overlays = take_list(&reader);
    VEC_EACH (path, &overlays) {
        reader.failed |= !set_root_of(&warden->custody, *path);
        VEC_PUSH(&warden->overlays, {*path, overlay_layer(warden, warden->overlays.count)});
    }
    size_t size = (size_t)take_number(&reader) * sizeof(struct git_id);
    const uint8_t *ids = read_bytes(&reader, size);
    if (ids)
        warden->commits = (struct old_commits){keep_copy(ids, size), size / sizeof(struct git_id)};
    for (const char *path; *(path = take_text(&reader)) == '/';)
        if ((ino_t)take_number(&reader) == folder_inode(path))
            VEC_PUSH(shielded, path);
    while (reader.left > 0 && !reader.failed) {
        const char *path = read_string(&reader);
        uint64_t inode = (uint64_t)take_number(&reader);
        stamp_add(&warden->inventory, path, inode, take_number(&reader));
    }
    if (error < 0 || reader.failed)
        return error < 0 ? error : -EBADMSG;
    return inventory_read(&warden->inventory, warden->custody.folder);
}

const char *overlay_layer(const struct warden *warden, size_t number) {
    return str_fmt("%s/overlays/%zu", warden->custody.folder, number);
}

/* The lock comes before the record, without which others leave a new folder alone. */
int records_begin(struct warden *warden) {
    struct change_set *custody = &warden->custody;
    int error = make_folders(custody->folder, S_IRWXU);
    if (error < 0 || (error = custody->dir =
                          open_no_links(AT_FDCWD, custody->folder, O_RDONLY | O_DIRECTORY, 0)) < 0)
        return error;
    if (TEMP_FAILURE_RETRY(flock(custody->dir, LOCK_EX)) < 0)
        return -errno;
    AUTO_BUF struct buf survey = {0};
    gate_survey_write(warden->survey, &survey);
    return set_write(custody)
               ?: inventory_write(&warden->inventory, custody->folder)
                      ?: record_write(custody->folder, &survey_record, &survey);
}

/* An older berm wrote none. */
static const struct gate *read_survey(struct warden *warden) {
    AUTO_BUF struct buf body = {0};
    int error = record_read(warden->custody.folder, &survey_record, &body);
    struct reader reader = reader_over(body.data, body.size);
    const struct gate *survey = gate_survey_read(&warden->job, &reader);
    return error < 0 || reader.failed ? gate_survey(&warden->job, &warden->homes) : survey;
}

void records_remove(struct warden *warden) {
    (void)record_remove(warden->custody.folder, &watch_record);
    (void)set_remove(&warden->custody);
}

/* Whatever appears after the sandbox has died is the user's, however late the next command comes.
 * That command waits for the lock on `ended`. */
void sentinel_start(struct warden *warden) {
    AUTO_CLOSE int init = (int)syscall(SYS_pidfd_open, warden->sandbox->init, 0);
    AUTO_CLOSE int ended = open_no_links(warden->custody.dir, "ended", O_WRONLY | O_CREAT, 0600);
    if (init < 0 || ended < 0 || flock(ended, LOCK_EX) < 0 || (warden->sentinel = fork()) != 0)
        return;
    (void)setsid();
    if (dup2(init, 0) < 0 || dup2(ended, 1) < 0 || close_range(2, ~0U, 0) < 0)
        _exit(1);
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, -1)) == 1)
        dprintf(1, "berm ended 1\n%" PRId64 "\n", wall_clock());
    _exit(0);
}

void sentinel_stop(struct warden *warden) {
    if (warden->sentinel > 0) /* it is ending by itself */
        (void)TEMP_FAILURE_RETRY(waitpid(warden->sentinel, NULL, 0));
    warden->sentinel = 0;
}

static void read_ending(struct warden *warden) {
    static const struct record_type ended_record = {"ended", 1};
    AUTO_BUF struct buf body = {0};
    AUTO_CLOSE int ended = open_no_links(warden->custody.dir, "ended", O_RDONLY, 0);
    (void)TEMP_FAILURE_RETRY(flock(ended, LOCK_SH));
    if (record_read(warden->custody.folder, &ended_record, &body) == 0 &&
        str_ends(buf_str(&body), "\n"))
        calm_from(&warden->calm, strtoll(body.data, NULL, 10));
}

static int recover(const struct places *places, const struct change_set *custody) {
    struct warden *warden = keep_alloc(sizeof(*warden));
    strings shielded = {0};
    warden->places = places;
    warden->custody = *custody;
    claim_own_files(); /* before anything in the workspace is looked at */
    read_ending(warden);
    int error = read_records(warden, &shielded);
    if (error == -ENOENT) { /* the command never started, or the sweep was done */
        records_remove(warden);
        return 0;
    }
    if (error < 0)
        return fail_errno(error,
                          "cannot read the records of a live run that was killed: %m\n"
                          "check %s for new hooks and the like, then remove %s",
                          shown(custody->workspace), shown(custody->folder));
    if (warden_open_tree(warden) < 0) {
        if (access(custody->workspace, F_OK) == 0 || errno != ENOENT)
            return -1;
        struct change_set set;
        notice("a live run in %s was killed, and that folder is gone\n"
               "if you moved it, check it for new hooks and the like: berm could not",
               shown(custody->workspace));
        if (custody_hand_over(warden, &set) == 0)
            records_remove(warden);
        return 0;
    }
    warden->survey = read_survey(warden);
    VEC_EACH (path, &shielded)
        (void)shield_add(warden, *path, "", &(struct stat){0});
    (void)shield_raise(warden, NULL);
    (void)audit_resume(places, custody->id);
    int result = warden_conclude(warden, NULL);
    audit_suspend();
    return result;
}

void wardens_recover(const struct places *places) {
    AUTO_CLOSEDIR DIR *dir = opendir(wardens_folder(places));
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        struct change_set custody = {.folder = path_join(wardens_folder(places), entry->d_name),
                                     .dir = -1};
        struct stat info;
        int error = set_lock(&custody, LOCK_EX | LOCK_NB);
        if (error == -ENOENT && stat(custody.folder, &info) == 0 &&
            time(NULL) - info.st_ctime > STILLBORN_SECONDS)
            (void)remove_tree(dirfd(dir), entry->d_name);
        if (error < 0)
            continue;
        /* In a process of its own, since the sweep enters a user namespace for good. */
        pid_t pid = fork();
        if (pid == 0) {
            if (recover(places, &custody) < 0)
                say("%s", diag_message());
            _exit(0);
        }
        if (pid > 0)
            (void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
        set_close(&custody);
    }
}
