/* The kernel takes a mount off a file that the host replaces, so shields are raised again. */
#include <sched.h>

#include "base/fs.h"
#include "live/parts.h"
#include "sandbox/errand.h"
#include "sandbox/mount_api.h"

struct shield *shield_at(struct warden *warden, const char *path) {
    for (size_t i = 0; i < warden->shield_count; i++)
        if (warden->shields[i].path && str_eq(warden->shields[i].path, path))
            return &warden->shields[i];
    return NULL;
}

struct shield *shield_on(struct warden *warden, const char *path, const struct stat *info) {
    for (size_t i = 0; i < warden->shield_count; i++) {
        struct shield *shield = &warden->shields[i];
        /* What is granted has no mount, so the command can give it another name. */
        if (shield->inode == info->st_ino && shield->device == info->st_dev && shield->path &&
            (shield->kind != SHIELD_GRANTED || str_eq(shield->path, path)))
            return shield;
    }
    return NULL;
}

static enum shield_kind kind_for(const struct warden *warden, const char *path) {
    if (!warden->plan)
        return SHIELD_PLANNED;
    /* A mount of berm's there would also pass for the cover that hides a secret. */
    if (view_at(&warden->plan->view, path)->kind != ENTRY_WRITE)
        return SHIELD_PLANNED;
    return strings_have(&warden->granted, path) ? SHIELD_GRANTED : SHIELD_SEAL;
}

ino_t folder_inode(const char *path) {
    struct stat info;
    AUTO_FREE char *folder = xstrdup(path);
    *strrchr(folder, '/') = '\0';
    return lstat(folder, &info) < 0 ? 0 : info.st_ino;
}

struct shield *shield_add(struct warden *warden, const char *path, const char *why,
                          const struct stat *info) {
    struct shield *shield = warden->shields;
    while (shield < warden->shields + warden->shield_count && shield->path)
        shield++;
    if (shield == warden->shields + SHIELDS_MAX)
        return NULL;
    warden->shield_count += shield == warden->shields + warden->shield_count;
    *shield = (struct shield){.path = xstrdup(path),
                              .why = why,
                              .kind = kind_for(warden, path),
                              .held = -1,
                              .device = info->st_dev,
                              .inode = info->st_ino,
                              .folder = folder_inode(path),
                              .is_aliased = S_ISREG(info->st_mode) && info->st_nlink > 1};
    warden->unrecorded = true;
    return shield;
}

void shield_drop(struct warden *warden, struct shield *shield) {
    free_pointer(&shield->path);
    close_fd(&shield->held);
    buf_free(&shield->standin);
    *shield = (struct shield){.held = -1};
    warden->unrecorded = true;
}

bool has_writer(int dir, const char *name) {
    struct stat info;
    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(info.st_mode))
        return false;
    AUTO_CLOSE int fd = open_no_links(dir, name, O_RDONLY, 0);
    return fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}

static bool is_gone(int error) {
    return error == -ENOENT || error == -ENOTDIR || error == -ELOOP;
}

static int seal(struct shield *shield) {
    AUTO_CLOSE int point = open_no_links(AT_FDCWD, shield->path, O_PATH | O_NOFOLLOW, 0);
    struct statx info;
    if (point < 0 || statx(point, "", AT_EMPTY_PATH, STATX_INO, &info) < 0)
        return point < 0 ? point : -errno;
    if (shield->kind == SHIELD_OVERLAY && (info.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return 0;
    if (info.stx_ino != shield->inode)
        return -ENOENT; /* replaced once more; that is another event */
    shield->kind = SHIELD_SEAL;
    /* With all that is mounted below it, such as the covers of secrets. */
    AUTO_CLOSE int mount = mount_clone(point, "", AT_RECURSIVE);
    int error = mount < 0 ? mount
                          : mount_set(mount, AT_RECURSIVE,
                                      (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY});
    return error < 0 ? error : mount_attach(mount, point, "");
}

struct raising {
    const struct sandbox *sandbox;
    struct shield *first, *end;
};

static int seal_all(void *context) {
    const struct raising *raising = context;
    if (setns(raising->sandbox->mounts, CLONE_NEWNS) < 0)
        return -errno;
    for (struct shield *shield = raising->first; shield < raising->end; shield++) {
        int error = shield->path && shield->kind <= SHIELD_OVERLAY ? seal(shield) : 0;
        /* What berm cannot reach, the command cannot either. */
        if (error < 0 && error != -EACCES && !is_gone(error))
            return error;
        if (error < 0)
            shield->inode = 0;
    }
    return 0;
}

static void tie(struct warden *warden, struct shield *shield) {
    struct stat info = {0};
    close_fd(&shield->held);
    shield->held = open_no_links(AT_FDCWD, shield->path, O_PATH | O_NOFOLLOW, 0);
    (void)fstat(shield->held, &info);
    shield->device = info.st_dev;
    shield->inode = info.st_ino;
    shield->is_aliased = S_ISREG(info.st_mode) && info.st_nlink > 1;
    if (shield->is_aliased)
        stamp_add(&warden->inventory, shield->path, info.st_ino, nanoseconds(info.st_ctim));
}

int shield_raise(struct warden *warden, struct shield *shield) {
    struct raising raising = {warden->sandbox, shield ?: warden->shields,
                              shield ? shield + 1 : warden->shields + warden->shield_count};
    for (struct shield *each = raising.first; each < raising.end; each++)
        if (each->path)
            tie(warden, each);
    return warden->loop && raising.first < raising.end
               ? sandbox_errand(warden->sandbox, seal_all, &raising)
               : 0;
}

/* An overlay remembers what it has looked up. Reconfiguring it, to the same, makes it forget. */
static int forget_lookups(void *context) {
    const struct warden *warden = context;
    if (setns(warden->sandbox->mounts, CLONE_NEWNS) < 0)
        return -errno;
    VEC_EACH (overlay, &warden->overlays) {
        struct statx info;
        AUTO_CLOSE int point = open_no_links(AT_FDCWD, overlay->path, O_PATH, 0);
        if (statx(point, "", AT_EMPTY_PATH, 0, &info) < 0 ||
            !(info.stx_attributes & STATX_ATTR_MOUNT_ROOT))
            continue;
        AUTO_CLOSE int filesystem =
            (int)syscall(SYS_fspick, point, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
        (void)syscall(SYS_fsconfig, filesystem, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0);
    }
    return 0;
}

void shields_refresh_again(struct warden *warden) {
    if (warden->refreshes_left == 0)
        return;
    warden->refreshes_left--;
    if (warden->loop && warden->overlays.count > 0)
        (void)sandbox_errand(warden->sandbox, forget_lookups, warden);
}

/* A file that is open at that moment is not forgotten, so the next ticks try again. */
void shields_refresh(struct warden *warden) {
    warden->refreshes_left = 6;
    shields_refresh_again(warden);
}
