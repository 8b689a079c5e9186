#include "changes/cache_store.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "changes/fields.h"
#include "changes/merge.h"
#include "changes/set.h"
#include "state/state.h"

enum {
    /* Root's runs read the store as another user. The state folder keeps everyone else out. */
    STORE_MODE = 0755,
    ATTEMPTS = 8,
};

static const struct record_type info_record = {"info", 1};

struct cache_store cache_store_for(const struct places *places, const char *workspace, uid_t user) {
    struct statx info = {0};
    if (statx(AT_FDCWD, workspace, 0, STATX_BTIME, &info) < 0 || !(info.stx_mask & STATX_BTIME))
        info.stx_btime = (struct statx_timestamp){0};
    const char *key = str_fmt("%u %lld.%u %s", user, (long long)info.stx_btime.tv_sec,
                              info.stx_btime.tv_nsec, workspace);
    return (struct cache_store){
        str_fmt("%s/caches/%.24s", places->state, digest_of(key, strlen(key))), workspace,
        .user = user};
}

/* The list of layers changes only under this lock. -ENOENT if the store was removed meanwhile. */
static int lock_store(const struct cache_store *store, int how) {
    AUTO_CLOSE int dir = open_no_links(AT_FDCWD, store->folder, O_RDONLY | O_DIRECTORY, 0);
    struct stat locked;
    struct stat named;
    if (dir < 0)
        return dir;
    if (TEMP_FAILURE_RETRY(flock(dir, how)) < 0 || fstat(dir, &locked) < 0 ||
        lstat(store->folder, &named) < 0)
        return -errno;
    return same_file(&locked, &named) ? take_fd(&dir) : -ENOENT;
}

static int by_number(const void *a, const void *b) {
    unsigned long first = ((const struct cache_layer *)a)->number;
    unsigned long second = ((const struct cache_layer *)b)->number;
    return (first > second) - (first < second);
}

static int list_layers(struct cache_store *store, int dir) {
    AUTO_CLOSEDIR DIR *list = open_dir_no_links(dir, ".");
    if (!list)
        return -errno;
    for (struct dirent *entry; (entry = dir_next(list));) {
        unsigned long number = strtoul(entry->d_name, NULL, 10);
        if (entry->d_type != DT_DIR || !str_eq(entry->d_name, str_fmt("%lu", number)))
            continue;
        int layer = open_no_links(dir, entry->d_name, O_RDONLY | O_DIRECTORY, 0);
        if (layer < 0)
            return layer;
        VEC_PUSH(&store->layers, {number, layer});
    }
    if (errno)
        return -errno;
    if (store->layers.count > 1)
        qsort(store->layers.at, store->layers.count, sizeof(*store->layers.at), by_number);
    return 0;
}

/* Unlocks by name, since a child may still have a copy of the descriptor. */
static void close_down_to(struct cache_store *store, size_t count) {
    while (store->layers.count > count) {
        int *dir = &store->layers.at[--store->layers.count].dir;
        (void)flock(*dir, LOCK_UN);
        close_fd(dir);
    }
}

void cache_store_close(struct cache_store *store) {
    close_down_to(store, 0);
}

static bool has_record(const struct cache_store *store) {
    AUTO_BUF struct buf body = {0};
    return record_read(store->folder, &info_record, &body) == 0;
}

void cache_store_open(struct cache_store *store) {
    AUTO_CLOSE int dir = lock_store(store, LOCK_SH);
    bool usable = dir >= 0 && has_record(store) && list_layers(store, dir) == 0;
    close_down_to(store, CACHE_LAYERS_MAX);
    VEC_EACH (layer, &store->layers)
        usable = usable && flock(layer->dir, LOCK_SH | LOCK_NB) == 0;
    if (!usable)
        cache_store_close(store);
}

void cache_store_touch(const struct cache_store *store) {
    (void)utimensat(AT_FDCWD, store->folder, NULL, 0);
}

static bool is_idle(const struct cache_layer *layer) {
    return flock(layer->dir, LOCK_EX | LOCK_NB) == 0;
}

/* A run uses the lowest few layers, so the idle ones are those at the top. */
static int merge_idle_layers(struct cache_store *store, int dir) {
    AUTO_CLOSE int host = open_path("/", O_PATH);
    if (host < 0)
        return host;
    const struct cache_layer *at = store->layers.at;
    for (size_t top = store->layers.count - 1; top > 0; top--) {
        if (!is_idle(&at[top]) || !is_idle(&at[top - 1]))
            break;
        VEC(int) beneath = {0};
        for (size_t i = top - 1; i-- > 0;)
            VEC_PUSH(&beneath, at[i].dir);
        VEC_PUSH(&beneath, host);
        int error = layer_merge(at[top].dir, at[top - 1].dir, beneath.at, beneath.count);
        if (error < 0 || (error = remove_tree(dir, str_fmt("%lu", at[top].number))) < 0)
            return error;
    }
    return 0;
}

static int make_and_lock(const struct cache_store *store) {
    int dir = -ENOENT;
    for (int attempt = 0; dir == -ENOENT && attempt < ATTEMPTS; attempt++) {
        int error = make_folders(store->folder, S_IRWXU);
        dir = error < 0 ? error : lock_store(store, LOCK_EX);
    }
    return dir;
}

/* What lies there without a record of this version is nothing that this berm can show. */
static int start_afresh(struct cache_store *store, int dir) {
    VEC_EACH (layer, &store->layers) {
        int error = is_idle(layer) ? remove_tree(dir, str_fmt("%lu", layer->number)) : -EBUSY;
        if (error < 0)
            return error;
    }
    cache_store_close(store);
    AUTO_BUF struct buf body = {0};
    add_text(&body, store->workspace);
    add_number(&body, store->user);
    return fchmod(dir, STORE_MODE) < 0 ? -errno : record_write(store->folder, &info_record, &body);
}

static int add_on_top(struct cache_store *store, int dir, const char *layer) {
    unsigned mark = shortage_mark();
    int error = list_layers(store, dir);
    if (error == 0 && !has_record(store))
        error = shortage_since(mark) ?: start_afresh(store, dir);
    if (error < 0)
        return error;
    size_t count = store->layers.count;
    unsigned long number = count ? store->layers.at[count - 1].number + 1 : 1;
    const char *name = str_fmt("%lu", number);
    if (renameat2(AT_FDCWD, layer, dir, name, RENAME_NOREPLACE) < 0)
        return -errno;
    int added = open_no_links(dir, name, O_RDONLY | O_DIRECTORY, 0);
    if (added >= 0) {
        VEC_PUSH(&store->layers, {number, added});
        (void)merge_idle_layers(store, dir); /* the next run tries again */
    }
    return 0;
}

int cache_store_add(struct cache_store *store, const char *layer) {
    cache_store_close(store);
    AUTO_CLOSE int dir = make_and_lock(store);
    int error = dir < 0 ? dir : add_on_top(store, dir, layer);
    cache_store_close(store);
    return error;
}

int cache_store_remove(struct cache_store *store, bool pretend) {
    AUTO_CLOSE int dir = lock_store(store, LOCK_EX | LOCK_NB);
    int error = dir < 0 ? dir : list_layers(store, dir);
    VEC_EACH (layer, &store->layers)
        error = error == 0 && !is_idle(layer) ? -EWOULDBLOCK : error;
    cache_store_close(store);
    if (error < 0 || pretend)
        return error;
    /* Half a cache is worse than none, so the record goes first. */
    (void)record_remove(store->folder, &info_record);
    return remove_tree(AT_FDCWD, store->folder);
}

static int latest_first(const void *a, const void *b) {
    int64_t first = ((const struct cache_store *)a)->used;
    int64_t second = ((const struct cache_store *)b)->used;
    return (first < second) - (first > second);
}

cache_stores cache_stores_list(const struct places *places) {
    cache_stores stores = {0};
    const char *parent = path_join(places->state, "caches");
    AUTO_CLOSEDIR DIR *dir = open_dir(parent);
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        struct cache_store store = {.folder = path_join(parent, entry->d_name)};
        AUTO_BUF struct buf body = {0};
        (void)record_read(store.folder, &info_record, &body);
        struct reader reader = reader_over(body.data, body.size);
        const char *workspace = take_text(&reader);
        store.user = (uid_t)take_number(&reader);
        store.workspace = reader.failed || *workspace != '/' ? NULL : workspace;
        struct stat info;
        store.used = lstat(store.folder, &info) == 0 ? nanoseconds(info.st_mtim) : 0;
        VEC_PUSH(&stores, store);
    }
    if (stores.count > 1)
        qsort(stores.at, stores.count, sizeof(*stores.at), latest_first);
    return stores;
}
