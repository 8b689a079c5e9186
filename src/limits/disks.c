#include "limits/disks.h"

#include <inttypes.h>
#include <string.h>

#include "base/diag.h"
#include "base/fs.h"

/* The reserve is a share of what was free at the start, so a nearly full disk can still be used. */
static const struct {
    uint64_t reserve_max, allowance;
} rules[RESOURCES] = {
    [BYTES] = {2ULL << 30, 16 << 20},
    [FILES] = {100000, 2000},
};

enum {
    RESERVE_SHARE = 10,
    BLAME_SHARE = 4, /* the run is the cause if it has a quarter of the disk's growth */
};

void disk_read_space(const struct statfs *info, struct space space[RESOURCES]) {
    uint64_t block = (uint64_t)(info->f_frsize ? info->f_frsize : info->f_bsize);
    space[BYTES] = (struct space){excess(info->f_blocks, info->f_bfree) * block,
                                  info->f_blocks ? info->f_bavail * block : UINT64_MAX};
    space[FILES] = (struct space){excess(info->f_files, info->f_ffree),
                                  info->f_files ? info->f_ffree : UINT64_MAX};
}

/* NFS, FUSE and others leave f_fsid zero. Their type and size tell them apart. */
fsid_t disk_id(const struct statfs *info) {
    if (memcmp(&info->f_fsid, &(fsid_t){0}, sizeof(fsid_t)) != 0)
        return info->f_fsid;
    return (fsid_t){{(int)info->f_type, (int)info->f_blocks}};
}

static size_t index_of(const struct disks *disks, const struct statfs *info) {
    fsid_t id = disk_id(info);
    size_t i = 0;
    while (i < disks->count && memcmp(&disks->at[i].id, &id, sizeof(id)) != 0)
        i++;
    return i;
}

const struct disk *disks_find(const struct disks *disks, const struct statfs *info) {
    size_t i = index_of(disks, info);
    return &disks->at[i < disks->count ? i : 0];
}

void disks_add(struct disks *disks, struct watched_folder folder) {
    struct statfs info;
    if (statfs(folder.path, &info) < 0)
        return;
    if (disks->count == 0) {
        clock_gettime(CLOCK_REALTIME_COARSE, &disks->began_coarse);
        clock_gettime(CLOCK_REALTIME, &disks->began);
    }
    folder.fd = -1;
    folder.disk = index_of(disks, &info) % DISKS_MAX;
    if (folder.disk == disks->count) {
        struct disk *disk = &disks->at[disks->count++];
        *disk = (struct disk){.folder = disks->folders.count, .id = disk_id(&info)};
        disk_read_space(&info, disk->start);
        disk_read_space(&info, disk->now);
    }
    VEC_PUSH(&disks->folders, folder);
}

void disks_open(struct disks *disks) {
    VEC_EACH (folder, &disks->folders) {
        struct stat info;
        folder->fd = open_no_links(AT_FDCWD, folder->path, O_PATH, 0);
        if (folder->fd >= 0 && fstat(folder->fd, &info) == 0)
            disks->at[folder->disk].device = info.st_dev;
    }
}

void disks_close(struct disks *disks) {
    VEC_EACH (folder, &disks->folders)
        close_fd(&folder->fd);
}

void disks_refresh(struct disks *disks) {
    for (struct disk *disk = disks->at; disk < disks->at + disks->count; disk++) {
        const struct watched_folder *folder = &disks->folders.at[disk->folder];
        struct statfs info;
        if ((folder->fd >= 0 ? fstatfs(folder->fd, &info) : statfs(folder->path, &info)) == 0)
            disk_read_space(&info, disk->now);
        /* Or what others delete would hide as much of the run's growth. */
        for (enum resource resource = BYTES; resource < RESOURCES; resource++)
            disk->start[resource].used =
                least(disk->start[resource].used, disk->now[resource].used);
    }
}

uint64_t disk_reserve(const struct disk *disk, enum resource resource) {
    return least(disk->start[resource].free / RESERVE_SHARE, rules[resource].reserve_max);
}

uint64_t disk_allowance(enum resource resource) {
    return rules[resource].allowance;
}

static uint64_t share_of(const struct disks *disks, const struct tally *tally, size_t disk,
                         enum resource resource) {
    uint64_t sure = tally->on[disk].sure[resource];
    uint64_t unexplained = excess(disk_growth(&disks->at[disk], resource), sure);
    return sure + least(tally->on[disk].maybe[resource], unexplained);
}

uint64_t tally_total(const struct disks *disks, const struct tally *tally, enum resource resource) {
    uint64_t total = 0;
    for (size_t i = 0; i < disks->count; i++)
        total += share_of(disks, tally, i, resource);
    return total;
}

bool disk_is_low(const struct disk *disk, enum resource resource) {
    return disk->now[resource].free <= disk_reserve(disk, resource);
}

bool disk_blames(const struct disk *disk, enum resource resource, uint64_t share) {
    return share >= rules[resource].allowance && share >= disk_growth(disk, resource) / BLAME_SHARE;
}

/* A run is not stopped for what others did to the disk, unless it then goes on filling it. */
static bool is_filling(struct disk *disk, enum resource resource, uint64_t share, bool whole) {
    uint64_t *had = &disk->had_when_low[resource];
    if (!disk_is_low(disk, resource)) {
        *had = 0;
        return false;
    }
    if (whole && !*had)
        *had = share + 1;
    return disk_blames(disk, resource, share) ||
           (*had && share >= *had + rules[resource].allowance);
}

struct disk_verdict disks_judge(struct disks *disks, const struct tally *tally, bool whole,
                                uint64_t limit) {
    if (limit && tally_total(disks, tally, BYTES) > limit)
        return (struct disk_verdict){.stop = true};
    for (size_t i = 0; i < disks->count; i++)
        for (enum resource resource = BYTES; resource < RESOURCES; resource++)
            if (is_filling(&disks->at[i], resource, share_of(disks, tally, i, resource), whole))
                return (struct disk_verdict){true, &disks->at[i], resource,
                                             disks->at[i].now[resource].free};
    return (struct disk_verdict){0};
}

void describe_disk_use(const struct disks *disks, const struct tally *tally, struct buf *out) {
    buf_printf(out, "its files took %s", bytes_text(tally_total(disks, tally, BYTES)).text);
    uint64_t files = tally_total(disks, tally, FILES);
    if (files >= rules[FILES].allowance)
        buf_printf(out, ", and there were %" PRIu64 " of them", files);
    buf_add_str(out, tally->largest[0].bytes ? "; the largest:" : "");
    ARRAY_EACH (file, tally->largest) {
        if (file->bytes == 0 || file->bytes < tally->largest[0].bytes / 100)
            break;
        buf_printf(out, "\n%9s  ", bytes_text(file->bytes).text);
        buf_add_shown(out, file->path, strlen(file->path), "");
    }
    if (tally->has_unread_folders)
        buf_add_str(out, "\nsome folders were locked or too deep to read, so all the disk's growth "
                         "counted");
}

void describe_disk_stop(const struct disks *disks, const struct tally *tally,
                        const struct disk_verdict *verdict, const struct limits *limits,
                        struct buf *out) {
    if (verdict->low) {
        const char *label = verdict->low == disks->at
                                ? "berm's state folder"
                                : disks->folders.at[verdict->low->folder].label;
        buf_add_str(out, "stopped the command before it filled the disk that holds ");
        buf_add_shown(out, label, strnlen(label, NAME_KEPT), "");
        if (verdict->resource == BYTES)
            buf_printf(out, ": %s was left", bytes_text(verdict->free).text);
        else
            buf_printf(out, ": there was room for %" PRIu64 " more files", verdict->free);
    } else {
        buf_printf(out, "stopped the command at its disk limit of %s",
                   bytes_text(limits->of[LIMIT_DISK].max).text);
    }
    buf_add_byte(out, '\n');
    describe_disk_use(disks, tally, out);
    if (!verdict->low)
        add_way_to_raise(out, limits, LIMIT_DISK);
    else
        buf_printf(out, ADVICE "free some space%s",
                   verdict->low == disks->at ? ", or set XDG_STATE_HOME to a larger disk" : "");
}
