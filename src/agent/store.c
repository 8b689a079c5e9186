#include "agent/store.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/reader.h"

const struct record_type store_info_record = {"info", 1}, store_login_record = {"login", 1};

int store_lock(const char *folder, bool wait) {
    int error = make_folders(folder, S_IRWXU);
    AUTO_CLOSE int dir =
        error < 0 ? error : open_no_links(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, 0);
    if (dir >= 0 && TEMP_FAILURE_RETRY(flock(dir, LOCK_EX | (wait ? 0 : LOCK_NB))) < 0)
        return -errno;
    return take_fd(&dir);
}

/* By name, since a child may have a copy of the descriptor. */
void store_unlock(int *lock) {
    if (*lock >= 0)
        (void)flock(*lock, LOCK_UN);
    close_fd(lock);
}

static int give_to_user(const struct plan *plan, int dir, const char *name) {
    const struct identity *user = &plan->identity;
    return user->switched && fchownat(dir, name, user->uid, user->gid, AT_SYMLINK_NOFOLLOW) < 0
               ? -errno
               : 0;
}

int store_create(const struct plan *plan) {
    const struct agent_plan *agent = &plan->agent;
    AUTO_BUF struct buf stored = {0};
    AUTO_BUF struct buf info = {0};
    buf_printf(&info, "%u%c%s%c%s%c", plan->identity.uid, 0, plan->workspace, 0,
               agent->profile->login.count > 0 ? "shared" : "own", 0);
    int error = record_read(agent->store, &store_info_record, &stored);
    if (error != -EPROTO && (error < 0 || stored.size != info.size))
        error = record_write(agent->store, &store_info_record, &info);
    error = error ?: make_folders(path_join(agent->store, STORE_FILES), S_IRWXU);
    error = error ?: make_folders(path_join(agent->store, STORE_RUNS), S_IRWXU);
    VEC_EACH (folder, &agent->profile->folders) {
        const char *path = agent_folder_in(agent->store, *folder);
        error = error ?: make_folders(path, S_IRWXU);
        error = error ?: chmod(path, S_IRWXU) < 0 ? -errno : give_to_user(plan, AT_FDCWD, path);
    }
    return error;
}

bool store_run_is_alive(int runs, const char *id) {
    AUTO_CLOSE int dir = open_no_links(runs, id, O_RDONLY | O_DIRECTORY, 0);
    return dir < 0 ? is_own_failure(dir) : flock(dir, LOCK_EX | LOCK_NB) < 0;
}

/* The folder of berm's that holds `*path`, which becomes relative to it. */
static const char *top_of(const struct plan *plan, const char **path) {
    const char *folder = profile_folder_of(plan->agent.profile, *path);
    if (!folder)
        return path_join(plan->agent.store, STORE_FILES);
    *path = path_below(path_join("/", *path), path_join("/", folder));
    return agent_folder_in(plan->agent.store, folder);
}

/* The command may have taken its own rights away. */
static int open_unlocked(int dir, const char *name) {
    AUTO_CLOSE int folder = open_no_links(dir, name, O_PATH | O_DIRECTORY, 0);
    struct stat info;
    if (folder >= 0 && fstat(folder, &info) == 0 && (info.st_mode & S_IRWXU) != S_IRWXU)
        (void)chmod(fd_path(folder).text, S_IRWXU);
    return take_fd(&folder);
}

int open_way(const struct plan *plan, const char *top, const char *path) {
    AUTO_CLOSE int dir = open_unlocked(AT_FDCWD, top);
    strings names = str_split(path, '/');
    for (size_t i = 0; dir >= 0 && i + 1 < names.count; i++) {
        const char *name = names.at[i];
        AUTO_CLOSE int parent = take_fd(&dir);
        if ((dir = open_unlocked(parent, name)) >= 0)
            continue;
        if (is_own_failure(dir))
            break;
        (void)unlinkat(parent, name, 0);
        int error = mkdirat(parent, name, S_IRWXU) < 0 ? -errno : give_to_user(plan, parent, name);
        dir = error < 0 ? error : open_unlocked(parent, name);
    }
    return take_fd(&dir);
}

int put_file(const struct plan *plan, int dir, const char *name, mode_t mode,
             const struct buf *text) {
    static const char draft[] = ".berm-draft"; /* the lock makes one name enough */
    (void)remove_tree(dir, draft);
    AUTO_CLOSE int file = open_no_links(dir, draft, O_WRONLY | O_CREAT | O_EXCL, mode);
    const struct identity *user = &plan->identity;
    int error = file < 0 ? file : write_all(file, buf_str(text), text->size);
    if (error == 0 && user->switched && fchown(file, user->uid, user->gid) < 0)
        error = -errno;
    if (error == 0 && renameat(dir, draft, dir, name) < 0 &&
        (errno != EISDIR || remove_tree(dir, name) < 0 || renameat(dir, draft, dir, name) < 0))
        error = -errno;
    if (error < 0)
        (void)unlinkat(dir, draft, 0);
    return error;
}

int store_read(const struct plan *plan, const char *path, struct buf *text) {
    const char *top = top_of(plan, &path);
    return read_file_no_links(AT_FDCWD, path_join(top, path), STORED_FILE_MAX, text);
}

bool is_own_failure(int error) {
    static const int commands[] = {0, ENOENT, ENOTDIR, ELOOP, EBADFD, ENXIO, EACCES, EFBIG, EAGAIN};
    ARRAY_EACH (cause, commands)
        if (error == -*cause)
            return false;
    return true;
}

int store_write(const struct plan *plan, const char *path, mode_t mode, const struct buf *text) {
    const char *top = top_of(plan, &path);
    AUTO_CLOSE int dir = open_way(plan, top, path);
    return dir < 0 ? dir : put_file(plan, dir, path_name(path_join("/", path)), mode, text);
}

int store_remove(const struct plan *plan, const char *path) {
    const char *top = top_of(plan, &path);
    const char *whole = path_join(top, path);
    AUTO_CLOSE int dir = open_no_links(AT_FDCWD, path_parent(whole), O_PATH | O_DIRECTORY, 0);
    return dir < 0 ? dir : unlinkat(dir, path_name(whole), 0) < 0 ? -errno : 0;
}

void texts_add(struct buf *body, const char *name, const char *data, size_t size) {
    uint32_t length = htonl((uint32_t)size);
    buf_add(body, name, strlen(name) + 1);
    buf_add(body, &length, sizeof(length));
    buf_add(body, data, size);
}

int texts_read(const char *folder, const struct record_type *type, stored_texts *texts) {
    *texts = (stored_texts){0};
    AUTO_BUF struct buf body = {0};
    int error = record_read(folder, type, &body);
    if (error < 0)
        return error == -ENOENT ? 0 : error;
    for (struct reader reader = reader_over(body.data, body.size); reader.left > 0;) {
        const char *name = read_string(&reader);
        size_t size = read_u32(&reader);
        const uint8_t *data = read_bytes(&reader, size);
        if (reader.failed)
            return -EPROTO;
        VEC_PUSH(texts, {str_dup(name), {keep_copy(data, size), size, 0}});
    }
    return 0;
}

const struct buf *texts_find(const stored_texts *texts, const char *name) {
    VEC_EACH (each, texts)
        if (str_eq(each->name, name))
            return &each->text;
    return NULL;
}
