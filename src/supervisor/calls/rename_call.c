#include "supervisor/calls/rename_call.h"

#include <errno.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/str.h"
#include "net/intercept/caller.h"

int rename_call_open(int root, const char *path, int flags) {
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    long fd = -1;
    /* EAGAIN: some rename on this machine ran while the kernel followed a "..". */
    for (int attempt = 0; attempt < 8 && fd < 0 && (attempt == 0 || errno == EAGAIN); attempt++)
        fd = syscall(SYS_openat2, root, path, &how, sizeof(how));
    return fd < 0 ? -errno : (int)fd;
}

static bool read_link(const char *link, char out[PATH_MAX]) {
    ssize_t size = readlink(link, out, PATH_MAX);
    if (size <= 0 || size == PATH_MAX)
        return false;
    out[size] = '\0';
    return out[0] == '/';
}

static bool path_of_base(const struct notified *call, int base, char out[PATH_MAX]) {
    char link[64];
    if (base == AT_FDCWD)
        snprintf(link, sizeof(link), "/proc/%d/cwd", call->thread);
    else
        snprintf(link, sizeof(link), "/proc/%d/fd/%d", call->thread, base);
    if (read_link(link, out))
        return true;
    /* A process that is not dumpable hides fd/. */
    AUTO_CLOSE int copy = base < 0 ? -1 : caller_descriptor(call->thread, base);
    return copy >= 0 && read_link(fd_path(copy).text, out);
}

/* Turns a path through /proc/self, which leads nowhere for the supervisor, into a relative one. */
static const char *without_proc_self(const char *path, int *base) {
    const char *rest = str_after(path, "/proc/self/cwd/");
    if (rest) {
        *base = AT_FDCWD;
        return rest + strspn(rest, "/");
    }
    if (!(rest = str_after(path, "/proc/self/fd/")) && !(rest = str_after(path, "/dev/fd/")))
        return path;
    char *end = NULL;
    *base = (int)strtol(rest, &end, 10);
    return end + strspn(end, "/");
}

/* `side` is 0 for the old name and 1 for the new. */
static bool read_absolute(const struct notified *call, size_t side, char out[PATH_MAX]) {
    bool plain = call->kind == CALL_RENAME || call->kind == CALL_RMDIR || call->kind == CALL_LINK;
    int base = plain ? AT_FDCWD : (int)call->args[2 * side];
    char given[PATH_MAX];
    if (notified_read_path(call, call->args[plain ? side : (2 * side) + 1], given) < 0)
        return false;
    for (size_t size = strlen(given); size > 1 && given[size - 1] == '/'; size--)
        given[size - 1] = '\0';
    const char *rest = without_proc_self(given, &base);
    out[0] = '\0';
    if (!*rest || (*rest != '/' && !path_of_base(call, base, out)))
        return false;
    /* By text, because the base may be a folder that an earlier rebuild replaced. */
    for (char *slash; str_after(rest, "../") && (slash = strrchr(out, '/')); rest += 3)
        *slash = '\0';
    size_t size = strlen(out);
    return (size_t)snprintf(out + size, PATH_MAX - size, "/%s", rest) < PATH_MAX - size;
}

static bool names_folder(int root, const char *path) {
    AUTO_CLOSE int fd = rename_call_open(root, path, O_PATH | O_DIRECTORY | O_NOFOLLOW);
    return fd >= 0;
}

static bool resolve(int root, struct rename_end *end) {
    char *slash = strrchr(end->path, '/');
    char name[NAME_MAX + 1];
    if ((size_t)snprintf(name, sizeof(name), "%s", slash + 1) >= sizeof(name) || !*name ||
        str_eq(name, ".") || str_eq(name, ".."))
        return false;
    slash[1] = '\0';
    AUTO_CLOSE int parent = rename_call_open(root, end->path, O_PATH | O_DIRECTORY);
    struct statx folder;
    struct stat info;
    if (parent < 0 || statx(parent, "", AT_EMPTY_PATH, STATX_MNT_ID, &folder) < 0 ||
        !read_link(fd_path(parent).text, end->path))
        return false;
    end->mount = folder.stx_mnt_id;
    end->exists = fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) == 0;
    end->is_folder = end->exists && S_ISDIR(info.st_mode);
    size_t size = strlen(end->path);
    return (size_t)snprintf(end->path + size, PATH_MAX - size, "/%s", name) < PATH_MAX - size;
}

bool rename_call_read_source(const struct notified *call, int root, struct rename_end *end) {
    return read_absolute(call, 0, end->path) && resolve(root, end);
}

bool rename_call_read(const struct notified *call, int root, struct rename_call *rename) {
    struct rename_end *from = &rename->from;
    struct rename_end *to = &rename->to;
    rename->flags = call->kind == CALL_RENAMEAT2 ? (unsigned)call->args[4] : 0;
    bool exchange = rename->flags == RENAME_EXCHANGE;
    if (!read_absolute(call, 0, from->path) || (!exchange && !names_folder(root, from->path)) ||
        !read_absolute(call, 1, to->path) || !resolve(root, from) || !resolve(root, to))
        return false;
    if (!from->exists || from->mount != to->mount)
        return false;
    if (exchange)
        return to->exists && (from->is_folder || to->is_folder);
    if (rename->flags == RENAME_NOREPLACE)
        return from->is_folder && !to->exists;
    return rename->flags == 0 && from->is_folder && to->exists == to->is_folder;
}
