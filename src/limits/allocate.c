#include "limits/allocate.h"

#include <errno.h>
#include <linux/falloc.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "net/intercept/caller.h"

enum {
    NO_FASTER_THAN_WRITING = 64 << 10,
    TAKES_NO_SPACE = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE,
};

struct request {
    char link[64]; /* to its file */
    uint64_t bytes;
    struct statfs filesystem;
};

/* Argument 0 is the offset and 1 the length. A 32-bit program passes each in two halves. */
static uint64_t wide_argument(const struct notified *call, size_t which) {
    const uint64_t *args = call->args + 2;
    return call->pointer_size == 8 ? args[which] : args[2 * which] | args[(2 * which) + 1] << 32;
}

/* A process that is not dumpable hides fd/, so its descriptor is borrowed. */
static bool find_file(const struct notified *call, struct request *request, struct stat *file,
                      int *borrowed) {
    int number = (int)call->args[0];
    snprintf(request->link, sizeof(request->link), "/proc/%d/fd/%d", call->thread, number);
    if (stat(request->link, file) == 0)
        return true;
    if (errno != EACCES || (*borrowed = caller_descriptor(call->thread, number)) < 0)
        return false;
    snprintf(request->link, sizeof(request->link), "%s", fd_path(*borrowed).text);
    return fstat(*borrowed, file) == 0;
}

static bool read_request(const struct notified *call, const struct disks *disks,
                         struct request *request, int *borrowed) {
    request->bytes = wide_argument(call, 1);
    if (call->args[1] & TAKES_NO_SPACE || request->bytes < NO_FASTER_THAN_WRITING ||
        request->bytes > INT64_MAX || disks->count == 0)
        return false;
    struct stat file;
    if (!find_file(call, request, &file, borrowed) || !S_ISREG(file.st_mode) ||
        statfs(request->link, &request->filesystem) < 0)
        return false;
    uint64_t there_already = least((uint64_t)file.st_blocks * S_BLKSIZE,
                                   excess((uint64_t)file.st_size, wide_argument(call, 0)));
    request->bytes = excess(request->bytes, there_already);
    const struct disk *disk = disks_find(disks, &request->filesystem);
    bool in_memory = request->filesystem.f_type == TMPFS_MAGIC &&
                     memcmp(&disk->id, &request->filesystem.f_fsid, sizeof(disk->id)) != 0;
    return !in_memory;
}

static void add_request(struct buf *out, const struct request *request) {
    char path[NAME_KEPT];
    ssize_t size = readlink(request->link, path, sizeof(path));
    buf_printf(out, "\nit asked for %s at once, for ", bytes_text(request->bytes).text);
    buf_add_shown(out, path, size > 0 ? (size_t)size : 0, "");
}

enum allocation_answer allocation_judge(const struct notified *call, const struct disks *disks,
                                        const struct limits *limits, uint64_t *granted,
                                        struct buf *why) {
    struct request request;
    AUTO_CLOSE int borrowed = -1;
    if (!read_request(call, disks, &request, &borrowed))
        return ALLOCATION_FITS;
    uint64_t limit = limits->of[LIMIT_DISK].max;
    if (limit && request.bytes > limit) {
        buf_printf(why, "stopped the command at its disk limit of %s", bytes_text(limit).text);
        add_request(why, &request);
        add_way_to_raise(why, limits, LIMIT_DISK);
        return ALLOCATION_RUNAWAY;
    }
    struct disk disk = *disks_find(disks, &request.filesystem);
    disk_read_space(&request.filesystem, disk.now);
    uint64_t room = disk.now[BYTES].free;
    if (request.bytes > room) {
        buf_printf(why, "refused the command more disk space than the %s that is free",
                   bytes_text(room).text);
        add_request(why, &request);
        return ALLOCATION_HOPELESS;
    }
    *granted += request.bytes;
    disk.now[BYTES].used += request.bytes;
    if (room - request.bytes > disk_reserve(&disk, BYTES) || !disk_blames(&disk, BYTES, *granted))
        return ALLOCATION_FITS;
    buf_printf(why, "stopped the command before it filled a disk: %s was left",
               bytes_text(room).text);
    add_request(why, &request);
    buf_add_str(why, ADVICE "free some space");
    return ALLOCATION_RUNAWAY;
}
