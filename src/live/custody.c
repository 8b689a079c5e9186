/* What the warden takes goes to the layers of its own folder first, by a rename where it can. The
 * user's set gets a copy, which no descriptor that the command still has can change after review.
 * A version that a later one displaces is kept in the set's folder `earlier`. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "audit/events.h"
#include "base/fs.h"
#include "changes/layer.h"
#include "changes/rebuild.h"
#include "landing/copy.h"
#include "live/parts.h"

enum {
    RETRY_MS = 1000
};

static int open_folder(int dir, const char *name) {
    return open_no_links(dir, name, O_RDONLY | O_DIRECTORY, 0);
}

/* A folder of a layer that only leads to changes. */
static int open_or_make(int dir, const char *name, const struct stat *host) {
    bool made = mkdirat(dir, name, S_IRWXU) == 0;
    int folder = open_folder(dir, name);
    if (made && folder >= 0) {
        struct stat model = *host;
        model.st_mode |= S_IRWXU;
        (void)layer_mark(folder, MARK_SAME_MODE);
        (void)dress_like(dir, name, &model);
    }
    return folder;
}

static int open_layer(const struct change_set *set, size_t root) {
    struct stat host = {.st_mode = S_IFDIR | 0755};
    const char *files = path_join(set->folder, set_layer_name(root));
    (void)lstat(set->roots.at[root].path, &host);
    (void)mkdir(path_parent(files), S_IRWXU);
    return open_or_make(AT_FDCWD, files, &host);
}

static int open_earlier(const struct change_set *set) {
    const char *folder = path_join(set->folder, "earlier");
    (void)mkdir(folder, S_IRWXU);
    return open_folder(AT_FDCWD, folder);
}

static int displace(const struct change_set *set, int dir, const char *name) {
    struct stat info;
    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -errno;
    AUTO_CLOSE int earlier = open_earlier(set);
    const char *aside = str_fmt("%jd-%.200s", (intmax_t)wall_clock(), name);
    return renameat(dir, name, earlier, aside) < 0 ? -errno : 0;
}

/* The layer's folder for `path`, with nothing in the way. */
static int open_parent(const struct change_set *set, const char *path) {
    const struct set_root *root = set_root_of(set, path);
    AUTO_CLOSE int dir = open_layer(set, (size_t)(root - set->roots.at));
    const char *name = path + strlen(root->path) + 1;
    for (const char *end; dir >= 0 && (end = strchr(name, '/')); name = end + 1) {
        struct stat host = {.st_mode = S_IFDIR | 0755};
        AUTO_FREE char *above = xstrdup(path);
        above[end - path] = '\0';
        (void)lstat(above, &host);
        AUTO_CLOSE int parent = take_fd(&dir);
        const char *own = above + (name - path);
        dir = open_or_make(parent, own, &host);
        if ((dir == -ENOTDIR || dir == -ELOOP) && displace(set, parent, own) == 0)
            dir = open_or_make(parent, own, &host);
    }
    return take_fd(&dir);
}

static int move_out(int dir, const char *name, int layer) {
    if (renameat(dir, name, layer, name) == 0)
        return 0;
    if (errno != EXDEV)
        return -errno;
    int error = copy_entry(dir, name, layer, name);
    if (error < 0) {
        (void)remove_tree(layer, name);
        return error;
    }
    return remove_tree(dir, name);
}

/* Returns the mode that it had, or 0. */
static mode_t unlock(int fd, mode_t rights) {
    struct stat info;
    if (fstat(fd, &info) < 0 || S_ISLNK(info.st_mode) || (info.st_mode & rights) == rights)
        return 0;
    return chmod(fd_path(fd).text, (info.st_mode & ALLPERMS) | rights) < 0 ? 0 : info.st_mode;
}

int custody_take(struct warden *warden, const char *path) {
    const char *name = path_name(path);
    AUTO_CLOSE int dir = open_no_links(AT_FDCWD, path_parent(path), O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSE int entry = dir < 0 ? dir : open_no_links(dir, name, O_PATH | O_NOFOLLOW, 0);
    if (entry < 0) /* whatever became of it is another event */
        return entry == -ELOOP || entry == -ENOTDIR || entry == -EACCES ? -ENOENT : entry;
    AUTO_CLOSE int layer = open_parent(&warden->custody, path);
    int error = layer < 0 ? layer : displace(&warden->custody, layer, name);
    if (error < 0 || (error = move_out(dir, name, layer)) != -EACCES)
        return error;
    mode_t mode = unlock(dir, S_IWUSR | S_IXUSR);
    (void)unlock(entry, S_IRUSR | S_IWUSR);
    error = move_out(dir, name, layer);
    if (mode)
        (void)chmod(fd_path(dir).text, mode & ALLPERMS);
    return error;
}

int custody_put(struct warden *warden, const char *path, const struct buf *content) {
    struct stat host;
    const char *name = path_name(path);
    if (lstat(path, &host) < 0)
        return -errno;
    AUTO_CLOSE int layer = open_parent(&warden->custody, path);
    int error = layer < 0 ? layer : displace(&warden->custody, layer, name);
    if (error < 0 || (error = create_file(layer, name, 0600, buf_str(content), content->size)) < 0)
        return error;
    clock_gettime(CLOCK_REALTIME, &host.st_mtim);
    return dress_like(layer, name, &host);
}

int custody_read(const struct warden *warden, const char *path, struct buf *content) {
    const struct set_root *root = set_root_of(&warden->custody, path);
    const char *within = path_join(set_layer_name((size_t)(root - warden->custody.roots.at)),
                                   path_below(path, root->path));
    if (read_file_no_links(warden->custody.dir, within, CONFIG_MAX, content) == 0)
        return 0;
    const char *set = path_join(sets_folder(warden->places), warden->set_id);
    return set_is_waiting(warden->places, warden->set_id)
               ? read_file_no_links(AT_FDCWD, path_join(set, within), CONFIG_MAX, content)
               : -ENOENT;
}

void custody_note(struct warden *warden, const struct pending *entries, size_t count) {
    struct verdict verdict = {0};
    (void)verdict_load(&verdict, &warden->custody);
    for (const struct pending *entry = entries; entry < entries + count; entry++)
        if (entry->why && !verdict_at(&verdict, entry->path))
            verdict_hold(&verdict, entry->path, HOLD_TRIGGER, entry->why);
    (void)verdict_store(&verdict, &warden->custody);
}

void custody_log(struct warden *warden, const char *path, const char *why) {
    struct stat info;

    audit_change(&(struct audit_change){path_below(path, warden->tree.workspace) ?: path,
                                        lstat(path, &info) == 0 ? "modified" : "added", AUDIT_HELD,
                                        why, NULL});
}

/* The set has the run's ID, unless the user has discarded that one or is busy with it. */
static int open_set(struct warden *warden, struct change_set *set) {
    const char *folder = path_join(sets_folder(warden->places), warden->set_id);
    *set = (struct change_set){.folder = folder, .dir = -1};
    int error = set_lock(set, LOCK_EX | LOCK_NB);
    if (error == -EWOULDBLOCK && warden->loop)
        return error;
    if (error < 0 || set->kind != SET_WAITING) {
        set_close(set);
        if (access(folder, F_OK) == 0) {
            snprintf(warden->set_id, sizeof(warden->set_id), "%s", new_set_id(warden->places));
            warden->unrecorded = true;
        }
        *set = warden->custody;
        set->id = str_dup(warden->set_id);
        set->folder = path_join(sets_folder(warden->places), set->id);
        set->dir = -1;
        if ((error = make_folders(set->folder, S_IRWXU)) < 0 || (error = set_write(set)) < 0 ||
            (error = set_lock(set, LOCK_EX)) < 0)
            return error;
    }
    set->restored = wall_clock();
    struct verdict holds = {0};
    struct verdict ours = {0};
    (void)verdict_load(&holds, set);
    (void)verdict_load(&ours, &warden->custody);
    VEC_EACH (hold, &ours.holds)
        if (!verdict_at(&holds, hold->path))
            verdict_hold(&holds, hold->path, hold->kind, hold->why);
    for (size_t root = 0; root < set->roots.count; root++) {
        AUTO_CLOSE int layer = open_layer(set, root);
        if (layer < 0)
            return layer;
    }
    return verdict_store(&holds, set) ?: set_write(set);
}

struct graft {
    const struct change_set *set;
    bool copies; /* the command still runs */
    unsigned depth;
};

static int graft_entry(struct graft graft, int from, const char *name, int to);

static int graft_entries(struct graft graft, int from, int to) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(from, ".");
    int result = dir ? 0 : -errno;
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        int error = graft_entry(graft, from, entry->d_name, to);
        result = result ?: error;
    }
    return result;
}

static bool is_repeat(int from, const char *name, int to, const struct stat *info) {
    struct change change = {.name = name, .old.dir = to, .new = {from, *info}};
    return fstatat(to, name, &change.old.info, AT_SYMLINK_NOFOLLOW) == 0 &&
           change_keeps_content(&change);
}

static int graft_entry(struct graft graft, int from, const char *name, int to) {
    struct stat info;
    struct stat there = {0};
    if (fstatat(from, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    (void)fstatat(to, name, &there, AT_SYMLINK_NOFOLLOW);
    if (S_ISDIR(info.st_mode) && (graft.copies || S_ISDIR(there.st_mode))) {
        AUTO_CLOSE int source = open_folder(from, name);
        if (graft.depth++ > SITE_DEPTH_MAX) /* it was taken whole, for being too deep */
            return graft.copies ? 0
                                : displace(graft.set, to, name) ?: graft_entry(graft, from, name, to);
        if (there.st_mode && !S_ISDIR(there.st_mode))
            (void)displace(graft.set, to, name);
        AUTO_CLOSE int target = open_or_make(to, name, &info);
        int error = target < 0 ? target : graft_entries(graft, source, target);
        (void)unlinkat(from, name, AT_REMOVEDIR);
        return error;
    }
    if (graft.copies && has_writer(from, name))
        return -EBUSY;
    int error = there.st_mode && is_repeat(from, name, to, &info) ? remove_tree(to, name)
                                                                  : displace(graft.set, to, name);
    if (error < 0 || !graft.copies)
        return error ?: renameat(from, name, to, name) < 0 ? -errno : 0;
    error = copy_entry(from, name, to, name);
    (void)unlinkat(error < 0 ? to : from, name, 0);
    return error;
}

static int graft_layers(struct warden *warden, const struct change_set *set) {
    int result = 0;
    for (size_t root = 0; root < set->roots.count; root++) {
        AUTO_CLOSE int from = open_folder(warden->custody.dir, set_layer_name(root));
        AUTO_CLOSE int to = open_layer(set, root);
        int error = from < 0 ? 0 : graft_entries((struct graft){set, warden->loop, 0}, from, to);
        result = result ?: error;
    }
    return result;
}

void custody_publish(struct warden *warden) {
    struct change_set set;
    bool is_done = open_set(warden, &set) == 0 && graft_layers(warden, &set) == 0;
    warden->publish_at = is_done ? 0 : now_ms() + RETRY_MS;
    set_close(&set);
}

static bool has_entries(int dir, const char *name) {
    AUTO_CLOSEDIR DIR *folder = open_dir_no_links(dir, name);
    return folder ? dir_next(folder) != NULL : errno != ENOENT;
}

/* An overlay's layer is in the same format, and only has to move to its place. */
static int gather_overlay(struct warden *warden, const struct overlay *overlay) {
    const char *files = path_join(overlay->layer, "files");
    if (!has_entries(AT_FDCWD, files))
        return 0;
    int error = rebuild_recover(overlay->layer);
    if (error < 0)
        return error;
    struct stat host = {.st_mode = S_IFDIR | 0755};
    (void)lstat(overlay->path, &host);
    AUTO_CLOSE int parent = open_parent(&warden->custody, overlay->path);
    AUTO_CLOSE int to = parent < 0 ? parent : open_or_make(parent, path_name(overlay->path), &host);
    AUTO_CLOSE int from = to < 0 ? to : open_folder(AT_FDCWD, files);
    return from < 0 ? from : graft_entries((struct graft){&warden->custody, false, 0}, from, to);
}

int custody_hand_over(struct warden *warden, struct change_set *set) {
    int error = 0;
    *set = (struct change_set){.dir = -1};
    VEC_EACH (overlay, &warden->overlays)
        error = error ?: gather_overlay(warden, overlay);
    bool any = set_is_waiting(warden->places, warden->set_id);
    for (size_t root = 0; root < warden->custody.roots.count; root++)
        any |= has_entries(warden->custody.dir, set_layer_name(root));
    if (error < 0 || !any || (error = open_set(warden, set)) < 0 ||
        (error = graft_layers(warden, set)) < 0)
        return error;
    AUTO_CLOSE int from = open_folder(warden->custody.dir, "earlier");
    AUTO_CLOSE int to = from < 0 ? from : open_earlier(set);
    return to < 0 ? 0 : graft_entries((struct graft){set, false, 0}, from, to);
}
