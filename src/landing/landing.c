/* A landing's folders: making them, finding them again, and taking them away. */
#include "landing/landing.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"

enum {
    LANDINGS_MAX = 10000 /* of one run */
};

const char *landings_folder(const struct places *places) {
    return path_join(places->state, "landing");
}

static const char *marker_of(const struct landing *landing) {
    return path_join(landings_folder(landing->places), path_name(landing->back.folder));
}

struct slot_name slot_name(char way, off_t at) {
    struct slot_name name;
    snprintf(name.text, sizeof(name.text), "%c%lld", way, (long long)at);
    return name;
}

int folder_of(struct folder_cache *cache, int root, const struct step *step, const char **name) {
    const char *slash = strrchr(step->path, '/');
    *name = slash ? slash + 1 : *step->path ? step->path : ".";
    if (!slash)
        return root;
    size_t length = (size_t)(slash - step->path);
    if (cache->fd >= 0 && cache->root == root && cache->path.size == length &&
        memcmp(cache->path.data, step->path, length) == 0)
        return cache->fd;
    close_fd(&cache->fd);
    buf_drop_front(&cache->path, cache->path.size);
    buf_add(&cache->path, step->path, length);
    cache->root = root;
    return cache->fd = open_no_links(root, cache->path.data, O_PATH | O_DIRECTORY, 0);
}

static void start_closed(struct landing *landing) {
    landing->back.dir = landing->journal.fd = -1;
    landing->tree.fd = landing->layer.fd = landing->way_back.fd = -1;
}

static const char *foreign_slots(const struct landing *landing) {
    return str_fmt(".berm-%s", path_name(landing->back.folder));
}

/* rename(2) crosses neither mounts nor btrfs subvolumes. */
static bool same_mount(int first, int second) {
    struct statx a;
    struct statx b;
    return statx(first, "", AT_EMPTY_PATH, STATX_MNT_ID, &a) == 0 &&
           statx(second, "", AT_EMPTY_PATH, STATX_MNT_ID, &b) == 0 &&
           a.stx_mnt_id == b.stx_mnt_id && a.stx_dev_major == b.stx_dev_major &&
           a.stx_dev_minor == b.stx_dev_minor;
}

static void keep_times(int folder, const struct stat *before) {
    (void)utimensat(folder, ".", (struct timespec[]){before->st_atim, before->st_mtim}, 0);
}

static int open_slots(struct landing *landing, bool make) {
    VEC_EACH (root, &landing->back.roots) {
        const char *near = str_fmt("%td/slots", root - landing->back.roots.at);
        struct slots slots = {.foreign = make ? !same_mount(root->tree, root->layer)
                                              : faccessat(landing->back.dir, near, F_OK, 0) < 0};
        int parent = slots.foreign ? root->tree : landing->back.dir;
        const char *name = slots.foreign ? foreign_slots(landing) : near;
        struct stat top;
        if (make && (fstat(parent, &top) < 0 || mkdirat(parent, name, S_IRWXU) < 0))
            return -errno;
        if (make && slots.foreign)
            keep_times(parent, &top);
        slots.dir = open_no_links(parent, name, O_RDONLY | O_DIRECTORY, 0);
        /* Root must not work in a folder that the tree's owner has put there. */
        if (slots.dir >= 0 && geteuid() == 0 && (fstat(slots.dir, &top) < 0 || top.st_uid != 0)) {
            close_fd(&slots.dir);
            return -EPERM;
        }
        VEC_PUSH(&landing->slots, slots);
        if (slots.dir < 0 && (make || slots.dir != -ENOENT))
            return slots.dir;
        int error =
            make && slots.foreign ? create_file(slots.dir, ".gitignore", 0600, "*\n", 2) : 0;
        if (error < 0)
            return error;
    }
    return 0;
}

/* The marker comes first, so that whatever is made afterwards is found again. */
static int claim_name(struct landing *landing) {
    struct change_set *back = &landing->back;
    if (mkdir(landings_folder(landing->places), S_IRWXU) < 0 && errno != EEXIST)
        return -errno;
    for (unsigned number = 1; number < LANDINGS_MAX; number++) {
        back->folder = str_fmt("%s/%s.%u", sets_folder(landing->places), back->id, number);
        if (access(back->folder, F_OK) == 0)
            continue;
        if (symlink(path_name(landing->source->folder), marker_of(landing)) == 0)
            return 0;
        if (errno != EEXIST)
            break;
    }
    back->folder = NULL;
    return -errno;
}

int landing_begin(struct landing *landing) {
    const struct change_set *source = landing->source;
    struct change_set *back = &landing->back;
    start_closed(landing);
    landing->journal.phase = PHASE_PLANNING;
    back->workspace = source->workspace;
    back->command = source->command;
    back->session = source->session;
    back->began = wall_clock();
    back->index_path = source->index_path;
    VEC_EACH (file, &source->stand_ins)
        VEC_PUSH(&back->stand_ins, {file->path, "", 0}); /* so that `berm diff` shows no secret */
    int error = claim_name(landing);
    VEC_EACH (root, &source->roots) {
        const char *layer = set_layer_name(back->roots.count);
        VEC_PUSH(&back->roots, {root->path, -1, -1, root->is_git_dir});
        error = error < 0 ? error : make_folders(path_join(back->folder, layer), S_IRWXU);
    }
    if (error < 0 || (error = set_write(back)) < 0 || (error = set_lock(back, LOCK_EX)) < 0 ||
        (error = set_open(back)) < 0 || (error = open_slots(landing, true)) < 0)
        return error;
    return step_journal_create(back->dir, &landing->journal);
}

int landing_resume(struct landing *landing, const char *name) {
    struct change_set *back = &landing->back;
    start_closed(landing);
    landing->journal.phase = PHASE_PLANNING;
    back->folder = path_join(sets_folder(landing->places), name);
    int error = set_lock(back, LOCK_EX | LOCK_NB);
    if (error == -ENOENT)
        return 0; /* it never had a record, or was being removed */
    if (error < 0 || (error = set_open(back)) < 0 || (error = open_slots(landing, false)) < 0 ||
        (error = step_journal_open(back->dir, back->roots.count, &landing->journal)) < 0)
        return error;
    enum phase phase = landing->journal.phase;
    if (phase == PHASE_PLANNING || phase == PHASE_RECORDING)
        return 0;
    if (!landing->source || landing->source->roots.count != back->roots.count)
        return -EBADMSG;
    VEC_EACH (slots, &landing->slots)
        if (slots->dir < 0 && phase != PHASE_UNSTAGING)
            return slots->dir;
    return 0;
}

static int remove_slots(struct landing *landing) {
    for (size_t i = 0; i < landing->slots.count; i++) {
        int tree = landing->back.roots.at[i].tree;
        struct stat top;
        if (!landing->slots.at[i].foreign) {
            (void)remove_tree(landing->back.dir, str_fmt("%zu/slots", i));
            continue;
        }
        int error = fstat(tree, &top) < 0 ? -errno : remove_tree(tree, foreign_slots(landing));
        if (error < 0)
            return error;
        keep_times(tree, &top);
    }
    return 0;
}

int landing_conclude(struct landing *landing, bool landed) {
    struct change_set *back = &landing->back;
    if (!back->folder)
        return 0;
    int error = remove_slots(landing);
    if (error == 0 && landed) {
        back->since = wall_clock();
        error = set_write(back);
    }
    /* With `since` set and no journal, the landing is known to be complete. */
    if (error == 0 && back->since != 0)
        (void)unlinkat(back->dir, "journal", 0);
    else if (error == 0)
        error = set_remove(back);
    if (error == 0 && unlink(marker_of(landing)) < 0)
        error = -errno;
    return error;
}

void landing_close(struct landing *landing) {
    struct folder_cache *caches[] = {&landing->tree, &landing->layer, &landing->way_back};
    ARRAY_EACH (cache, caches) {
        close_fd(&(*cache)->fd);
        buf_free(&(*cache)->path);
    }
    VEC_EACH (slots, &landing->slots)
        close_fd(&slots->dir);
    step_journal_close(&landing->journal);
    set_close(&landing->back);
}
