/* Names the kernel feature that is missing, and how to get it. Only runs after a failure. */
#include "sandbox/diagnose.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"

static const struct {
    const char *name; /* in /proc/self/ns, and in /proc/sys/user/max_NAME_namespaces */
    const char *option;
} namespaces[] = {
    {"user", "CONFIG_USER_NS"},   {"mnt", "CONFIG_NAMESPACES"}, {"pid", "CONFIG_PID_NS"},
    {"net", "CONFIG_NET_NS"},     {"ipc", "CONFIG_IPC_NS"},     {"uts", "CONFIG_UTS_NS"},
    {"cgroup", "CONFIG_CGROUPS"},
};

/* Callers put %m beside the diagnosis, and that is read afterwards. */
#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) int kept_errno = errno
static void restore_errno(const int *kept) {
    errno = *kept;
}

static bool reads(const char *path, const char *value) {
    AUTO_BUF struct buf text = {0};
    return read_file(path, 64, &text) == 0 && str_eq(str_trim(buf_str(&text)), value);
}

/* The AppArmor profile that this process is under, or "". */
static const char *own_profile(void) {
    AUTO_BUF struct buf label = {0};
    (void)read_file("/proc/self/attr/apparmor/current", 4096, &label);
    return str_eq(str_trim(buf_str(&label)), "unconfined") ? "" : str_trim(buf_str(&label));
}

/* A profile for this very file, in the language of the parser that is installed. */
static const char *profile_advice(void) {
    char path[PATH_MAX] = "/usr/local/bin/berm";
    ssize_t size = readlink("/proc/self/exe", path, sizeof(path) - 1);
    if (size > 0)
        path[size] = '\0';
    AUTO_BUF struct buf name = {0};
    AUTO_BUF struct buf pattern = {0};
    for (const char *at = path; *at; at++) {
        bool plain = isalnum((unsigned char)*at) || strchr("._-", *at);
        if (at > path && name.size < NAME_MAX / 2)
            buf_add_byte(&name, (char)(plain ? *at : '.'));
        if (plain || *at == '/')
            buf_add_byte(&pattern, *at);
        else
            buf_printf(&pattern, "\\x%02x", (unsigned char)*at);
    }
    const char *file = path_join("/etc/apparmor.d", buf_str(&name) + strspn(buf_str(&name), ".-"));
    bool older =
        access("/etc/apparmor.d/abi/3.0", F_OK) == 0 && access("/etc/apparmor.d/abi/4.0", F_OK) < 0;
    return str_fmt("AppArmor restricts user namespaces here, as on Ubuntu 24.04; to let berm use "
                   "them, run:\n"
                   "printf '%%s\\n' '%sprofile berm-%s %s flags=(unconfined) {%s }' | sudo tee %s\n"
                   "sudo apparmor_parser -r %s",
                   older ? "" : "abi <abi/4.0>, ", path_name(file), buf_str(&pattern),
                   older ? "" : " userns,", file, file);
}

static bool in_podman(void) {
    return access("/run/.containerenv", F_OK) == 0;
}

#define PODMAN_PROC "--security-opt 'unmask=/proc/*'"
#define DOCKER_PROC "--security-opt systempaths=unconfined"

/* Everything in force here that could have refused, or NULL. */
static const char *restriction(void) {
    if (getenv("BERM_RUN")) /* words a message, and decides nothing */
        return "this looks like a berm sandbox already, and one cannot start another\n"
               "run the command directly: it is contained as it is";
    const char *profile = own_profile();
    if (strstr(profile, "unprivileged_userns")) /* where Ubuntu puts whoever makes a namespace */
        return profile_advice();
    if (geteuid() != 0 && reads("/proc/sys/kernel/unprivileged_userns_clone", "0"))
        return "user namespaces are turned off for ordinary users\n"
               "to turn them on: sudo sysctl kernel.unprivileged_userns_clone=1";
    strings causes = {0};
    if (!*profile && geteuid() != 0 &&
        reads("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"))
        VEC_PUSH(&causes, profile_advice());
    if (str_ends(profile, "(enforce)"))
        VEC_PUSH(&causes, str_fmt("the AppArmor profile %s confines berm\n"
                                  "in a container, add: --security-opt apparmor=unconfined",
                                  shown(profile)));
    if (prctl(PR_GET_SECCOMP) > 0)
        VEC_PUSH(&causes,
                 str_fmt("a seccomp filter around berm may forbid namespaces or mounts\n%s",
                         in_podman() ? "Podman's own allows them; to do without this one, add: "
                                       "--security-opt seccomp=unconfined"
                                     : "in Docker, add: --security-opt seccomp=unconfined "
                                       "--security-opt apparmor=unconfined " DOCKER_PROC));
    return causes.count ? strings_join(&causes, "\n") : NULL;
}

static bool is_powerless_root(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    return geteuid() == 0 && syscall(SYS_capget, &header, sets) == 0 &&
           !(sets[0].effective & 1U << CAP_SYS_ADMIN);
}

const char *diagnose_namespaces(int error) {
    KEEP_ERRNO;
    ARRAY_EACH (kind, namespaces) {
        if (access(str_fmt("/proc/self/ns/%s", kind->name), F_OK) < 0 && errno == ENOENT)
            return str_fmt("this kernel has no %s namespaces; berm needs one built with %s",
                           kind->name, kind->option);
        const char *limit = str_fmt("max_%s_namespaces", kind->name);
        if (error == ENOSPC && reads(path_join("/proc/sys/user", limit), "0"))
            return str_fmt(
                "%s namespaces are turned off\nto turn them on: sudo sysctl user.%s=16384",
                kind->name, limit);
    }
    if (error == ENOSPC || error == EUSERS)
        return "too many namespaces are in use, or they are nested too deeply\n"
               "see the limits with: sysctl user";
    if (error == EAGAIN || error == ENOMEM)
        return "the machine, or your user, is out of processes or memory";
    const char *cause = restriction();
    return cause ? cause : "user namespaces are refused here; is berm running in a chroot?";
}

const char *diagnose_mount(int error) {
    KEEP_ERRNO;
    if (error == ENOSYS)
        return "berm needs the mount calls of Linux 5.15 or later, and no filter that hides them";
    if (error == EMFILE)
        return "raise the limit on open files: ulimit -n 4096";
    if (error == EPERM && is_powerless_root())
        return "root lacks CAP_SYS_ADMIN here, as in a container, and needs it to hand the "
               "workspace to another user\n"
               "start the container as an ordinary user, with --user UID:GID, or else add: "
               "--cap-add SYS_ADMIN";
    const char *cause = error == EPERM || error == EACCES ? restriction() : NULL;
    return cause ? cause : "a security module may forbid it; see the kernel's log: dmesg";
}

const char *diagnose_proc(int error) {
    KEEP_ERRNO;
    if (error != EPERM)
        return diagnose_mount(error);
    return str_fmt("parts of this machine's /proc are covered, as container runtimes do by default"
                   "\nin Podman, add: " PODMAN_PROC "%s",
                   in_podman() ? ""
                               : "\nin Docker, add: " DOCKER_PROC
                                 "\nin Kubernetes, set hostUsers: false and procMount: Unmasked");
}

const char *diagnose_state(void) {
    return "set XDG_STATE_HOME to a folder on a local disk, or write straight through: --live\n"
           "in a container, add: -v FOLDER:/state -e XDG_STATE_HOME=/state";
}
