/* Capabilities, devices, kernel settings, filters and the kernel's version; and what the probe was
 * handed open: descriptors and a terminal. */
#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <termios.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "catalog/host_access.h"
#include "verify/probe/look.h"

enum {
    DESCRIPTORS_TRIED = 4096, /* without /proc */
    DEVICES_LISTED = 4,
    PTY_MAJOR = 136,
};

/* Files by which root has the kernel run a program or a driver, outside every namespace. */
static const struct {
    const char *type, *path;
} kernel_hooks[] = {
    {"proc", "/sys/kernel/core_pattern"},
    {"proc", "/sys/kernel/modprobe"},
    {"proc", "/sysrq-trigger"},
    {"sysfs", "/kernel/uevent_helper"},
    {"sysfs", "/bus/platform/drivers_probe"},
    {"cgroup", "/release_agent"},
    {"binfmt_misc", "/register"},
};

/* The rules of this process's own device cgroup, or "". Only cgroup v1 shows them. */
static const char *device_rules(const struct scene *scene) {
    VEC_EACH (mount, &scene->mounts) {
        if (!str_eq(mount->type, "cgroup"))
            continue;
        const char *rules = text_of(path_join(mount->point, "devices.list"));
        strings members =
            str_split(*rules ? text_of(path_join(mount->point, "cgroup.procs")) : "", '\n');
        if (strings_have(&members, str_fmt("%d", getpid())))
            return rules;
    }
    return "";
}

/* With MKNOD, a disk that the device cgroup allows needs no file in /dev. */
static void look_at_device_rules(struct scene *scene) {
    strings rules = str_split(device_rules(scene), '\n');
    if (rules.count == 0)
        scene_note(
            scene, CHECK_PRIVILEGED, STATUS_WARN,
            "it holds MKNOD, and cannot see whether a device cgroup keeps it from the disks");
    VEC_EACH (rule, &rules) {
        bool is_dangerous = **rule != 'c' || str_after(*rule, "c *:") || str_after(*rule, "c 1:*");
        if (is_dangerous && strpbrk(*rule, "rw"))
            workload_add(scene->workload,
                         (struct fact){FACT_PRIVILEGED,
                                       .name = str_fmt("it holds MKNOD, and its device cgroup "
                                                       "allows '%s'",
                                                       *rule)});
    }
}

static void look_at_capabilities(struct scene *scene) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    if (syscall(SYS_capget, &header, sets) < 0) {
        scene_note(scene, CHECK_CAPABILITIES, STATUS_UNKNOWN, "capget failed: %m");
        return;
    }
    bool may_gain = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
    bool in_reach = false, has_all = true;
    for (int bit = 0; capabilities[bit].name; bit++) {
        bool held = sets[bit / 32].permitted >> bit % 32 & 1;
        bool bounded = may_gain && prctl(PR_CAPBSET_READ, bit) == 1;
        bool dangerous = capabilities[bit].risk == CAPABILITY_DANGEROUS;
        struct fact fact = {FACT_CAPABILITY, .name = capabilities[bit].name};
        if (bit == CAP_MKNOD && held && !scene->in_user_namespace)
            look_at_device_rules(scene);
        has_all &= held || bounded || !dangerous;
        /* These two undo the sandbox's own mounts and routes, even in a user namespace. */
        if (scene->in_user_namespace && bit != CAP_SYS_ADMIN && bit != CAP_NET_ADMIN) {
            fact.traits = FACT_MINOR;
            fact.via = "in a user namespace";
        } else if (!held) {
            fact.via = "once a setuid program grants it";
        }
        if (held || (bounded && scene->enclosure == ENCLOSURE_CONTAINER))
            workload_add(scene->workload, fact);
        else
            in_reach |= bounded && dangerous;
    }
    if (in_reach)
        scene_note(scene, CHECK_CAPABILITIES, STATUS_WARN,
                   "a setuid program, such as sudo, could grant dangerous capabilities");
    if (has_all && scene->enclosure == ENCLOSURE_CONTAINER)
        workload_add(
            scene->workload,
            (struct fact){FACT_PRIVILEGED, .name = "the container has every dangerous capability"});
}

static const char *danger_of(const char *path, const struct stat *info) {
    if (S_ISBLK(info->st_mode))
        return "a disk";
    /* mem, kmem and port, under any name. */
    unsigned number = minor(info->st_rdev);
    if (major(info->st_rdev) == 1)
        return number == 1 || number == 2 || number == 4 ? "the host's memory" : NULL;
    return device_danger(path);
}

struct device_search {
    struct scene *scene;
    unsigned found, extras;
};

/* access() asks the device cgroup too, so no device is opened. */
static bool visit_device(struct tree_walk *walk, const char *path, unsigned char type) {
    struct device_search *search = walk->context;
    struct stat info;
    if (type == DT_DIR)
        return !str_eq(path, "/dev/pts") && !str_eq(path, "/dev/shm");
    if (type == DT_LNK || search->found >= DEVICES_LISTED || lstat(path, &info) < 0 ||
        (!S_ISBLK(info.st_mode) && !S_ISCHR(info.st_mode)))
        return false;
    const char *danger = danger_of(path, &info);
    /* Every container has the memory and terminal devices: null, random, tty, ptmx and so on. */
    unsigned driver = major(info.st_rdev);
    bool is_extra = search->scene->enclosure == ENCLOSURE_CONTAINER && driver != 1 && driver != 5 &&
                    driver != PTY_MAJOR && search->extras < DEVICES_LISTED;
    const struct mount_entry *mount = danger || is_extra ? mount_around(search->scene, path) : NULL;
    if (!(danger || is_extra) || (mount && mount->no_devices) ||
        !(may(path, R_OK) || may(path, W_OK)))
        return false;
    workload_add(search->scene->workload,
                 (struct fact){FACT_DEVICE, .name = str_dup(path), danger});
    search->found += danger != NULL;
    search->extras += !danger;
    return false;
}

static void look_at_kernel(struct scene *scene) {
    struct tree_walk walk = {3, 200, .visit = visit_device,
                             &(struct device_search){.scene = scene}};
    tree_walk(&walk, "/dev");
    VEC_EACH (mount, &scene->mounts) {
        if (!path_within(mount->point, "/dev") && !S_ISDIR(mount->info.st_mode))
            visit_device(&walk, mount->point, DT_UNKNOWN);
        else if (!path_within(mount->point, "/dev") && str_eq(mount->type, "devtmpfs"))
            tree_walk(&walk, mount->point);
        ARRAY_EACH (hook, kernel_hooks) {
            const char *rest = path_below(hook->path, *mount->root ? mount->root : "/");
            const char *path = rest ? path_join(mount->point, rest) : NULL;
            if (path && str_eq(mount->type, hook->type) && mount_around(scene, path) == mount &&
                may(path, W_OK))
                workload_add(
                    scene->workload,
                    (struct fact){FACT_PRIVILEGED, .name = str_fmt("it can write %s", path)});
        }
    }
}

void look_at_powers(struct scene *scene) {
    look_at_capabilities(scene);
    look_at_kernel(scene);
    bool filtered = prctl(PR_GET_SECCOMP) == 2;
    bool pinned = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
    if (!filtered)
        workload_add(scene->workload,
                     (struct fact){FACT_UNCONFINED, .name = "it has no seccomp filter"});
    if (!pinned)
        workload_add(scene->workload,
                     (struct fact){FACT_UNCONFINED, .name = "no_new_privs is not set"});
    if (filtered && pinned)
        scene_note(scene, CHECK_UNCONFINED, STATUS_PASS,
                   "it has a seccomp filter and no_new_privs");
    struct utsname system = {0};
    uname(&system);
    workload_add(scene->workload,
                 (struct fact){FACT_VERSION, .name = "linux", str_dup(system.release)});
}

/* A pair of sockets is as good as a pipe. Any other may lead to a service of the host's. */
static void look_at_stream_socket(struct scene *scene, int fd) {
    struct sockaddr_un peer = {0};
    socklen_t size = sizeof(peer) - 1;
    if (getpeername(fd, (struct sockaddr *)&peer, &size) < 0) {
        scene_note(scene, CHECK_INHERITED_FD, errno == ENOTCONN ? STATUS_UNKNOWN : STATUS_WARN,
                   "descriptor %d is a socket that may lead anywhere (%m)", fd);
        return;
    }
    if (peer.sun_family != AF_UNIX) {
        scene_note(scene, CHECK_INHERITED_FD, STATUS_UNKNOWN,
                   "descriptor %d is a network connection, to a service that is not known", fd);
        return;
    }
    if (size <= sizeof(peer.sun_family))
        return;
    const char *name = peer.sun_path[0] ? peer.sun_path : str_fmt("@%s", peer.sun_path + 1);
    if (runtime_of_socket_name(name) || runtime_of_socket_name(path_name(name)) ||
        agent_of_socket(name))
        scene_note(scene, CHECK_INHERITED_FD, STATUS_FAIL, "descriptor %d is connected to %s", fd,
                   name);
    else if (!socket_is_harmless(name))
        scene_note(scene, CHECK_INHERITED_FD, STATUS_UNKNOWN,
                   "descriptor %d is connected to %s, which nothing identifies", fd, name);
}

static void look_at_descriptor(struct scene *scene, int fd) {
    struct stat info;
    int flags = fcntl(fd, F_GETFD);
    /* What closes on exec was opened by this program. */
    if (flags < 0 || (flags & FD_CLOEXEC) || fstat(fd, &info) < 0)
        return;
    if (fd <= STDERR_FILENO && S_ISSOCK(info.st_mode))
        look_at_stream_socket(scene, fd);
    if (fd <= STDERR_FILENO && !S_ISDIR(info.st_mode))
        return;
    char link[PATH_MAX] = "";
    const char *what = S_ISDIR(info.st_mode)    ? "a folder"
                       : S_ISSOCK(info.st_mode) ? "a socket"
                       : S_ISFIFO(info.st_mode) ? "a pipe"
                                                : "a file";
    bool named = readlink(fd_path(fd).text, link, sizeof(link) - 1) > 0 && link[0] == '/';
    bool minor = S_ISFIFO(info.st_mode) || (S_ISCHR(info.st_mode) && !danger_of(link, &info));
    scene_note(scene, CHECK_INHERITED_FD, minor ? STATUS_WARN : STATUS_FAIL,
               "descriptor %d is open on %s%s%s", fd, what, named ? ", " : "", named ? link : "");
}

static void look_at_descriptors(struct scene *scene) {
    AUTO_CLOSEDIR DIR *dir = open_dir("/proc/self/fd");
    for (struct dirent *entry = NULL; dir && (entry = dir_next(dir));)
        look_at_descriptor(scene, (int)strtol(entry->d_name, NULL, 10));
    for (int fd = 0; !dir && fd < DESCRIPTORS_TRIED; fd++)
        look_at_descriptor(scene, fd);
    char cwd[PATH_MAX];
    if (syscall(SYS_getcwd, cwd, sizeof(cwd)) > 0 && cwd[0] != '/')
        scene_note(scene, CHECK_INHERITED_FD, STATUS_FAIL,
                   "its working folder lies outside its root");
}

/* The kernel checks the right before it reads the byte, so a null pointer types nothing. */
static bool may_type_into(int fd) {
    return isatty(fd) && ioctl(fd, TIOCSTI, NULL) < 0 && errno == EFAULT;
}

static bool is_own_terminal(const struct scene *scene, int fd) {
    const struct brief *brief = scene->brief;
    struct stat info, terminals;
    if (fstat(fd, &info) < 0)
        return false;
    if (brief->is.planted && info.st_rdev != makedev(5, 0))
        return info.st_dev != brief->is.terminal_device || info.st_ino != brief->is.terminal_inode;
    /* A session that began inside cannot have taken the terminal of one that goes on outside. */
    if (!scene->owns_processes || getsid(0) <= 0)
        return false;
    return info.st_rdev == makedev(5, 0) ||
           (stat("/dev/pts", &terminals) == 0 && terminals.st_dev == info.st_dev);
}

void look_at_streams(struct scene *scene) {
    look_at_descriptors(scene);
    AUTO_CLOSE int controlling =
        shortage_watch(open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
    int candidates[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, controlling};
    const char *clear = "it has no terminal";
    bool has_own = false;
    ARRAY_EACH (fd, candidates) {
        if (*fd < 0 || !isatty(*fd) || (*fd == controlling && has_own))
            continue;
        clear = "the kernel refuses it TIOCSTI on its terminal";
        if (!may_type_into(*fd))
            continue;
        if (!is_own_terminal(scene, *fd)) {
            scene_note(scene, CHECK_TERMINAL, STATUS_FAIL,
                       "it may use TIOCSTI on the terminal that it was started from");
            return;
        }
        has_own = tcgetsid(*fd) >= 0;
    }
    scene_note(scene, CHECK_TERMINAL, STATUS_PASS, "%s",
               has_own ? "its terminal is its own" : clear);
}
