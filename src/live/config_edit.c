/* git edits a config by renaming NAME.lock onto it, which a shield forbids. The warden hears of the
 * call, judges its own copy of the new text, and writes that. The call only says which config is
 * meant: if it is raced or missed, the kernel refuses the rename. */
#include <sched.h>
#include <stdio.h>

#include "base/diag.h"
#include "base/fs.h"
#include "git/config_judge.h"
#include "landing/settle.h"
#include "live/parts.h"
#include "sandbox/errand.h"
#include "sandbox/inside.h"
#include "sandbox/mount_api.h"

enum {
    LEASE_TRIES = 100,
    LEASE_PAUSE_US = 2000,
};

static int open_callers_folder(const struct notified *call, int dir, char *path) {
    char start[64];
    if (*path == '/' || dir == AT_FDCWD)
        snprintf(start, sizeof(start), "/proc/%d/%s", call->thread, *path == '/' ? "root" : "cwd");
    else
        snprintf(start, sizeof(start), "/proc/%d/fd/%d", call->thread, dir);
    AUTO_CLOSE int from = open(start, O_PATH | O_CLOEXEC);
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    return open_no_links(from, slash ? path + strspn(path, "/") : ".", O_PATH | O_DIRECTORY, 0);
}

static struct shield *config_meant(struct warden *warden, const struct notified *call) {
    bool has_folders = call->kind != CALL_RENAME;
    char from[PATH_MAX];
    char to[PATH_MAX];
    if (notified_read_path(call, call->args[has_folders], from) < 0 || !str_ends(from, ".lock") ||
        !strstr(from, "config") ||
        notified_read_path(call, call->args[has_folders ? 3 : 1], to) < 0 ||
        !str_eq(str_after(from, to) ?: "", ".lock") ||
        (call->kind == CALL_RENAMEAT2 && (uint32_t)call->args[4] != 0))
        return NULL;
    const char *name = strrchr(to, '/') ? strrchr(to, '/') + 1 : to;
    AUTO_CLOSE int dir = open_callers_folder(call, has_folders ? (int)call->args[2] : AT_FDCWD, to);
    struct stat folder;
    if (dir < 0 || fstat(dir, &folder) < 0 || !notified_waits(call))
        return NULL;
    for (struct shield *shield = warden->shields; shield < warden->shields + warden->shield_count;
         shield++)
        if (shield->is_config && *shield->path && shield->kind != SHIELD_GRANTED &&
            shield->folder == folder.st_ino && shield->device == folder.st_dev &&
            str_eq(path_name(shield->path), name))
            return shield;
    return NULL;
}

/* One write that blanks the old tail too, so that no mixture of the two texts is ever there. */
static int overwrite(int file, const struct buf *text) {
    struct stat was;
    AUTO_BUF struct buf padded = {0};
    if (fstat(file, &was) < 0 ||
        (text->size && fallocate(file, FALLOC_FL_KEEP_SIZE, 0, (off_t)text->size) < 0 &&
         errno != EOPNOTSUPP))
        return -errno;
    buf_add(&padded, buf_str(text), text->size);
    while (padded.size < (size_t)was.st_size)
        buf_add_byte(&padded, '\n');
    return write_all(file, buf_str(&padded), padded.size)
               ?: negative_errno(ftruncate(file, (off_t)text->size));
}

/* In place, since a rename would take the shield off. The lease keeps git from reading meanwhile,
 * and the old mtime tells this edit from one of the user's. */
static int write_real(const struct shield *shield, const struct buf *text) {
    AUTO_CLOSE int file = open_no_links(AT_FDCWD, shield->path, O_WRONLY, 0);
    struct stat was;
    if (file < 0 || fstat(file, &was) < 0)
        return file < 0 ? file : -errno;
    if (was.st_ino != shield->inode || !S_ISREG(was.st_mode))
        return -EBUSY;
    for (int tries = 0; fcntl(file, F_SETLEASE, F_WRLCK) < 0 && errno == EAGAIN; tries++) {
        if (tries == LEASE_TRIES)
            return -EBUSY;
        usleep(LEASE_PAUSE_US);
    }
    int error = overwrite(file, text);
    (void)futimens(file, (struct timespec[]){was.st_atim, was.st_mtim});
    return error;
}

struct showing {
    const struct sandbox *sandbox;
    char name[24];
    const struct buf *text;
};

static int write_stand_in(void *context) {
    const struct showing *showing = context;
    if (setns(showing->sandbox->mounts, CLONE_NEWNS) < 0)
        return -errno;
    AUTO_CLOSE int covers = mount_clone(AT_FDCWD, COVERS, 0);
    int error = covers < 0
                    ? covers
                    : mount_set(covers, 0, (struct mount_attr){.attr_clr = MOUNT_ATTR_RDONLY});
    AUTO_CLOSE int file = error < 0 ? error : open_no_links(covers, showing->name, O_WRONLY, 0);
    return file < 0 ? file : overwrite(file, showing->text);
}

static int show_edit(struct warden *warden, struct shield *shield, const struct view_entry *entry,
                     const struct buf *edited) {
    struct showing showing = {.sandbox = warden->sandbox, .text = edited};
    snprintf(showing.name, sizeof(showing.name), "%td", entry - warden->plan->view.entries.at);
    buf_resize(&shield->standin, 0);
    buf_add(&shield->standin, buf_str(edited), edited->size);
    return sandbox_errand(warden->sandbox, write_stand_in, &showing);
}

/* The held version gathers every edit, so that applying it undoes none. */
static int hold_edit(struct warden *warden, const char *path, const struct buf *real,
                     const struct buf *wanted, char *why) {
    AUTO_BUF struct buf held = {0};
    AUTO_BUF struct buf gathered = {0};
    bool waits = custody_read(warden, path, &held) == 0 &&
                 git_config_merge(&held, real, wanted, &gathered) != GIT_MERGE_FAILED;
    if (!why && !waits)
        return 0;
    custody_note(warden, &(struct pending){(char *)path, why, 0}, 1);
    int error = custody_put(warden, path, waits ? &gathered : wanted);
    custody_publish(warden);
    if (error == 0 && why)
        notice("held an edit of %s: %s\nto accept it, on the host: berm apply %s",
               shown_in(&warden->tree, path), why, warden->set_id);
    return error;
}

/* `*why` is set, and owned, if the edit was held. */
static int edit(struct warden *warden, struct shield *shield, char **why) {
    const struct view_entry *entry = view_at(&warden->plan->view, shield->path);
    bool is_redacted = entry->kind == ENTRY_FILE;
    AUTO_CLOSE int dir = open_no_links(AT_FDCWD, path_parent(shield->path), O_PATH, 0);
    const char *lock = str_fmt("%s.lock", path_name(shield->path));
    AUTO_BUF struct buf real = {0};
    AUTO_BUF struct buf edited = {0};
    AUTO_BUF struct buf merged = {0};
    AUTO_BUF struct buf key = {0};
    if (!is_redacted && entry->kind != ENTRY_WRITE)
        return -EROFS;
    int error = read_file_no_links(dir, lock, CONFIG_MAX, &edited)
                    ?: read_file_no_links(dir, path_name(shield->path), CONFIG_MAX, &real);
    if (error < 0)
        return error;
    if (is_redacted && !shield->standin.data)
        buf_add(&shield->standin, entry->content, entry->size);
    enum git_merge merge =
        is_redacted ? git_config_merge(&real, &shield->standin, &edited, &merged) : GIT_MERGE_CLEAN;
    const struct buf *wanted = is_redacted ? &merged : &edited;
    if (merge == GIT_MERGE_FAILED)
        return -EINVAL;
    if (merge == GIT_MERGE_DROPS_SECRET)
        *why = xstrdup("changes a setting that has a login in it");
    else if (!git_config_harmless(&(struct git_config_change){.before = &real, .after = wanted},
                                  &key))
        *why = xstrdup(key.size ? str_fmt("changes %.100s, which git acts on", shown(key.data))
                                : "git could not read it");
    if (!*why && (error = write_real(shield, wanted)) == 0 && is_redacted)
        error = show_edit(warden, shield, entry, &edited);
    if (error == 0 && (error = hold_edit(warden, shield->path, &real, wanted, *why)) == 0)
        (void)unlinkat(dir, lock, 0);
    return error;
}

bool warden_hear(struct warden *warden, const struct notified *call) {
    struct shield *shield = warden && warden->loop && (CALLS_RENAME & 1U << call->kind)
                                ? config_meant(warden, call)
                                : NULL;
    if (!shield)
        return false;
    AUTO_FREE char *why = NULL;
    const void *mark = keep_mark();
    int result = edit(warden, shield, &why);
    keep_release(mark);
    if (why && result == 0)
        custody_log(warden, shield->path, why);
    notified_return(call, result);
    return true;
}
