#include "landing/late_writes.h"

#include <errno.h>
#include <fcntl.h>

#include "catalog/triggers.h"
#include "changes/walk.h"

struct search {
    const struct change_set *back;
    int64_t made; /* the layer's birth, by the clock that stamps files; 0 if there is none */
    const char *found;
};

static int64_t birth_of(int fd) {
    struct statx info;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &info) < 0 || !(info.stx_mask & STATX_BTIME))
        return 0;
    return nanoseconds((struct timespec){info.stx_btime.tv_sec, info.stx_btime.tv_nsec});
}

/* The landing itself changed the ctime of what it put in the folders that it made. */
static bool is_late(const struct search *search, const struct change *change) {
    const struct stat *info = &change->new.info;
    int64_t limit = search->made ?: search->back->since;
    if (nanoseconds(info->st_ctim) <= limit ||
        (search->made && birth_of(change->parent->new_folder) >= search->made))
        return false;
    /* A file's ctime also moves when another of its hard links comes or goes. */
    return !S_ISREG(info->st_mode) || nanoseconds(info->st_mtim) > limit ||
           (info->st_mode & (S_ISUID | S_ISGID)) ||
           trigger_is_automatic(trigger_find(change->relative).trigger);
}

static int visit(void *context, struct change *change) {
    struct search *search = context;
    if (!change->parent) {
        search->made = birth_of(change->root->layer);
    } else if (is_there(&change->new) && is_late(search, change)) {
        search->found = str_dup(change->path);
        return -ECANCELED;
    }
    return is_folder(&change->new) ? WALK_ON : WALK_SKIP;
}

int late_write_find(const struct change_set *back, const char **path) {
    struct search search = {.back = back};
    int error = set_walk(back, &(struct walker){visit, NULL, &search});
    *path = search.found;
    return search.found ? 0 : error;
}
