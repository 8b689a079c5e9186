/* The folders that a run can write to, the disks that they are on, and when to stop the run. */
#pragma once

#include <sys/vfs.h>
#include <time.h>

#include "limits/limits.h"

enum folder_kind {
    FOLDER_TEMPORARY, /* the run's own: everything in it counts */
    FOLDER_LAYER,     /* berm's, perhaps with earlier runs' files: growth counts */
    FOLDER_HOST,      /* the user's: growth counts, and it may be too large to walk for nothing */
};

struct watched_folder {
    const char *path;  /* on the host, free of links; may be a file */
    const char *label; /* what the command calls it */
    enum folder_kind kind;
    bool began_empty; /* so its files are new, even if the clock has been set back */
    size_t disk;      /* these two are filled in */
    int fd;
};

/* A disk can run out of either. */
enum resource {
    BYTES,
    FILES,
    RESOURCES,
};

struct space {
    uint64_t used, free; /* `free` is UINT64_MAX if the filesystem does not say */
};

struct disk {
    size_t folder; /* the first that is on it */
    fsid_t id;
    dev_t device;
    struct space start[RESOURCES], now[RESOURCES]; /* `start` has the least `used` seen */
    /* What the run had when the disk was first seen to be low, plus 1. */
    uint64_t had_when_low[RESOURCES];
};

enum {
    DISKS_MAX = 32 /* folders on further disks are counted with the first */
};

struct disks {
    VEC(struct watched_folder) folders;
    struct disk at[DISKS_MAX];
    size_t count;
    /* When the run began. A file's times come from the coarse clock, which lags. */
    struct timespec began, began_coarse;
};

/* One statfs each. The first must be in the state folder. A path that is not there is left out. */
void disks_add(struct disks *disks, struct watched_folder folder);
/* Opens the folders, which the functions below and the walk need. */
void disks_open(struct disks *disks);
void disks_close(struct disks *disks);
/* Reads `now` for each disk. */
void disks_refresh(struct disks *disks);

void disk_read_space(const struct statfs *info, struct space space[RESOURCES]);
fsid_t disk_id(const struct statfs *info);
/* The disk that `info` describes, or the first. */
const struct disk *disks_find(const struct disks *disks, const struct statfs *info);
/* What is kept free for the rest of the machine. */
uint64_t disk_reserve(const struct disk *disk, enum resource resource);
bool disk_is_low(const struct disk *disk, enum resource resource);
/* True if a run that has `share` of it is a main cause of its growth. */
bool disk_blames(const struct disk *disk, enum resource resource, uint64_t share);
/* No run is stopped for a disk's sake while it has less than this. */
uint64_t disk_allowance(enum resource resource);
static inline uint64_t disk_growth(const struct disk *disk, enum resource resource) {
    return excess(disk->now[resource].used, disk->start[resource].used);
}

enum {
    LARGEST_NAMED = 3,
    NAME_KEPT = 200,
};

/* What a walk found. */
struct tally {
    struct {
        uint64_t sure[RESOURCES];
        /* Older files that have changed, and what could not be read. It counts as far as the disk
         * has grown by more than is sure. */
        uint64_t maybe[RESOURCES];
    } on[DISKS_MAX];
    uint64_t temporary;
    bool has_unread_folders;
    struct large_file {
        uint64_t bytes;
        char path[NAME_KEPT]; /* hostile */
    } largest[LARGEST_NAMED];
};

uint64_t tally_total(const struct disks *disks, const struct tally *tally, enum resource resource);
/* The total, then a line for each of the largest files. */
void describe_disk_use(const struct disks *disks, const struct tally *tally, struct buf *out);

struct disk_verdict {
    bool stop;
    const struct disk *low; /* NULL if it is `limit` that was passed */
    enum resource resource;
    uint64_t free;
};

/* `whole` says that the walk has ended. `limit` is 0 for none. */
struct disk_verdict disks_judge(struct disks *disks, const struct tally *tally, bool whole,
                                uint64_t limit);
void describe_disk_stop(const struct disks *disks, const struct tally *tally,
                        const struct disk_verdict *verdict, const struct limits *limits,
                        struct buf *out);
