/* A record for each folder. It is written once, so its time is that of the first grant. */
#include "plan/view/past_grants.h"

#include <errno.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "changes/set.h"
#include "state/state.h"

enum {
    GONE_SECONDS = 30 * 24 * 3600
};

static const struct record_type granted_record = {"granted", 1};
static const struct record_type gone_record = {"gone", 1}; /* empty; its time counts */

static const char *folder_for(const struct places *places, const char *path) {
    return str_fmt("%s/grants/%.24s", places->state, digest_of(path, strlen(path)));
}

static bool find_record(const struct places *places, const char *path, struct stat *info) {
    return stat(path_join(folder_for(places, path), granted_record.name), info) == 0;
}

int past_grants_note(const struct plan *plan) {
    VEC_EACH (entry, &plan->view.entries) {
        struct stat info;
        /* suspect_around() knows past workspaces, other than those that hold home. */
        if (entry->kind != ENTRY_WRITE || !S_ISDIR(entry->source.st_mode) ||
            (entry->origin != FROM_GRANT && !path_within(plan->places->home, entry->path)) ||
            find_record(plan->places, entry->path, &info))
            continue;
        AUTO_BUF struct buf body = {0};
        buf_add_str(&body, entry->path);
        int error = record_write(folder_for(plan->places, entry->path), &granted_record, &body);
        if (error < 0)
            return error;
    }
    return 0;
}

/* A folder that is missing may be on a disk that comes back, so the first look only notes that. */
static void prune(const char *folder) {
    AUTO_BUF struct buf path = {0};
    struct stat info;
    int error = record_read(folder, &granted_record, &path);
    if (error < 0) {
        if (stat(folder, &info) == 0 && info.st_mtime < time(NULL) - GONE_SECONDS)
            (void)rmdir(folder); /* a killed berm left it empty */
        return;
    }
    if (lstat(buf_str(&path), &info) == 0 || errno != ENOENT)
        (void)record_remove(folder, &gone_record);
    else if (stat(path_join(folder, gone_record.name), &info) < 0)
        (void)record_write(folder, &gone_record, &(struct buf){0});
    else if (info.st_mtime < time(NULL) - GONE_SECONDS)
        (void)remove_tree(AT_FDCWD, folder);
}

void past_grants_prune(const struct places *places) {
    const char *grants = path_join(places->state, "grants");
    AUTO_CLOSEDIR DIR *dir = open_dir(grants);
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        prune(path_join(grants, entry->d_name));
}

const char *past_grant_around(const struct places *places, const char *path) {
    const char *outermost = NULL;
    struct stat link;
    struct stat record;
    bool gone = lstat(path, &link) < 0;
    while (!str_eq(path, "/")) {
        path = path_parent(path);
        if (find_record(places, path, &record) &&
            (gone || nanoseconds(link.st_ctim) >= nanoseconds(record.st_mtim)))
            outermost = path;
    }
    return outermost;
}
