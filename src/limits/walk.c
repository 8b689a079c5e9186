#include "limits/walk.h"

#include <errno.h>
#include <stdio.h>

#include "base/fs.h"
#include "base/str.h"
#include "limits/inodes.h"

enum {
    DEPTH_MAX = 200,
    STEPS_PER_PAUSE = 128,
    /* A file this large is remembered, in case it is moved ahead of the walk. */
    LARGE = 1 << 20,
};

/* Large, but safe to add to. */
static const uint64_t unknown = UINT64_MAX / 2;

struct walk {
    const struct walk_order *order;
    struct tally *tally;
    const struct watched_folder *folder;
    struct inodes seen;
    struct buf path;
    unsigned steps;
    bool ended;
};

static bool step(struct walk *walk) {
    const struct walk_order *order = walk->order;
    if (!walk->ended && order->go_on && ++walk->steps % STEPS_PER_PAUSE == 0)
        walk->ended = !order->go_on(order->context, walk->tally);
    return !walk->ended;
}

/* Keeps the end of a long path, which has the file's name. */
static void note_size(struct walk *walk, uint64_t bytes) {
    struct large_file *largest = walk->tally->largest;
    size_t place = LARGEST_NAMED;
    for (; place > 0 && largest[place - 1].bytes < bytes; place--)
        if (place < LARGEST_NAMED)
            largest[place] = largest[place - 1];
    if (place == LARGEST_NAMED)
        return;
    size_t cut = walk->path.size < NAME_KEPT ? 0 : walk->path.size - NAME_KEPT + sizeof("...");
    largest[place].bytes = bytes;
    snprintf(largest[place].path, NAME_KEPT, "%s%s", cut ? "..." : "", buf_str(&walk->path) + cut);
}

static bool is_after(struct statx_timestamp time, struct timespec start) {
    return time.tv_sec > start.tv_sec ||
           (time.tv_sec == start.tv_sec && time.tv_nsec >= start.tv_nsec);
}

/* Neither a file's birth nor its last change can be backdated. */
static void count(struct walk *walk, const struct statx *info, size_t disk, bool temporary) {
    bool is_runs_own = temporary || (walk->folder && walk->folder->began_empty);
    const struct disks *disks = walk->order->disks;
    bool is_new =
        is_runs_own || (info->stx_mask & STATX_BTIME && is_after(info->stx_btime, disks->began));
    if (!is_new && !is_after(info->stx_ctime, disks->began_coarse))
        return;
    uint64_t *sums = is_new ? walk->tally->on[disk].sure : walk->tally->on[disk].maybe;
    sums[BYTES] += bytes_of(info);
    sums[FILES]++;
    walk->tally->temporary += temporary ? bytes_of(info) : 0;
    if (!S_ISDIR(info->stx_mode))
        note_size(walk, bytes_of(info));
}

static void note_unreadable(struct walk *walk) {
    walk->tally->has_unread_folders = true;
    walk->tally->on[walk->folder->disk].maybe[BYTES] = unknown;
    walk->tally->on[walk->folder->disk].maybe[FILES] = unknown;
}

/* Folders of the user's that were shut before the run are not its doing, and stay shut to it. */
static bool could_hide_files(const struct walk *walk, const struct statx *folder) {
    return walk->folder->kind == FOLDER_TEMPORARY || walk->folder->began_empty ||
           is_after(folder->stx_ctime, walk->order->disks->began_coarse);
}

/* False if `name` is there but cannot be examined. An empty name is `dir` itself. */
static bool visit(struct walk *walk, int dir, const char *name, unsigned depth) {
    struct statx info;
    int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
    if (statx(dir, name, flags, STATX_BASIC_STATS | STATX_BTIME, &info) < 0)
        return errno != EACCES;
    bool is_folder = S_ISDIR(info.stx_mode);
    if ((depth > 0 && info.stx_attributes & STATX_ATTR_MOUNT_ROOT) ||
        ((is_folder || info.stx_nlink > 1 || bytes_of(&info) >= LARGE) &&
         !inodes_add(&walk->seen, device_of(&info), info.stx_ino)))
        return true;
    count(walk, &info, walk->folder->disk, walk->folder->kind == FOLDER_TEMPORARY);
    if (!is_folder)
        return true;
    errno = EACCES;
    AUTO_CLOSEDIR DIR *listing =
        depth < DEPTH_MAX ? open_dir_no_links(dir, *name ? name : ".") : NULL;
    bool readable = listing || errno != EACCES;
    size_t length = walk->path.size;
    for (struct dirent *entry; listing && step(walk) && (entry = dir_next(listing));) {
        buf_add_byte(&walk->path, '/');
        buf_add_str(&walk->path, entry->d_name);
        readable = visit(walk, dirfd(listing), entry->d_name, depth + 1) && readable;
        buf_resize(&walk->path, length);
    }
    if (!readable && could_hide_files(walk, &info))
        note_unreadable(walk);
    return true;
}

static bool is_in_memory(const struct walk *walk, dev_t device) {
    return device == walk->order->in_memory[0] || device == walk->order->in_memory[1];
}

/* An overlay has a device of its own, and its upper layer is on the first disk. */
static size_t disk_with(const struct disks *disks, dev_t device) {
    for (size_t i = 0; i < disks->count; i++)
        if (disks->at[i].device == device)
            return i;
    return 0;
}

static bool looks_temporary(const struct walk *walk) {
    const struct watched_folder *nearest = NULL;
    VEC_EACH (folder, &walk->order->disks->folders) {
        const char *rest = str_after(buf_str(&walk->path), folder->label);
        if (rest && *rest == '/' && (!nearest || strlen(folder->label) > strlen(nearest->label)))
            nearest = folder;
    }
    return nearest && nearest->kind == FOLDER_TEMPORARY;
}

static void visit_open_file(void *context, const struct open_file *file) {
    struct walk *walk = context;
    dev_t device = device_of(&file->info);
    if (!step(walk) || !S_ISREG(file->info.stx_mode) || file->info.stx_nlink > 0 ||
        is_in_memory(walk, device) || !inodes_add(&walk->seen, device, file->info.stx_ino))
        return;
    buf_resize(&walk->path, 0);
    buf_add_open_path(&walk->path, file);
    count(walk, &file->info, disk_with(walk->order->disks, device), looks_temporary(walk));
}

/* A file that only a mapping keeps cannot be examined; the mapping's length is a guess at it. */
static void visit_mappings(struct walk *walk, const struct process *process) {
    static const char deleted[] = " (deleted)";
    AUTO_BUF struct buf maps = {0};
    (void)process_read(walk->order->procs->inside, process, "maps", &maps);
    if (!strstr(buf_str(&maps), deleted))
        return;
    for (const char *line = buf_str(&maps); line; line = next_line(line)) {
        struct mapping mapping;
        if (!mapping_parse(line, &mapping) || mapping.size < LARGE ||
            is_in_memory(walk, mapping.device))
            continue;
        buf_resize(&walk->path, 0);
        buf_add(&walk->path, mapping.path, strcspn(mapping.path, "\n"));
        if (str_ends(buf_str(&walk->path), deleted) &&
            inodes_add(&walk->seen, mapping.device, mapping.inode)) {
            uint64_t *maybe = walk->tally->on[disk_with(walk->order->disks, mapping.device)].maybe;
            maybe[BYTES] = least(maybe[BYTES] + mapping.size, unknown);
            note_size(walk, mapping.size);
        }
    }
}

static void visit_processes(struct walk *walk) {
    AUTO_CENSUS struct census census = {0};
    census_take(walk->order->procs->inside, 0, &census);
    for (size_t i = 0; i < census.count && step(walk); i++)
        process_open_files(*walk->order->procs, &census, &census.at[i], visit_open_file, walk);
    for (size_t i = 0; i < census.count && step(walk); i++)
        visit_mappings(walk, &census.at[i]);
}

static bool is_worth_walking(const struct walk *walk, const struct watched_folder *folder) {
    const struct disk *disk = &walk->order->disks->at[folder->disk];
    const uint64_t *sure = walk->tally->on[folder->disk].sure;
    return folder->kind != FOLDER_HOST ||
           excess(disk_growth(disk, BYTES), sure[BYTES]) >= walk->order->slack ||
           excess(disk_growth(disk, FILES), sure[FILES]) >= disk_allowance(FILES);
}

bool walk_disks(const struct walk_order *order, struct tally *tally) {
    *tally = (struct tally){0};
    struct walk walk = {.order = order, .tally = tally};
    if (order->procs)
        visit_processes(&walk);
    enum folder_kind last = order->temporary_only ? FOLDER_TEMPORARY : FOLDER_HOST;
    for (enum folder_kind kind = FOLDER_TEMPORARY; kind <= last; kind++) {
        VEC_EACH (folder, &order->disks->folders) {
            if (folder->kind != kind || folder->fd < 0 || walk.ended ||
                !is_worth_walking(&walk, folder))
                continue;
            walk.folder = folder;
            buf_resize(&walk.path, 0);
            buf_add_str(&walk.path, folder->label);
            (void)visit(&walk, folder->fd, "", 0);
        }
    }
    inodes_free(&walk.seen);
    buf_free(&walk.path);
    return !walk.ended;
}
