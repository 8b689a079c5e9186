/* The table of features: how each is tried, what is lost without it, and how to get it. */
#include <signal.h>

#include "doctor/doctor.h"
#include "doctor/tries.h"

#define NEWER_KERNEL "it needs Linux 5.15 or later, and no seccomp filter around berm that hides it"
#define DELEGATE "on a systemd machine, start berm with: " CGROUP_ADVICE

enum place {
    IN_CHILD,
    IN_NAMESPACES,
    IN_NETWORK,
    IN_ALL,
    IN_BERM, /* a delegated cgroup is of use only while berm is alone in it */
};

static const struct host_feature {
    const char *id;
    try_function *try;
    enum place place;
    const char *after[2]; /* it can be tried only if these work */
    const char *lost;     /* NULL if berm does not run without it */
    const char *fix;      /* unless the try knows better */
} features[] = {
    {"state", try_state, IN_BERM, .fix = "set XDG_STATE_HOME to a folder that you own"},
    {"namespaces", try_namespaces, IN_ALL, .fix = NEWER_KERNEL},
    {"mount-api", try_mount_calls, IN_NAMESPACES, {"namespaces"}, .fix = NEWER_KERNEL},
    {"pivot-root",
     try_new_root,
     IN_NAMESPACES,
     {"mount-api"},
     .fix = "start berm on a root that is a mount of its own, as in a container"},
    {"proc", try_proc, IN_NAMESPACES, {"mount-api"}, .fix = NEWER_KERNEL},
    {"openat2", try_openat2, .fix = NEWER_KERNEL},
    {"close-range", try_close_range, .fix = NEWER_KERNEL},
    {"seccomp", try_seccomp, .fix = "it needs a kernel built with CONFIG_SECCOMP_FILTER"},
    {"idmap",
     try_root_mounts,
     IN_CHILD,
     {"mount-api", "state"},
     .fix = "give the workspace to an ordinary user (chown -R USER: DIR), or keep it and\n"
            "XDG_STATE_HOME on ext4, XFS or Btrfs"},
    {"overlay",
     try_overlay,
     IN_CHILD,
     {"mount-api", "state"},
     "only --live runs: no change is held back for review, and there is no undo",
     "free some space, or set XDG_STATE_HOME to a folder on another disk"},
    {"terminals",
     try_terminals,
     IN_NAMESPACES,
     {"mount-api"},
     "a command cannot be run from a terminal, unless its streams are redirected",
     "if all terminals are in use: sudo sysctl kernel.pty.max=16384"},
    {"landlock", try_landlock, .lost = "the mounts are the only wall around files",
     "it needs Linux 5.19 or later, built with CONFIG_SECURITY_LANDLOCK"},
    {"landlock-sockets",
     try_landlock_sockets,
     IN_CHILD,
     {"landlock", "state"},
     "berm covers the Unix sockets that it finds; one that the host makes later in a --live "
     "workspace or a --write grant can be reached",
     "it needs a newer kernel"},
    {"seccomp-listener",
     try_listener,
     IN_CHILD,
     {"seccomp"},
     "the log names no programs, and renaming an older folder gives EXDEV",
     "on WSL2, set networkingMode=nat in .wslconfig; --notify=false silences berm's notice"},
    {"pidfd", try_pidfd,
     .lost = "--memory, --timeout and --disk are refused, and nothing stops a "
             "run from filling the disk",
     NEWER_KERNEL},
    {"inspection",
     try_inspection,
     IN_CHILD,
     {"namespaces", "pidfd"},
     "a command may get no connection out, unless you give --notify=false",
     "kernel.yama.ptrace_scope must be below 3; in Docker, add: --security-opt seccomp=unconfined"},
    {"kcmp",
     try_kcmp,
     IN_CHILD,
     {"namespaces"},
     "without a cgroup, --memory overlooks a forked process until it has touched its memory",
     "it needs a kernel built with CONFIG_KCMP, and no seccomp filter around berm that hides it"},
    {"cgroup-memory", try_memory_cgroup, IN_BERM,
     .lost = "berm enforces --memory by measuring, which a fast runaway overshoots", DELEGATE},
    {"cgroup-cpu", try_cpu_cgroup, IN_BERM, .lost = "--cpus takes only whole cores", DELEGATE},
    {"network", try_network, IN_NETWORK, {"namespaces"}, .fix = "try: berm run --net off"},
    {"routing-rules",
     try_routing_rules,
     IN_NETWORK,
     {"network"},
     "UDP to the outside times out instead of failing, and berm needs its seccomp listener",
     "it needs a kernel built with CONFIG_IP_MULTIPLE_TABLES"},
    {"ipv6",
     try_ipv6,
     IN_NETWORK,
     {"network"},
     "a command has only IPv4",
     "take ipv6.disable=1 and ipv6.disable_ipv6=1 off the kernel's command line"},
    {"tcp-repair",
     try_tcp_repair,
     IN_NETWORK,
     {"network"},
     "while a server inside has a port on every address, that port cannot be reached outside",
     "a security module or a sandbox around berm must allow TCP_REPAIR"},
    {"sock-diag",
     try_socket_list,
     IN_NETWORK,
     {"network"},
     "an opened port of localhost leads to the host even if a server inside has it",
     "to load it: sudo modprobe tcp_diag"},
    {"inotify",
     try_inotify,
     IN_CHILD,
     {"state"},
     "--live finds new triggers by searching, every half second or more",
     "to get more: sudo sysctl fs.inotify.max_user_watches=524288"},
    {"dnotify",
     try_dnotify,
     IN_CHILD,
     {"state"},
     "berm looks every 20 ms for hidden files that the host has replaced",
     "to turn it on: sudo sysctl fs.dir-notify-enable=1"},
    {"run", try_run, IN_BERM, {"state"}, .fix = "see what a run would do with: berm explain"},
};

static const char *first_lacking(const struct host_feature *feature,
                                 const feature_findings *found) {
    ARRAY_EACH (id, feature->after)
        VEC_EACH (earlier, found)
            if (*id && str_eq(earlier->id, *id) && earlier->state != FEATURE_OK)
                return *id;
    return NULL;
}

static struct feature_finding examine(const struct host_feature *feature,
                                      const struct patient *patient) {
    static const unsigned long namespaces[] = {[IN_NAMESPACES] = SANDBOX_NAMESPACES,
                                               [IN_NETWORK] = CLONE_NEWUSER | CLONE_NEWNET,
                                               [IN_ALL] = SANDBOX_NAMESPACES | CLONE_NEWNET};
    int result = feature->place == IN_BERM
                     ? feature->try(patient)
                     : try_apart(namespaces[feature->place], feature->try, patient);
    const char *said = str_dup(diag_message());
    const char *more = strchr(said, '\n');
    struct feature_finding finding = {feature->id, .detail = keep_copy(said, strcspn(said, "\n"))};
    if (result >= 0) {
        finding.state = result == TRY_UNUSED ? FEATURE_UNUSED : FEATURE_OK;
        return finding;
    }
    finding.state = feature->lost ? FEATURE_LIMITED : FEATURE_MISSING;
    finding.lost = feature->lost ?: "berm does not run";
    finding.fix = more ? more + 1 : feature->fix;
    return finding;
}

feature_findings doctor_examine(const char *workspace, bool live) {
    feature_findings found = {0};
    struct patient patient;
    patient_admit(workspace, live, &patient);
    ARRAY_EACH (feature, features) {
        const char *lacking = first_lacking(feature, &found);
        if (lacking)
            VEC_PUSH(&found,
                     {feature->id, FEATURE_UNTRIED, .detail = str_fmt("needs %s", lacking)});
        else
            VEC_PUSH(&found, examine(feature, &patient));
    }
    patient_release(&patient);
    return found;
}
