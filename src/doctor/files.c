/* Tries of what the sandbox's view is built and watched with. */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#include "base/fs.h"
#include "doctor/tries.h"
#include "sandbox/diagnose.h"
#include "sandbox/inside.h"
#include "sandbox/mount_api.h"
#include "state/fitness.h"

static const struct mount_option no_options[] = {{0}};

static int mount_failed(int error, const char *what) {
    return fail_errno(error, "cannot %s: %m\n%s", what, diagnose_mount(-error));
}

static int make_private(void) {
    return negative_errno(syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
}

/* A new tmpfs, where init has its own. */
static int make_stage(void) {
    AUTO_CLOSE int stage = make_private() ?: mount_new("tmpfs", no_options, 0);
    int error = stage < 0 ? stage : mount_attach(stage, AT_FDCWD, STAGE);
    return error < 0 ? mount_failed(error, "mount a tmpfs") : take_fd(&stage);
}

/* Ubuntu lets anyone create them, and then denies every use. */
int try_namespaces(const struct patient *patient) {
    (void)patient;
    int error = make_private();
    if (error < 0)
        return mount_failed(error, "use a new namespace");
    if (unshare(CLONE_NEWNET) < 0) {
        error = errno;
        return fail_errno(-error, "cannot create a network namespace: %m\n%s",
                          diagnose_namespaces(error));
    }
    return held("user, mount, PID, IPC, UTS, cgroup and network");
}

int try_mount_calls(const struct patient *patient) {
    (void)patient;
    AUTO_CLOSE int stage = make_stage();
    if (stage < 0)
        return -1;
    AUTO_CLOSE int copy = mount_clone(stage, "", 0);
    int error = copy < 0 ? copy : mount_seal(copy);
    if (error < 0)
        return mount_failed(error, "make a read-only copy of a mount");
    if (mkdirat(copy, "folder", S_IRWXU) == 0)
        return fail("a read-only mount could be written to");
    return held("fsopen, open_tree, mount_setattr and move_mount");
}

int try_new_root(const struct patient *patient) {
    (void)patient;
    AUTO_CLOSE int stage = make_stage();
    if (stage < 0)
        return -1;
    if (fchdir(stage) == 0 && syscall(SYS_pivot_root, ".", ".") == 0)
        return held("a new root can replace the old");
    if (errno == EINVAL)
        return fail("cannot change the root: berm is in a chroot or on an initramfs");
    return mount_failed(-errno, "change the root");
}

int try_proc(const struct patient *patient) {
    (void)patient;
    AUTO_CLOSE int proc =
        mount_new("proc", no_options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    if (proc < 0)
        return fail_errno(proc, "cannot mount a fresh /proc: %m\n%s", diagnose_proc(-proc));
    return held("a fresh /proc can be mounted");
}

int try_terminals(const struct patient *patient) {
    (void)patient;
    static const struct mount_option options[] = {{"ptmxmode", "0666"}, {0}};
    AUTO_CLOSE int stage = make_stage();
    if (stage < 0)
        return -1;
    AUTO_CLOSE int terminals = mount_new("devpts", options, 0);
    int error = terminals < 0 ? terminals : mount_attach(terminals, AT_FDCWD, STAGE);
    if (error < 0)
        return mount_failed(error, "mount a devpts");
    AUTO_CLOSE int master = openat(terminals, "ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    AUTO_CLOSE int terminal = master < 0 || ioctl(master, TIOCSPTLCK, &(int){0}) < 0
                                  ? -1
                                  : ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal < 0)
        return fail("cannot open a private terminal: %m");
    return held("a private terminal can be opened");
}

/* With the sandbox's own code. What it writes goes to the scratch folder. */
static int write_through_overlay(const struct patient *patient) {
    struct plan plan = {.places = &(struct places){.state = patient->scratch},
                        .identity.switched = patient->identity.switched};
    struct view_entry wanted = {.path = patient->workspace, .layer = "layer"};
    const char *folder = path_join(patient->scratch, wanted.layer);
    VEC_PUSH(&plan.view.entries, wanted);
    const char *unfit = state_unfit_for_layers(plan.places);
    if (unfit)
        return fail("berm's state folder %s %s\n%s", shown(path_parent(patient->scratch)), unfit,
                    diagnose_state());
    int error = make_folders(path_join(folder, "files"), S_IRWXU)
                    ?: make_folders(path_join(folder, "work"), S_IRWXU);
    if (error < 0)
        return fail_errno(error, "cannot make a folder in %s: %m", shown(patient->scratch));

    AUTO_CLOSE int layer = mount_clone(AT_FDCWD, folder, 0);
    AUTO_CLOSE int tree = mount_clone(AT_FDCWD, patient->workspace, AT_RECURSIVE);
    if (layer < 0 || tree < 0)
        return mount_failed(layer < 0 ? layer : tree, "mount the workspace");
    AUTO_CLOSE int alone = mount_clone(AT_FDCWD, patient->workspace, 0);
    if (alone == -EINVAL)
        return fail("a folder in %s is a mount of its own, which an overlay cannot show\n"
                    "unmount it, choose another --workspace, or write straight through: --live",
                    shown(patient->workspace));
    AUTO_CLOSE int stage = make_stage();
    if (stage < 0)
        return -1;
    AUTO_CLOSE int overlay = layer_mount(&plan, plan.view.entries.at, stage, tree, &layer);
    if (overlay < 0)
        return fail_errno(overlay, "cannot lay an overlay on %s: %m\n%s", shown(patient->workspace),
                          diagnose_layer(&plan, -overlay));
    const char *name = path_name(patient->scratch);
    if ((error = create_file(overlay, name, S_IRUSR, "x", 1)) < 0)
        return fail_errno(error, "cannot write to an overlay: %m");
    if (faccessat(layer, path_join("files", name), F_OK, 0) < 0)
        return fail("a file written to an overlay did not reach its layer");
    return held("on %s, with its layer in %s",
                patient->borrowed ? "an empty folder" : shown(patient->workspace),
                shown(path_parent(patient->scratch)));
}

int try_overlay(const struct patient *patient) {
    /* Root opens the workspace before it gives up being root, as the folder may be another's. */
    bool as_root = patient->identity.switched && unshare(CLONE_NEWNS) == 0;
    return as_root ? write_through_overlay(patient)
                   : try_apart(SANDBOX_NAMESPACES, write_through_overlay, patient);
}

static int idmap_folder(const char *path, int users) {
    AUTO_CLOSE int mount = mount_clone(AT_FDCWD, path, 0);
    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)users};
    int error = mount < 0 ? mount : mount_set(mount, 0, change);
    return error < 0 ? fail_errno(error, "%s cannot be idmapped: %m", shown(path)) : 0;
}

int try_root_mounts(const struct patient *patient) {
    const struct identity *identity = &patient->identity;
    if (!identity->switched)
        return held("only for runs that root starts") + TRY_UNUSED;
    AUTO_CLOSE int copy = mount_clone(AT_FDCWD, patient->workspace, 0);
    struct stat info;
    if (copy < 0 || fstat(copy, &info) < 0)
        return mount_failed(copy < 0 ? copy : -errno, "copy a mount as root");
    if (info.st_uid != 0)
        return held("the command runs as the workspace's owner") + TRY_UNUSED;

    AUTO_DISMISS pid_t holder = bystander_start(CLONE_NEWUSER);
    if (holder < 0)
        return -1;
    int error =
        write_text(AT_FDCWD, str_fmt("/proc/%d/uid_map", holder), str_fmt("0 %u 1", identity->uid))
            ?: write_text(AT_FDCWD, str_fmt("/proc/%d/gid_map", holder),
                          str_fmt("0 %u 1", identity->gid));
    AUTO_CLOSE int users =
        error ?: negative_errno(open(str_fmt("/proc/%d/ns/user", holder), O_RDONLY | O_CLOEXEC));
    if (users < 0)
        return fail_errno(users, "cannot map root to user %u: %m", identity->uid);
    if (idmap_folder(patient->workspace, users) < 0 ||
        (!patient->live && idmap_folder(patient->scratch, users) < 0))
        return -1;
    return held("root's files can be shown as those of user %u", identity->uid);
}

int try_openat2(const struct patient *patient) {
    (void)patient;
    AUTO_CLOSE int plain = open_no_links(AT_FDCWD, "/", O_PATH, 0);
    if (plain < 0)
        return fail_errno(plain, "openat2 fails: %m");
    AUTO_CLOSE int linked = open_no_links(AT_FDCWD, "/proc/self/cwd", O_PATH, 0);
    return linked < 0 ? held("paths open without following links") : fail("it followed a link");
}

static unsigned long read_number(const char *path) {
    AUTO_BUF struct buf text = {0};
    return read_file(path, 32, &text) == 0 && text.size ? strtoul(text.data, NULL, 10) : ULONG_MAX;
}

int try_inotify(const struct patient *patient) {
    enum {
        OLD_DEFAULT = 8192
    };
    AUTO_CLOSE int events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (events < 0 && errno == EMFILE)
        return fail("you have no inotify instance left\n"
                    "to get more: sudo sysctl fs.inotify.max_user_instances=1024");
    if (events < 0)
        return fail("inotify_init1 fails: %m\nit needs a kernel built with CONFIG_INOTIFY_USER");
    if (inotify_add_watch(events, patient->scratch, IN_CREATE) < 0)
        return fail("cannot watch a folder: %m");
    char event[sizeof(struct inotify_event) + NAME_MAX + 1];
    if (mkdir(path_join(patient->scratch, "inotify"), S_IRWXU) < 0 ||
        read(events, event, sizeof(event)) <= 0)
        return fail("a new folder was not reported: %m");
    unsigned long machines = read_number("/proc/sys/fs/inotify/max_user_watches");
    unsigned long own = read_number("/proc/sys/user/max_inotify_watches");
    unsigned long limit = own < machines ? own : machines;
    if (limit <= OLD_DEFAULT)
        return fail("you may have only %lu watches, which a large workspace uses up", limit);
    return held("up to %lu watches, of which --live takes a quarter at most", limit);
}

int try_dnotify(const struct patient *patient) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGIO);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    AUTO_CLOSE int folder = open(patient->scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || fcntl(folder, F_NOTIFY, DN_CREATE) < 0)
        return fail("F_NOTIFY fails: %m");
    if (mkdirat(folder, "dnotify", S_IRWXU) < 0 ||
        sigtimedwait(&signals, NULL, &(struct timespec){0}) < 0)
        return fail("a new folder was not reported: %m");
    return held("a replaced file is noticed at once");
}
