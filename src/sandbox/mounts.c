/* Builds the view. One tmpfs, the stage, holds the new root and everything that berm makes up. It
 * is attached to the old tree, and goes with that once the root has been changed. */
#include "base/diag.h"
#include "base/fs.h"
#include "sandbox/caches.h"
#include "sandbox/inside.h"
#include "sandbox/mount_api.h"

enum {
    SAFE = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV
};

struct builder {
    const struct plan *plan;
    int stage, root, landlock;
    unsigned made;        /* names things on the stage */
    VEC(int) seal_at_end; /* made-up folders that still need mount points made in them */
    strings *notices;
    const int *layer_parts; /* the sources of the next entry with a layer */
};

static const char *fresh_name(struct builder *builder) {
    return str_fmt("%u", builder->made++);
}

static int made_up_folder(struct builder *builder, const char *name, mode_t mode) {
    return mkdirat(builder->stage, name, mode) < 0 ? -errno : mount_clone(builder->stage, name, 0);
}

static int made_up_file(struct builder *builder, const char *name, mode_t mode, const char *content,
                        size_t size) {
    int error = create_file(builder->stage, name, mode, content, size);
    AUTO_CLOSE int mount = error < 0 ? error : mount_clone(builder->stage, name, 0);
    error = mount < 0 ? mount : mount_seal(mount);
    return error < 0 ? error : take_fd(&mount);
}

static const char *cover_name(const struct builder *builder, const struct view_entry *entry) {
    return str_fmt("root" COVERS "/%td", entry - builder->plan->view.entries.at);
}

static int open_inside(const struct builder *builder, const char *path) {
    return open_no_links(builder->root, path[1] ? path + 1 : ".", O_PATH | O_NOFOLLOW, 0);
}

/* Only ever called for places that berm made, never for the host's. */
static int open_or_make_folder(const struct builder *builder, const char *path, mode_t mode) {
    int folder = open_inside(builder, path);
    if (folder != -ENOENT)
        return folder;
    AUTO_CLOSE int parent = open_or_make_folder(builder, path_parent(path), 0755);
    if (parent < 0)
        return parent;
    return mkdirat(parent, path_name(path), mode) < 0 ? -errno : open_inside(builder, path);
}

static bool is_folder(int fd) {
    struct stat info;
    return fstat(fd, &info) == 0 && S_ISDIR(info.st_mode);
}

static int open_mount_point(const struct builder *builder, const struct view_entry *entry,
                            bool folder) {
    if (entry->covers_host)
        return open_inside(builder, entry->path);
    if (folder)
        return open_or_make_folder(builder, entry->path, 0755);
    AUTO_CLOSE int parent = open_or_make_folder(builder, path_parent(entry->path), 0755);
    int error = parent < 0 ? parent : create_file(parent, path_name(entry->path), 0444, "", 0);
    return error < 0 ? error : open_inside(builder, entry->path);
}

static int attach(const struct builder *builder, const struct view_entry *entry, int mount) {
    AUTO_CLOSE int point = mount < 0 ? mount : open_mount_point(builder, entry, is_folder(mount));
    return point < 0 ? point : mount_attach(mount, point, "");
}

static int attach_writable(const struct builder *builder, const struct view_entry *entry,
                           int mount) {
    int error = attach(builder, entry, mount);
    return error < 0 ? error
                     : landlock_allow(builder->landlock, builder->plan->landlock, mount, MAY_WRITE);
}

/* Layers are named by their place on the stage, so no character in a host path needs escaping. */
static int overlay_of(struct builder *builder, int *source) {
    const char *lower = fresh_name(builder);
    const char *empty = fresh_name(builder);
    if (mkdirat(builder->stage, lower, 0755) < 0 || mkdirat(builder->stage, empty, 0755) < 0)
        return -errno;
    int error = mount_attach(*source, builder->stage, lower);
    if (error < 0)
        return error;
    struct mount_option options[] = {
        {"lowerdir", str_fmt(STAGE "/%s:" STAGE "/%s", lower, empty)}, {"userxattr", NULL}, {0}};
    int overlay = mount_new("overlay", options, SAFE | MOUNT_ATTR_RDONLY);
    close_fd(source);
    if (overlay < 0)
        *source = mount_clone(builder->stage, lower, AT_RECURSIVE);
    return overlay;
}

static int add_read(struct builder *builder, const struct view_entry *entry, int *source) {
    if (!entry->overlay)
        return attach(builder, entry, *source);
    AUTO_CLOSE int overlay = overlay_of(builder, source);
    if (overlay < 0 && builder->plan->landlock < LANDLOCK_SOCKETS)
        VEC_PUSH(builder->notices,
                 str_fmt("cannot show %s through an overlay (%s), so it is a plain mount\n"
                         "a Unix socket that appears in it during the run can be reached",
                         shown(entry->path), strerror(-overlay)));
    return attach(builder, entry, overlay < 0 ? *source : overlay);
}

/* The kernel refuses to rename or remove anything that is a mount point anywhere in the namespace.
 * So the pins are mounted in a second copy of the tree, which the real one then covers: the command
 * meets no extra mount, and so no EXDEV. */
static int add_pins(struct builder *builder, const struct view_entry *entry, int *source) {
    int error = attach(builder, entry, *source);
    AUTO_CLOSE int underneath = take_fd(source);
    if (error < 0 || (error = *source = mount_clone(underneath, "", AT_RECURSIVE)) < 0)
        return error;
    VEC_EACH (path, &entry->pins) {
        AUTO_CLOSE int point =
            open_no_links(underneath, path_below(*path, entry->path), O_PATH | O_NOFOLLOW, 0);
        if (point == -ENOENT || point == -EACCES)
            continue;
        AUTO_CLOSE int pin = point < 0 ? point
                             : is_folder(point)
                                 ? made_up_folder(builder, fresh_name(builder), 0)
                                 : made_up_file(builder, fresh_name(builder), 0, "", 0);
        if ((error = pin < 0 ? pin : mount_attach(pin, point, "")) < 0)
            return error;
    }
    return 0;
}

static int add_host(struct builder *builder, const struct view_entry *entry, int *source) {
    if (entry->layer) {
        AUTO_CLOSE int tree = take_fd(source);
        *source = layer_mount(builder->plan, entry, builder->stage, tree, builder->layer_parts);
        builder->layer_parts += 1 + entry->earlier.count;
        const struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
        if (*source < 0 && entry->may_seal && mount_set(tree, AT_RECURSIVE, read_only) == 0)
            *source = mount_clone(tree, "", AT_RECURSIVE);
        if (*source < 0)
            return *source;
    }
    int error = entry->pins.count > 0 ? add_pins(builder, entry, source) : 0;
    if (error < 0)
        return error;
    error = entry->kind == ENTRY_READ ? add_read(builder, entry, source)
                                      : attach_writable(builder, entry, *source);
    if (error == -ENOENT && entry->covers_host && entry->origin == FROM_GRANT) {
        VEC_PUSH(builder->notices, str_fmt("%s has no effect on %s, which the session has deleted",
                                           entry->why, shown(entry->path)));
        return 0;
    }
    if (error == 0 && S_ISSOCK(entry->source.st_mode))
        return landlock_allow(builder->landlock, builder->plan->landlock, *source, MAY_CONNECT);
    return error;
}

static int hide(struct builder *builder, const char *path, const char *name) {
    AUTO_CLOSE int point = open_inside(builder, path);
    /* Behind a folder that init cannot enter. Its owner could unlock it, so that is hidden instead.
     */
    if (point == -EACCES && !str_eq(path, "/"))
        return hide(builder, path_parent(path), name);
    if (point < 0)
        return point == -ENOENT ? 0 : point;
    bool folder = is_folder(point);
    AUTO_CLOSE int cover =
        folder ? made_up_folder(builder, name, 0755) : made_up_file(builder, name, 0444, "", 0);
    int error = cover < 0 ? cover : mount_attach(cover, point, "");
    if (error == 0 && folder)
        VEC_PUSH(&builder->seal_at_end, take_fd(&cover));
    return error;
}

static int add_file(struct builder *builder, const struct view_entry *entry) {
    mode_t mode = (entry->mode & 0755) | S_IRUSR;
    if (entry->covers_host || entry->off_disk) {
        AUTO_CLOSE int mount =
            made_up_file(builder, cover_name(builder, entry), mode, entry->content, entry->size);
        int error = attach(builder, entry, mount);
        if (entry->covers_host && (error == -ENOENT || error == -EACCES))
            return hide(builder, entry->path, fresh_name(builder));
        return error;
    }
    AUTO_CLOSE int parent = open_or_make_folder(builder, path_parent(entry->path), 0755);
    if (parent < 0)
        return parent;
    return create_file(parent, path_name(entry->path), mode, entry->content, entry->size);
}

static int add_link(const struct builder *builder, const struct view_entry *entry) {
    AUTO_CLOSE int parent = open_or_make_folder(builder, path_parent(entry->path), 0755);
    return parent < 0 ? parent
                      : negative_errno(symlinkat(entry->content, parent, path_name(entry->path)));
}

/* The kernel lets an inner sandbox mount a /proc of its own only if a whole one is there already.
 */
static int keep_uncovered(const struct builder *builder, int proc) {
    AUTO_CLOSE int copy = mount_clone(proc, "", 0);
    if (copy < 0 || mkdirat(builder->stage, "root" COVERS "/proc", 0) < 0)
        return copy < 0 ? copy : -errno;
    return mount_attach(copy, builder->root, "." COVERS "/proc");
}

static int add_processes(struct builder *builder, const struct view_entry *entry) {
    AUTO_CLOSE int proc = mount_new("proc", &(struct mount_option){0}, SAFE | MOUNT_ATTR_NOEXEC);
    int error = attach_writable(builder, entry, proc);
    if (error < 0)
        return error;
    /* A second wall behind the filter: in a user namespace of its own, the command could mount. */
    (void)write_text(proc, "sys/user/max_user_namespaces", builder->plan->nests ? "1024" : "0");
    if (builder->plan->nests && (error = keep_uncovered(builder, proc)) < 0)
        return error;
    AUTO_CLOSE int sysctls = mount_clone(proc, "sys", 0);
    if ((error = sysctls) < 0 || (error = mount_seal(sysctls)) < 0 ||
        (error = mount_attach(sysctls, proc, "sys")) < 0)
        return error;
    /* Keyrings have no namespace, and this file names the user's keys. */
    return hide(builder, "/proc/keys", fresh_name(builder));
}

static int add_entry(struct builder *builder, const struct view_entry *entry, int *source) {
    static const struct mount_option terminals[] = {{"ptmxmode", "0666"}, {"mode", "0620"}, {0}};
    AUTO_CLOSE int made = -1;
    if (entry->in_layer)
        return 0;
    switch (entry->kind) {
    case ENTRY_READ:
    case ENTRY_WRITE:
        return add_host(builder, entry, source);
    case ENTRY_DEVICE:
        return *source < 0 ? 0 : attach_writable(builder, entry, *source);
    case ENTRY_PRIVATE:
        return attach_writable(builder, entry, *source);
    case ENTRY_CACHE:
        if (*source >= 0)
            return attach_writable(builder, entry, *source);
        made = made_up_folder(builder, fresh_name(builder), 0755);
        return attach_writable(builder, entry, made);
    case ENTRY_MEMORY:
        made = made_up_folder(builder, fresh_name(builder), 01777);
        return attach_writable(builder, entry, made);
    case ENTRY_TERMINALS:
        made = mount_new("devpts", terminals, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
        return attach_writable(builder, entry, made);
    case ENTRY_PROCESSES:
        return add_processes(builder, entry);
    case ENTRY_HIDDEN:
        return hide(builder, entry->path, cover_name(builder, entry));
    case ENTRY_FILE:
        return add_file(builder, entry);
    case ENTRY_LINK:
        return add_link(builder, entry);
    case ENTRY_FOLDER:
        made = open_or_make_folder(builder, entry->path, entry->mode);
        return made < 0 ? made : 0;
    }
    return -EINVAL;
}

static int set_stage(struct builder *builder) {
    if (syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return -errno;
    int error = builder->stage = mount_new("tmpfs", &(struct mount_option){0}, SAFE);
    if (error < 0 || (error = mount_attach(builder->stage, AT_FDCWD, STAGE)) < 0)
        return error;
    if (mkdirat(builder->stage, "root", 0755) < 0 || mkdirat(builder->stage, "root" COVERS, 0) < 0)
        return -errno;
    error = builder->root = mount_clone(builder->stage, "root", 0);
    if (error < 0 || (error = mount_attach(builder->root, builder->stage, "root")) < 0)
        return error;
    VEC_PUSH(&builder->seal_at_end, builder->root);
    return landlock_allow(builder->landlock, builder->plan->landlock, builder->root, MAY_READ);
}

static int move_in(const struct builder *builder) {
    enum {
        DETACH = 2
    }; /* MNT_DETACH: <sys/mount.h> clashes with the kernel's header */
    VEC_EACH (mount, &builder->seal_at_end) {
        int error = mount_seal(*mount);
        if (error < 0)
            return error;
    }
    /* The old root lands on top of the new one, and is then taken off it. */
    if (fchdir(builder->root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        syscall(SYS_umount2, ".", DETACH) < 0 || chdir("/") < 0)
        return -errno;
    struct stat built;
    struct stat above;
    if (fstat(builder->root, &built) < 0 || stat("/..", &above) < 0)
        return -errno;
    return same_file(&built, &above) ? 0 : -EXDEV;
}

static const char *entry_fix(const struct plan *plan, const struct view_entry *entry, int error) {
    if (entry->layer && error != -ENOSPC && error != -EDQUOT)
        return str_fmt("\n%s", diagnose_layer(plan, -error));
    if (entry->kind == ENTRY_PROCESSES && error == -EPERM)
        return str_fmt("\n%s", diagnose_proc(-error));
    if (error == -ENOSPC || error == -EDQUOT)
        return "\nfree some space, or set XDG_STATE_HOME to another disk";
    return error == -EPERM ? str_fmt("\n%s", diagnose_mount(-error)) : "";
}

/* init closes every descriptor that this leaves. */
int mounts_build(const struct plan *plan, sources *opened, int landlock, strings *notices) {
    struct builder builder = {.plan = plan,
                              .landlock = landlock,
                              .notices = notices,
                              .layer_parts = opened->at + plan->view.entries.count};
    mode_t users_mask = umask(0);
    int error = set_stage(&builder);
    if (error < 0)
        return fail_errno(error, "cannot make the sandbox's root: %m\n%s", diagnose_mount(-error));
    caches_mount(plan, builder.stage, opened, notices);
    for (size_t i = 0; i < plan->view.entries.count; i++) {
        const struct view_entry *entry = &plan->view.entries.at[i];
        if ((error = add_entry(&builder, entry, &opened->at[i])) < 0)
            return fail_errno(error, "cannot set %s up in the sandbox: %m%s", shown(entry->path),
                              entry_fix(plan, entry, error));
        close_fd(&opened->at[i]);
    }
    umask(users_mask);
    if ((error = move_in(&builder)) < 0)
        return fail_errno(error, "cannot change to the sandbox's root: %m\n%s",
                          error == -EINVAL ? "berm cannot run in a chroot or on an initramfs"
                                           : diagnose_mount(-error));
    return 0;
}
