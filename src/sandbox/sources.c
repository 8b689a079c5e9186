/* Turns the host paths of the view into detached mounts. Each path is opened without following a
 * link and compared with what the plan judged, so a swap in between is caught. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/diag.h"
#include "base/fs.h"
#include "plan/view/owners.h"
#include "sandbox/caches.h"
#include "sandbox/inside.h"
#include "sandbox/mount_api.h"
#include "sandbox/sandbox.h"

const char *sandbox_private_name(const struct plan *plan, const struct view_entry *entry) {
    if (entry->from) /* an agent's state; being absolute, it is not in the run's folder */
        return entry->from;
    if (str_eq(entry->path, "/tmp"))
        return "tmp";
    if (str_eq(entry->path, "/var/tmp"))
        return "var-tmp";
    return str_eq(entry->path, plan->home) ? RUN_HOME : entry->why; /* a variable's name */
}

static bool needs_folder(const struct view_entry *entry) {
    return entry->kind == ENTRY_PRIVATE || entry->kind == ENTRY_CACHE ||
           (entry_is_host(entry) && S_ISDIR(entry->source.st_mode));
}

void sandbox_skeleton(const struct plan *plan, struct live_run *run) {
    run->owner = plan->identity.uid;
    caches_skeleton(plan, run);
    VEC_EACH (entry, &plan->view.entries) {
        if (entry->layer && *entry->layer != '/') {
            strings_add_once(&run->skeleton, keep_copy(entry->layer, strcspn(entry->layer, "/")));
            VEC_PUSH(&run->skeleton, entry->layer);
            VEC_PUSH(&run->skeleton, path_join(entry->layer, "files"));
        }
        const struct view_entry *on = entry->kind == ENTRY_PRIVATE && !entry->from
                                          ? entry
                                          : view_at(&plan->view, path_parent(entry->path));
        if (!on || on->kind != ENTRY_PRIVATE || on->from)
            continue;
        for (const char *path = needs_folder(entry) ? entry->path : path_parent(entry->path);
             path_within(path, on->path); path = path_parent(path)) {
            const char *name =
                path_join(sandbox_private_name(plan, on), path_below(path, on->path));
            strings_add_once(&run->skeleton, name);
            if (path == entry->path && entry != on)
                VEC_PUSH(&run->covered, name);
        }
    }
}

int sources_prepare(const struct plan *plan, const struct live_run *run) {
    VEC_EACH (entry, &plan->view.entries) {
        if (entry->layer && layer_prepare(plan, entry, path_join(run->path, entry->layer)) < 0)
            return -1;
        if (entry->kind != ENTRY_PRIVATE)
            continue;
        const char *name = sandbox_private_name(plan, entry);
        const struct identity *owner = &plan->identity;
        if ((mkdirat(run->dir, name, S_IRWXU) < 0 && errno != EEXIST) ||
            fchmodat(run->dir, name, str_ends(name, "tmp") ? 01777 : 0700, 0) < 0 ||
            (owner->switched && fchownat(run->dir, name, owner->uid, owner->gid, 0) < 0))
            return fail("cannot make the private %s in %s: %m\n"
                        "free some space there, or set XDG_STATE_HOME to another disk",
                        shown(entry->path), shown(run->path));
    }
    return caches_prepare(plan, run);
}

static int wait_to_be_killed(void *parent) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == *(pid_t *)parent)
        syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0); /* raw: this process shares berm's libc state */
    return 0;
}

/* A user namespace whose only use is to say "root's files belong to the sandbox's user". */
static int open_idmap(const struct identity *identity) {
    static char stack[64 << 10] __attribute__((aligned(16)));
    pid_t parent = getpid();
    pid_t holder = clone(wait_to_be_killed, stack + sizeof(stack),
                         CLONE_NEWUSER | CLONE_VM | CLONE_FILES | SIGCHLD, &parent);
    if (holder < 0)
        return -errno;
    int result =
        write_text(AT_FDCWD, str_fmt("/proc/%d/uid_map", holder), str_fmt("0 %u 1", identity->uid));
    if (result == 0)
        result = write_text(AT_FDCWD, str_fmt("/proc/%d/gid_map", holder),
                            owners_group_map(identity, true));
    if (result == 0)
        result = negative_errno(open(str_fmt("/proc/%d/ns/user", holder), O_RDONLY | O_CLOEXEC));
    kill(holder, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(holder, NULL, 0));
    return result;
}

static int set_idmap(int mount, unsigned flags, int idmap) {
    return mount_set(
        mount, flags,
        (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)idmap});
}

static int apply_idmap(const struct plan *plan, const struct view_entry *entry, int mount,
                       int *idmap) {
    if (*idmap < 0 && (*idmap = open_idmap(&plan->identity)) < 0)
        return fail_errno(*idmap, "cannot create a user namespace: %m\n%s",
                          diagnose_namespaces(-*idmap));
    int error = set_idmap(mount, AT_RECURSIVE, *idmap);
    if (error < 0) /* perhaps only a mount further down cannot; that one stays root's */
        error = set_idmap(mount, 0, *idmap);
    if (error < 0 && entry->kind == ENTRY_READ && entry->origin == FROM_GRANT &&
        !(entry->source.st_mode & S_IROTH))
        notice(
            "the command cannot read %s: only root may, and its filesystem has no idmapped mounts\n"
            "copy it to another filesystem, or let others read it",
            shown(entry->path));
    if (error == 0 || entry->kind == ENTRY_READ)
        return 0; /* without the map, the command can read less, never more */
    return fail_errno(error,
                      "%s belongs to root, and its filesystem has no idmapped mounts (%m)\n"
                      "berm never runs a command as root; give the folder to an ordinary user, "
                      "whom the command then runs as: chown -R USER: %s",
                      shown(entry->path), shown(str_shell_word(entry->path)));
}

static int open_source(const struct view_entry *entry, const char *path) {
    AUTO_CLOSE int handle = open_no_links(AT_FDCWD, path, O_PATH, 0);
    if (handle < 0)
        return fail_errno(handle, "cannot open %s: %m", shown(path));
    struct stat info;
    if (entry_is_host(entry) && (fstat(handle, &info) < 0 || !same_file(&info, &entry->source)))
        return fail("%s was replaced while berm was starting\nrun the command again", shown(path));
    AUTO_CLOSE int mount = mount_clone(handle, "", AT_RECURSIVE);
    struct mount_attr change = {.attr_set = MOUNT_ATTR_NOSUID, .propagation = MS_PRIVATE};
    if (entry->kind != ENTRY_DEVICE)
        change.attr_set |= MOUNT_ATTR_NODEV;
    if (entry->kind != ENTRY_WRITE && entry->kind != ENTRY_PRIVATE)
        change.attr_set |= MOUNT_ATTR_RDONLY;
    int error = mount < 0 ? mount : mount_set(mount, AT_RECURSIVE, change);
    if (error < 0)
        return fail_errno(error, "cannot mount %s: %m\n%s", shown(path), diagnose_mount(-error));
    return take_fd(&mount);
}

/* Layers keep files as the tree below does, so that landing changes no owner. */
static int open_layer(const struct plan *plan, const struct view_entry *tree, const char *path,
                      int idmap, sources *opened) {
    int mount = open_source(&(struct view_entry){.kind = ENTRY_PRIVATE}, path);
    if (mount < 0)
        return -1;
    VEC_PUSH(opened, mount);
    int error = tree->idmapped ? set_idmap(mount, 0, idmap) : 0;
    if (error < 0)
        return fail_errno(error,
                          "cannot hold back changes to %s: it belongs to root, and the filesystem "
                          "of %s has no idmapped mounts (%m)\n"
                          "set XDG_STATE_HOME to a folder on a disk, or write straight through: "
                          "--live",
                          shown(tree->path), shown(plan->places->state));
    return 0;
}

/* In the order of caches.h. One that cannot be had is a negative errno, for caches_mount to tell.
 */
static void open_caches(const struct plan *plan, const struct live_run *run, int *idmap,
                        sources *opened) {
    const struct cache_plan *caches = &plan->caches;
    const struct view_entry writable = {.kind = ENTRY_PRIVATE};
    const struct view_entry read_only = {.kind = ENTRY_CACHE};
    VEC_PUSH(opened, open_source(&writable, path_join(run->path, RUN_CACHES)));
    VEC_PUSH(opened,
             caches->store.layers.count ? open_source(&read_only, caches->store.folder) : -1);
    VEC_EACH (overlay, &caches->overlays) {
        int mount = overlay->hosted ? open_source(&read_only, overlay->top) : -1;
        if (mount >= 0 && overlay->idmapped && *idmap < 0)
            *idmap = open_idmap(&plan->identity);
        int error = mount >= 0 && overlay->idmapped ? set_idmap(mount, 0, *idmap) : 0;
        if (error < 0)
            close_fd(&mount);
        VEC_PUSH(opened, error < 0 ? error : mount);
    }
}

int sources_open(const struct plan *plan, const struct live_run *run, sources *opened) {
    AUTO_CLOSE int idmap = -1;
    VEC_EACH (entry, &plan->view.entries) {
        const char *path = entry->kind == ENTRY_PRIVATE
                               ? path_join(run->path, sandbox_private_name(plan, entry))
                           : entry->from ? entry->from
                                         : entry->path;
        int mount = -1;
        if (entry_is_host(entry) || entry->kind == ENTRY_PRIVATE ||
            (entry->kind == ENTRY_DEVICE && access(path, F_OK) == 0)) {
            if ((mount = open_source(entry, path)) < 0)
                return -1;
        }
        VEC_PUSH(opened, mount);
        if (entry->idmapped && apply_idmap(plan, entry, mount, &idmap) < 0)
            return -1;
    }
    VEC_EACH (entry, &plan->view.entries) {
        if (entry->layer &&
            open_layer(plan, entry, path_join(run->path, entry->layer), idmap, opened) < 0)
            return -1;
        VEC_EACH (earlier, &entry->earlier)
            if (open_layer(plan, entry, *earlier, idmap, opened) < 0)
                return -1;
    }
    if (plan->caches.overlays.count > 0)
        open_caches(plan, run, &idmap, opened);
    return 0;
}

void sources_close(sources *opened) {
    VEC_EACH (mount, opened)
        close_fd(mount);
}
