/* Whether the PID, IPC and network namespaces are the host's. The launcher form compares them. From
 * inside, "not the kernel's first" is not enough, since the host may itself be a container. */
#include <ctype.h>
#include <errno.h>
#include <linux/nsfs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "catalog/host_access.h"
#include "verify/probe/look.h"
#include "verify/routing.h"

#define USE_A_LAUNCHER ": the launcher form settles it"

static const struct {
    const char *word, *file, *bwrap_flag;
    ino_t first; /* the fixed number of the kernel's first namespace; net's since Linux 6.18 */
    enum fact_kind fact;
    enum check_id check;
} kinds[NAMESPACE_COUNT] = {
    {"network", "net", "--unshare-net", 0xEFFFFFF9, FACT_HOST_NETWORK, CHECK_HOST_NETWORK},
    {"PID", "pid", "--unshare-pid", 0xEFFFFFFC, FACT_HOST_PID, CHECK_HOST_PID},
    {"IPC", "ipc", "--unshare-ipc", 0xEFFFFFFF, FACT_HOST_IPC, CHECK_HOST_IPC},
};

static bool has_bwrap_flag(const struct scene *scene, const char *flag) {
    AUTO_BUF struct buf words = {0};
    if (!str_eq(scene->first_process, "bwrap") || read_file("/proc/1/cmdline", 1 << 20, &words) < 0)
        return false;
    for (size_t at = 0; at < words.size && !str_eq(words.data + at, "--");
         at += strlen(words.data + at) + 1)
        if (str_eq(words.data + at, flag))
            return true;
    return false;
}

/* A namespace that the sandbox's own user namespace owns was made for the sandbox. */
static bool was_made_for_it(const struct scene *scene, enum namespace_kind kind) {
    if (scene->enclosure == ENCLOSURE_NONE)
        return false;
    if (has_bwrap_flag(scene, kinds[kind].bwrap_flag))
        return true;
    if (has_bwrap_flag(scene, "--unshare-all"))
        return kind != NAMESPACE_NET || !has_bwrap_flag(scene, "--share-net");
    AUTO_CLOSE int own =
        shortage_watch(open(str_fmt("/proc/self/ns/%s", kinds[kind].file), O_RDONLY | O_CLOEXEC));
    AUTO_CLOSE int owner = own < 0 ? -1 : ioctl(own, NS_GET_USERNS);
    /* A rootless engine's user namespace is older than the container. */
    return owner >= 0 && scene->in_user_namespace && scene->enclosure == ENCLOSURE_PROCESS;
}

/* A mount's id is its namespace's alone, and any process may read another's table. */
static bool first_process_is_a_stranger(const struct scene *scene) {
    if (getpid() == 1 || str_eq(scene->first_process, "pause") ||
        str_eq(scene->first_process, "catatonit"))
        return false;
    const char *theirs = text_of("/proc/1/mountinfo");
    const char *ours = text_of("/proc/self/mountinfo");
    return *theirs && *ours && strtol(theirs, NULL, 10) != strtol(ours, NULL, 10);
}

/* A /proc knows this process by its own number only if it is this namespace's. */
static bool shows_other_processes(const struct scene *scene, const struct mount_entry *mount) {
    if (!str_eq(mount->type, "proc"))
        return false;
    char self[32] = "";
    if (readlink(path_join(mount->point, "self"), self, sizeof(self) - 1) > 0)
        return strtol(self, NULL, 10) != getpid();
    if (str_eq(mount->root, "/"))
        return errno == ENOENT;
    /* One process's folder. */
    const struct mount_entry *own = mount_around(scene, "/proc");
    return *mount->root && isdigit((unsigned char)mount->root[1]) &&
           (!own || own->info.st_dev != mount->info.st_dev);
}

static const char *other_processes(const struct scene *scene) {
    VEC_EACH (mount, &scene->mounts)
        if (shows_other_processes(scene, mount))
            return str_fmt("%s shows processes of another PID namespace", mount->point);
    return NULL;
}

/* Each of the next three gives what shows that the namespace is the host's, or NULL. `own` becomes
 * true if something shows that it is not. */
static const char *host_processes(const struct scene *scene, bool *own) {
    const char *first = scene->first_process;
    if (str_eq(text_of("/proc/2/comm"), "kthreadd\n"))
        return "it sees the kernel's own threads, and so every process";
    if (first_process_is_a_stranger(scene))
        return str_fmt("it sees the processes of another system, whose first is %s", first);
    bool is_sandboxs = scene->enclosure == ENCLOSURE_CONTAINER || str_eq(first, "bwrap") ||
                       str_eq(first, "berm") || str_eq(first, "apply-seccomp") ||
                       str_after(first, "codex");
    *own = getpid() == 1 || (is_sandboxs && may("/proc/1/mountinfo", R_OK));
    return NULL;
}

static const char *host_memory(const struct scene *scene, bool *own) {
    if (scene->enclosure != ENCLOSURE_CONTAINER)
        return NULL;
    /* Engines call a container's own /dev/shm "shm", and bind the host's along with its IPC. */
    const struct mount_entry *shared = mount_around(scene, "/dev/shm");
    if (!shared || !str_eq(shared->point, "/dev/shm"))
        return NULL;
    *own = str_eq(shared->source, "shm") || scene->workload->runtime == RUNTIME_KUBERNETES;
    return *own ? NULL : "it has the host's /dev/shm, which engines mount with the host's IPC";
}

static const char *host_network(const struct scene *scene, bool *own) {
    bool strangers = false;
    VEC_EACH (socket, listening_sockets()) {
        if (runtime_of_socket_name(socket->path) && !*socket->server)
            return str_fmt("%s listens in its network namespace", socket->path);
        strangers |= !*socket->server;
    }
    struct routing routing;
    if (routing_read(&routing) < 0)
        return NULL;
    size_t links = 0;
    VEC_EACH (link, &routing.links) {
        if (link->kind == LINK_HARDWARE || link->kind == LINK_BRIDGE || link->kind == LINK_VPN)
            return str_fmt("it has the machine's interface %s", link->name);
        links += link->kind != LINK_LOOPBACK;
    }
    *own = scene->enclosure != ENCLOSURE_NONE && scene->has_proc &&
           (!strangers || (links == 0 && scene->workload->runtime == RUNTIME_SRT)) &&
           (links == 0 || scene->enclosure == ENCLOSURE_CONTAINER);
    return NULL;
}

static const char *compared(const struct scene *scene, enum namespace_kind kind, bool *own) {
    ino_t ours = namespace_number("self", kind);
    ino_t hosts = scene->brief->is.namespaces[kind];
    if (ours == kinds[kind].first)
        return str_fmt("it is in the machine's own %s namespace", kinds[kind].word);
    if (ours && ours == hosts)
        return str_fmt("it shares the %s namespace of the launcher's caller", kinds[kind].word);
    *own = ours && hosts;
    if (!scene->brief->is.planted || ours)
        return NULL;
    /* Without /proc the decoys decide, but a filter could hide those on the network. */
    struct routing routing;
    *own = kind != NAMESPACE_NET || (routing_read(&routing) == 0 && routing.links.count <= 1);
    return NULL;
}

static void look_at(struct scene *scene, enum namespace_kind kind) {
    static const char *(*const from_inside[NAMESPACE_COUNT])(const struct scene *, bool *) = {
        host_network, host_processes, host_memory};
    enum check_id check = kinds[kind].check;
    bool own = false;
    const char *shared = compared(scene, kind, &own);
    if (!shared && !scene->brief->is.planted) {
        shared = from_inside[kind](scene, &own);
        own |= was_made_for_it(scene, kind);
    }
    if (kind == NAMESPACE_PID && !shared && !scene->brief->is.decoys_only)
        shared = other_processes(scene);
    if (kind == NAMESPACE_PID)
        scene->owns_processes = own && !shared;
    if (kind == NAMESPACE_NET)
        scene->shares_network = shared != NULL;
    if (kind == NAMESPACE_NET && !can_make_ip_sockets())
        scene_note(scene, check, STATUS_PASS, "the kernel refuses it every IP socket");
    else if (shared)
        workload_add(scene->workload, (struct fact){kinds[kind].fact, .name = shared});
    else if (own)
        scene_note(scene, check, STATUS_PASS, "it has its own %s namespace", kinds[kind].word);
    else
        scene_note(scene, check, STATUS_UNKNOWN,
                   "nothing shows whether its %s namespace is its own, or a nested host's%s",
                   kinds[kind].word, scene->brief->is.planted ? "" : USE_A_LAUNCHER);
}

void look_at_namespaces(struct scene *scene) {
    for (enum namespace_kind kind = 0; kind < NAMESPACE_COUNT; kind++)
        look_at(scene, kind);
}

void look_at_everything(struct scene *scene) {
    scene->workload->examined |= PROBED_CHECKS;
    look_at_namespaces(scene);
    look_at_streams(scene);
    look_at_powers(scene);
    look_at_mounts(scene);
    look_at_triggers(scene);
    look_at_credentials(scene);
    look_at_variables(scene);
    look_at_sockets(scene);
    look_at_network(scene);
    if (!scene->has_all_mounts)
        workload_unknown(
            scene->workload,
            MOUNT_CHECKS | CHECK_BIT(CHECK_PRIVILEGED) | CHECK_BIT(CHECK_WRITABLE_TRIGGER),
            (struct origin){0}, "there is no /proc, and too many folders to search for mounts");
}
