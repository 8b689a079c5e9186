#include "audit/log/retention.h"

#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "audit/baseline/review.h"
#include "audit/log/journal.h"
#include "base/fs.h"
#include "base/path.h"

enum {
    DAY = 24 * 3600,
    RUNS_BETWEEN = 64, /* on average: run IDs are random */
    LARGE_LOG = 256 << 10,
};

struct bounds {
    size_t files;
    uint64_t bytes;
    time_t age;
    /* Those that it favours have bounds of their own, so that the others cannot crowd them out. */
    bool (*favours)(int dir, const char *name);
};

/* An agent's commands mostly run once. */
static bool has_learnt(int dir, const char *name) {
    AUTO_BUF struct buf text = {0};
    (void)read_file_no_links(dir, name, BASELINE_FILE_MAX, &text);
    unsigned runs = 0;
    for (const char *at = buf_str(&text); (at = strstr(at, "\nrun ")); at++)
        runs++;
    return runs >= LEARNING_RUNS;
}

static const struct bounds log_bounds = {1000, 256 << 20, (time_t)90 * DAY, NULL};
static const struct bounds baseline_bounds = {1000, 32 << 20, (time_t)365 * DAY, has_learnt};

struct stored {
    const char *name;
    struct timespec changed;
    uint64_t size;
};

static int newest_first(const void *a, const void *b) {
    const struct timespec *first = &((const struct stored *)a)->changed;
    const struct timespec *second = &((const struct stored *)b)->changed;
    if (first->tv_sec != second->tv_sec)
        return first->tv_sec < second->tv_sec ? 1 : -1;
    return (first->tv_nsec < second->tv_nsec) - (first->tv_nsec > second->tv_nsec);
}

static void add_names(const char *folder, struct table *names) {
    AUTO_CLOSEDIR DIR *dir = opendir(folder);
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        (void)table_claim(names, entry->d_name, 0, SIZE_MAX);
}

/* Writers lock exclusively. NFS would refuse that kind of lock on a file opened for reading. */
static bool remove_unless_locked(int dir, const char *name) {
    AUTO_CLOSE int fd = open_no_links(dir, name, O_RDONLY, 0);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0 && unlinkat(dir, name, 0) == 0;
}

static unsigned prune(const char *folder, const struct bounds *bounds, const struct table *spared,
                      struct pruned *pruned) {
    VEC(struct stored) files = {0};
    AUTO_CLOSEDIR DIR *dir = opendir(folder);
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        struct stat info;
        if (table_find(spared, entry->d_name))
            pruned->waiting++;
        else if (fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
            VEC_PUSH(&files, {str_dup(entry->d_name), info.st_mtim, (uint64_t)info.st_size});
    }
    if (!files.at)
        return 0;
    qsort(files.at, files.count, sizeof(*files.at), newest_first);
    time_t oldest = time(NULL) - bounds->age;
    uint64_t total = 0;
    unsigned removed = 0;
    size_t favoured = 0;
    uint64_t favoured_total = 0;
    for (size_t i = 0; i < files.count; i++) {
        const struct stored *file = &files.at[i];
        total += file->size;
        bool beyond =
            i >= bounds->files || (i > 0 && total > bounds->bytes) || file->changed.tv_sec < oldest;
        if (beyond && bounds->favours && file->changed.tv_sec >= oldest &&
            bounds->favours(dirfd(dir), file->name)) {
            favoured_total += file->size;
            beyond = ++favoured > bounds->files || favoured_total > bounds->bytes;
        }
        if (beyond && remove_unless_locked(dirfd(dir), file->name)) {
            removed++;
            pruned->bytes += file->size;
        }
    }
    return removed;
}

struct pruned logs_prune(const struct places *places) {
    struct pruned pruned = {0};
    struct table spared = {0};
    pruned.baselines = prune(baselines_folder(places), &baseline_bounds, &spared, &pruned);
    add_names(review_path(places, "."), &spared);
    add_names(path_join(places->state, "changes"), &spared);
    pruned.logs = prune(logs_folder(places), &log_bounds, &spared, &pruned);
    table_free(&spared);
    return pruned;
}

bool pruning_is_due(const char *id, uint64_t log_size) {
    return log_size > LARGE_LOG || strtoul(id, NULL, 16) % RUNS_BETWEEN == 0;
}
