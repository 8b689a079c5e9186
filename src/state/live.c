#include "state/live.h"

#include <errno.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/reader.h"
#include "state/state.h"

enum {
    ATTEMPTS = 16
};

static const struct record_type info_record = {"info", 1};

static const char *live_folder(const struct places *places) {
    return path_join(places->state, "live");
}

/* Returns the locked folder; -EWOULDBLOCK while its supervisor lives. */
static int lock_folder(int parent, const char *name) {
    AUTO_CLOSE int dir = open_no_links(parent, name, O_RDONLY | O_DIRECTORY, 0);
    if (dir < 0)
        return dir;
    struct stat locked;
    struct stat named;
    if (flock(dir, LOCK_EX | LOCK_NB) < 0 || fstat(dir, &locked) < 0 ||
        fstatat(parent, name, &named, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    return same_file(&locked, &named) ? take_fd(&dir) : -ENOENT;
}

bool live_run_has_changes(const struct places *places, const char *id) {
    return access(str_fmt("%s/%s/" RUN_LAYERS "/info", live_folder(places), id), F_OK) == 0;
}

int live_run_keep_changes(const struct places *places, const char *id) {
    const char *set = str_fmt("%s/%s/" RUN_LAYERS, live_folder(places), id);
    const char *kept = path_join(places->state, RUN_LAYERS);
    if (!live_run_has_changes(places, id))
        return -errno;
    if (mkdir(kept, S_IRWXU) < 0 && errno != EEXIST)
        return -errno; /* the rename's ENOENT would mean that there are no changes */
    return rename(set, path_join(kept, id)) < 0 ? -errno : 0;
}

void live_runs_sweep(const struct places *places) {
    AUTO_CLOSEDIR DIR *live = opendir(live_folder(places));
    for (struct dirent *entry; live && (entry = dir_next(live));) {
        const char *name = entry->d_name;
        /* A spare's name passes from folder to folder, and a run may take it at any moment. */
        if (str_after(name, "spare-")) {
            name = str_fmt("old-%llu", (unsigned long long)entry->d_ino);
            if (renameat2(dirfd(live), entry->d_name, dirfd(live), name, RENAME_NOREPLACE) < 0)
                continue;
        }
        AUTO_CLOSE int abandoned = lock_folder(dirfd(live), name);
        if (abandoned >= 0)
            (void)renameat(abandoned, RUN_HOME, abandoned, RUN_HEIR "/" RUN_HOME);
        int error = abandoned < 0 ? abandoned : live_run_keep_changes(places, name);
        if (abandoned >= 0 && (error == 0 || error == -ENOENT || error == -ENOTDIR))
            (void)remove_tree(dirfd(live), name);
    }
}

static const char *spare_path(const struct live_run *run) {
    const char *shape = str_fmt("%u\n%s", run->owner, strings_join(&run->skeleton, "\n"));
    return str_fmt("%s/spare-%.24s", path_parent(run->path), digest_of(shape, strlen(shape)));
}

static int rename_if_free(const char *from, const char *to) {
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
}

int live_run_create(const struct places *places, struct live_run *run) {
    const char *folder = live_folder(places);
    run->dir = -EEXIST;
    /* Another berm's sweep can take a new folder before it is locked: then try another name. */
    for (int attempt = 0; run->dir < 0 && attempt < ATTEMPTS; attempt++) {
        unsigned number = 0;
        (void)!getrandom(&number, sizeof(number), 0);
        run->id = str_fmt("%08x", number);
        run->path = path_join(folder, run->id);
        bool made =
            rename_if_free(spare_path(run), run->path) == 0 || mkdir(run->path, S_IRWXU) == 0 ||
            (errno == ENOENT && mkdir(folder, S_IRWXU) == 0 && mkdir(run->path, S_IRWXU) == 0);
        run->dir = !made ? -errno : lock_folder(AT_FDCWD, run->path);
        if (run->dir == -ENOSPC || run->dir == -EDQUOT) /* perhaps full of a killed run's files */
            live_runs_sweep(places);
    }
    if (run->dir < 0)
        return fail_errno(run->dir,
                          "cannot make a folder for this run in %s: %m\n"
                          "free some space there, or set XDG_STATE_HOME to another disk",
                          shown(folder));
    return 0;
}

static long inode_flags(int fd) {
    long flags = 0;
    return ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0 ? 0 : flags;
}

/* Nothing that the command did to a folder may reach the next run. */
static bool make_as_new(int dir, long usual_flags) {
    char names[256];
    ssize_t size = flistxattr(dir, names, sizeof(names));
    if (size < 0 && errno != ENOTSUP)
        return false;
    for (const char *name = names; name < names + size; name += strlen(name) + 1)
        if (!str_after(name, "security."))
            return false;
    struct stat info;
    return inode_flags(dir) == usual_flags && fstat(dir, &info) == 0 &&
           info.st_size <= info.st_blksize &&
           ((info.st_mode & ALLPERMS) == 0755 || fchmod(dir, 0755) == 0) &&
           futimens(dir, NULL) == 0;
}

/* The command cannot write below a mount, but it can move that away and make the folder anew. */
static bool is_empty(int dir, const char *name) {
    AUTO_CLOSEDIR DIR *folder = open_dir_no_links(dir, name);
    return folder && !dir_next(folder);
}

static int strip_to_skeleton(const struct live_run *run, const char *folder, long flags) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(run->dir, *folder ? folder : ".");
    if (!dir || (*folder && !make_as_new(dirfd(dir), flags)))
        return dir ? -ESTALE : -errno;
    int result = 0;
    for (struct dirent *entry; (entry = dir_next(dir));) {
        AUTO_BUF struct buf path = {0};
        buf_printf(&path, "%s%s%s", folder, *folder ? "/" : "", entry->d_name);
        bool spared =
            entry->d_type == DT_DIR && strings_have(&run->skeleton, path.data) &&
            (str_eq(path.data, RUN_SPENT) ||
             (strings_have(&run->covered, path.data) && is_empty(dirfd(dir), entry->d_name)) ||
             strip_to_skeleton(run, path.data, flags) == 0);
        if (!spared && run->left)
            run->left(dirfd(dir), entry->d_name, path.data);
        int error = spared ? 0 : remove_tree(dirfd(dir), entry->d_name);
        result = result < 0 ? result : error;
    }
    return result;
}

void live_run_empty(struct live_run *run) {
    /* A change set that is still here is left for the next sweep. */
    if (run->dir < 0 || run->emptied || faccessat(run->dir, RUN_LAYERS "/info", F_OK, 0) == 0)
        return;
    int error = strip_to_skeleton(run, "", inode_flags(run->dir));
    run->emptied = true;
    run->reusable = error == 0;
    if (error < 0)
        say("cannot remove the run's private files in %s: %s\nthe next run will try again",
            shown(run->path), strerror(-error));
}

void live_run_end(struct live_run *run) {
    live_run_empty(run);
    if (run->dir >= 0 && run->reusable)
        (void)rename_if_free(run->path, spare_path(run));
    close_fd(&run->dir);
}

/* Through the descriptor, because a socket's path is limited to 107 bytes. */
static struct sockaddr_un control_address(int dir) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/control", fd_path(dir).text);
    return address;
}

int live_run_publish(const struct live_run *run, const struct live_info *info) {
    struct sockaddr_un address = control_address(run->dir);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return -errno;
    AUTO_BUF struct buf body = {0};
    buf_printf(&body, "%lld%c%s%c%s%c", (long long)info->started, 0, info->workspace, 0,
               info->command, 0);
    int error = record_write(run->path, &info_record, &body);
    return error < 0 ? error : take_fd(&listener);
}

static int by_age(const void *a, const void *b) {
    const struct live_info *first = a;
    const struct live_info *second = b;
    return (first->started > second->started) - (first->started < second->started);
}

live_infos live_runs(const struct places *places) {
    live_infos runs = {0};
    AUTO_CLOSEDIR DIR *live = opendir(live_folder(places));
    for (struct dirent *entry; live && (entry = dir_next(live));) {
        AUTO_BUF struct buf body = {0};
        if (record_read(path_join(live_folder(places), entry->d_name), &info_record, &body) < 0)
            continue;
        AUTO_CLOSE int abandoned = lock_folder(dirfd(live), entry->d_name);
        struct reader reader = reader_over(body.data, body.size);
        struct live_info info = {.id = str_dup(entry->d_name)};
        info.started = strtoll(read_string(&reader), NULL, 10);
        info.workspace = str_dup(read_string(&reader));
        info.command = str_dup(read_string(&reader));
        if (abandoned == -EWOULDBLOCK && !reader.failed)
            VEC_PUSH(&runs, info);
    }
    if (runs.at)
        qsort(runs.at, runs.count, sizeof(*runs.at), by_age);
    return runs;
}

int live_run_connect(const struct places *places, const char *id) {
    AUTO_CLOSE int dir =
        open_no_links(AT_FDCWD, path_join(live_folder(places), id), O_PATH | O_DIRECTORY, 0);
    if (dir < 0)
        return dir;
    struct sockaddr_un address = control_address(dir);
    AUTO_CLOSE int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (channel < 0 || connect(channel, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -errno;
    return take_fd(&channel);
}
