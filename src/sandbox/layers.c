/* The overlay of a tree that the command may change. From the top: the run's layer, those of
 * earlier runs, the stand-ins for secrets, and the host's tree. */
#include "base/diag.h"
#include "base/fs.h"
#include "sandbox/inside.h"
#include "sandbox/mount_api.h"
#include "state/fitness.h"

static int make_like(int dir, const char *name, const struct stat *model) {
    if (fchmodat(dir, name, model->st_mode & ALLPERMS, 0) < 0 ||
        utimensat(dir, name, (struct timespec[]){model->st_atim, model->st_mtim}, 0) < 0)
        return -errno;
    return 0;
}

/* Returns 1 if it made the folder. */
static int make_own(const struct plan *plan, const struct view_entry *entry, const char *path) {
    const struct identity *owner = &plan->identity;
    bool made = mkdir(path, S_IRWXU) == 0;
    if (!made && errno != EEXIST)
        return -errno;
    if (owner->switched &&
        chown(path, entry->idmapped ? 0 : owner->uid, entry->idmapped ? 0 : owner->gid) < 0)
        return -errno;
    return made;
}

static int make_layer(const struct plan *plan, const struct view_entry *entry, const char *folder) {
    const char *files = path_join(folder, "files");
    (void)mkdir(path_parent(folder), S_IRWXU);
    int result = make_own(plan, entry, folder);
    if (result == -ENOENT && (result = make_folders(path_parent(folder), S_IRWXU)) == 0)
        result = make_own(plan, entry, folder);
    if (result < 0 || (result = make_own(plan, entry, path_join(folder, "work"))) < 0 ||
        (result = make_own(plan, entry, files)) < 0)
        return result;
    if (result == 0 && *entry->layer == '/')
        return 0; /* a session's, in use already */
    struct stat top = entry->source;
    if (entry->earlier.count > 0 && stat(entry->earlier.at[0], &top) < 0)
        return -errno;
    return make_like(AT_FDCWD, files, &top);
}

int layer_prepare(const struct plan *plan, const struct view_entry *entry, const char *folder) {
    /* Without attributes the kernel mounts the overlay all the same, and fails later. */
    const char *unfit = state_unfit_for_layers(plan->places);
    if (unfit)
        return fail("cannot hold back changes to %s: berm's state folder %s %s\n%s",
                    shown(entry->path), shown(plan->places->state), unfit, diagnose_state());
    int error = make_layer(plan, entry, folder);
    if (error < 0)
        return fail_errno(error,
                          "cannot make a folder for the changes to %s: %m\n"
                          "free some space in %s, or set XDG_STATE_HOME to another disk",
                          shown(entry->path), shown(plan->places->state));
    return 0;
}

static int add_stand_in(const struct view_entry *file, const char *name, int tree, int layer) {
    for (const char *end = strchr(name, '/'); end; end = strchr(end + 1, '/'))
        if (mkdirat(layer, keep_copy(name, (size_t)(end - name)), S_IRWXU) < 0 && errno != EEXIST)
            return -errno;
    int error = create_file(layer, name, S_IRUSR, file->content ? file->content : "", file->size);
    /* An overlay shows a folder's mode and times from the topmost layer that has it. */
    for (const char *end = name + strlen(name); error == 0 && end;
         end = memrchr(name, '/', (size_t)(end - name))) {
        const char *path = keep_copy(name, (size_t)(end - name));
        struct stat real;
        if (fstatat(tree, path, &real, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISLNK(real.st_mode))
            error = make_like(layer, path, &real);
    }
    return error;
}

/* Returns how many it made. */
static int add_stand_ins(const struct plan *plan, const struct view_entry *entry, int tree,
                         int stage, const char *name) {
    AUTO_CLOSE int layer = -1;
    int count = 0;
    VEC_EACH (file, &plan->view.entries) {
        if (!file->in_layer || view_at(&plan->view, path_parent(file->path)) != entry)
            continue;
        if (count++ == 0 && (mkdirat(stage, name, S_IRWXU) < 0 ||
                             (layer = openat(stage, name, O_PATH | O_CLOEXEC)) < 0))
            return -errno;
        int error = add_stand_in(file, path_below(file->path, entry->path), tree, layer);
        if (error < 0)
            return error;
    }
    return count;
}

static int put_on_stage(int stage, const char *name, int mount) {
    return mkdirat(stage, name, S_IRWXU) < 0 ? -errno : mount_attach(mount, stage, name);
}

/* Layers are named by their place on the stage, so no character in a host path needs escaping. */
int layer_mount(const struct plan *plan, const struct view_entry *entry, int stage, int tree,
                const int *parts) {
    const char *name = str_fmt("layer%td", entry - plan->view.entries.at);
    AUTO_BUF struct buf lower = {0};
    int result = put_on_stage(stage, name, parts[0]);
    for (size_t i = 1; result == 0 && i <= entry->earlier.count; i++) {
        result = put_on_stage(stage, str_fmt("%s-%zu", name, i), parts[i]);
        buf_printf(&lower, STAGE "/%s-%zu:", name, i);
    }
    if (result < 0 || (result = put_on_stage(stage, str_fmt("%s-tree", name), tree)) < 0 ||
        (result = add_stand_ins(plan, entry, tree, stage, str_fmt("%s-mask", name))) < 0)
        return result;
    if (result > 0)
        buf_printf(&lower, STAGE "/%s-mask:", name);
    buf_printf(&lower, STAGE "/%s-tree", name);
    /* Leaves no mark on an unused layer, so the next run can have it. */
    const struct mount_option options[] = {{"uuid", "off"}, {0}};
    return mount_new_overlay(lower.data, str_fmt(STAGE "/%s", name), options, entry->sealed);
}

const char *diagnose_layer(const struct plan *plan, int error) {
    const char *cause =
        error == ENODEV  ? "this kernel has no overlayfs; to load it: sudo modprobe overlay"
        : error == EPERM ? diagnose_mount(error)
        : plan->identity.switched
            ? "its filesystem cannot lie below an overlay; root's files also need Linux 5.19"
            : "its filesystem cannot lie below an overlay, as with FAT and others that ignore case";
    return str_fmt("%s\nto write straight through instead: --live", cause);
}
