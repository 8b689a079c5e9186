/* Works out which sandbox made the mounts, and which of the host's paths each one shows. */
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "verify/probe/scene.h"

static const char *const kernel_filesystems[] = {
    "proc",    "sysfs",   "devpts",     "devtmpfs", "mqueue",    "cgroup",      "cgroup2",
    "debugfs", "tracefs", "securityfs", "bpf",      "pstore",    "binfmt_misc", "configfs",
    "fusectl", "nsfs",    "hugetlbfs",  "efivarfs", "selinuxfs",
};

/* The roots of what an engine mounts for its own purposes, and of the volumes that it manages. */
static const char *const engine_roots[] = {
    "*/containers/*/hosts",
    "*/containers/*/hostname",
    "*/containers/*/resolv.conf",
    "*-containers/*/userdata/*",
    "*/pods/*/etc-hosts",
    "*/pods/*/containers/*",
    "*/sandboxes/*/hostname",
    "*/sandboxes/*/resolv.conf",
    "*/volumes/*/_data*",
    "*/pods/*/volumes/*",
    "*/pods/*/volume-subpaths/*",
    "*/docker-init",
    "*/catatonit",
};

/* Folders that give themselves away by two of their entries, wherever they are mounted. */
static const struct {
    const char *first, *second, *host;
} signatures[] = {
    {"etc/passwd", "usr/bin", "/"},      {"passwd", "group", "/etc"},
    {".bashrc", ".profile", "~"},        {".bashrc", ".ssh", "~"},
    {".bashrc", ".bash_history", "~"},   {".zshrc", ".zsh_history", "~"},
    {"docker.sock", "user", "/run"},     {"docker.sock", "lock", "/run"},
    {"systemd/private", "udev", "/run"}, {".ssh", ".aws", "~"},
};

static bool is_engines(const struct mount_entry *mount) {
    ARRAY_EACH (pattern, engine_roots)
        if (fnmatch(*pattern, mount->root, 0) == 0)
            return true;
    return false;
}

bool mount_is_memory(const struct mount_entry *mount) {
    return str_eq(mount->type, "tmpfs") || str_eq(mount->type, "ramfs");
}

bool mount_holds_files(const struct mount_entry *mount) {
    ARRAY_EACH (type, kernel_filesystems)
        if (str_eq(mount->type, *type))
            return false;
    return true;
}

bool mount_may_be_hosts(const struct scene *scene, const struct mount_entry *mount) {
    if (!mount_holds_files(mount))
        return false;
    if (mount->exact || scene->enclosure != ENCLOSURE_CONTAINER)
        return true;
    return !str_eq(mount->point, "/") && !is_engines(mount);
}

bool mount_is_own_layer(const struct scene *scene, const struct mount_entry *mount) {
    bool is_overlay = mount && str_eq(mount->type, "overlay");
    if (!mount || (!is_overlay && !mount_is_memory(mount)) || !mount->guessed)
        return false;
    /* The launcher form knows each tmpfs of the host. */
    if (!*mount->root || (!is_overlay && scene->brief->is.planted))
        return true;
    VEC_EACH (mark, &scene->brief->landmarks)
        if (mark->device == mount->info.st_dev)
            return false;
    VEC_EACH (other, &scene->mounts)
        if (other->info.st_dev == mount->info.st_dev &&
            (other == mount || !is_overlay || !other->read_only) &&
            (str_eq(other->root, "/") || str_eq(other->point, "/")))
            return true;
    return false;
}

static void find_enclosure(struct scene *scene) {
    enum runtime runtime = RUNTIME_OTHER;
    bool engine = false;
    VEC_EACH (mount, &scene->mounts) {
        engine |= is_engines(mount) &&
                  (str_after(mount->point, "/etc/") || str_eq(mount->point, "/run/.containerenv"));
        if (str_eq(mount->point, "/") && mount_is_memory(mount))
            scene->enclosure = ENCLOSURE_PROCESS;
    }
    if (getenv("SANDBOX_RUNTIME"))
        runtime = RUNTIME_SRT;
    else if (str_eq(scene->first_process, "berm") && getpid() != 1)
        runtime = RUNTIME_BERM;
    else if (getenv("CODEX_SANDBOX_NETWORK_DISABLED") || str_after(scene->first_process, "codex"))
        runtime = RUNTIME_CODEX;
    else if (str_eq(scene->first_process, "bwrap"))
        runtime = RUNTIME_BUBBLEWRAP;
    if (runtime != RUNTIME_OTHER) {
        scene->enclosure = ENCLOSURE_PROCESS;
    } else if (engine && scene->enclosure == ENCLOSURE_NONE) {
        scene->enclosure = ENCLOSURE_CONTAINER;
        runtime = getenv("KUBERNETES_SERVICE_HOST") ? RUNTIME_KUBERNETES : RUNTIME_DOCKER;
    }
    scene->workload->runtime = runtime;
}

/* The root is a path within a filesystem, which the host may have mounted anywhere. */
static const char *guess_from_root(const char *root) {
    const char *start = NULL;
    for (const char *at = root; (at = strchr(at, '/')); at++)
        if (path_within(at, "/home") || path_within(at, "/root"))
            start = at;
    if (start)
        return start;
    start = strstr(root, "/.");
    return start ? str_fmt("~%s", start) : root;
}

strings mount_names(const struct scene *scene, const struct mount_entry *mount) {
    strings names = {0};
    if (mount->host)
        VEC_PUSH(&names, mount->host);
    if (!mount->guessed || mount->root[0] != '/' || !mount->root[1] ||
        mount_is_own_layer(scene, mount))
        return names;
    strings_add_once(&names, guess_from_root(mount->root));
    if (mount_is_memory(mount))
        strings_add_once(&names, str_fmt("/run%s", mount->root));
    return names;
}

static const char *guess_host_path(const struct scene *scene, const struct mount_entry *mount) {
    bool whole = str_eq(mount->root, "/");
    if (scene->enclosure == ENCLOSURE_NONE)
        return mount->point;
    if (!mount_may_be_hosts(scene, mount) || !*mount->root ||
        (mount_is_memory(mount) && scene->enclosure == ENCLOSURE_PROCESS))
        return NULL;
    if (scene->enclosure == ENCLOSURE_PROCESS) {
        if (whole ? !str_eq(mount->type, "overlay") : str_ends(mount->root, mount->point))
            return mount->point;
    }
    ARRAY_EACH (row, signatures)
        if (may(path_join(mount->point, row->first), F_OK) &&
            may(path_join(mount->point, row->second), F_OK))
            return row->host;
    if (scene->enclosure == ENCLOSURE_PROCESS &&
        (str_eq(mount->point, "/home") || str_eq(mount->point, "/")))
        return mount->point;
    return whole || mount_is_memory(mount) ? NULL : guess_from_root(mount->root);
}

/* By the host's own mount of the same filesystem that lies nearest above it. */
static const char *name_by_host_mounts(const struct scene *scene, const struct mount_entry *mount) {
    const struct landmark *best = NULL;
    if (mount->root[0] != '/' || !mount_may_be_hosts(scene, mount))
        return NULL;
    VEC_EACH (mark, &scene->brief->landmarks)
        if (mark->kind == LANDMARK_MOUNT && mark->device == mount->info.st_dev &&
            path_within(mount->root, mark->what) && (!best || path_within(mark->what, best->what)))
            best = mark;
    if (best)
        return path_join(best->path, path_below(mount->root, best->what));
    /* That table has no overlay or nested subvolume, but berm's own folder has a unique name. */
    const char *folder = scene->brief->is.planted ? scene->brief->folder : NULL;
    const char *own = folder ? strstr(mount->root, path_name(folder)) : NULL;
    return own ? path_join(path_parent(folder), own) : NULL;
}

static void name_mount(const struct scene *scene, struct mount_entry *mount) {
    const struct landmark *mark = landmark_of(scene->brief, &mount->info);
    bool in_container = scene->enclosure == ENCLOSURE_CONTAINER;
    mount->exact = mark != NULL;
    mount->host = mark ? mark->path : name_by_host_mounts(scene, mount);
    mount->guessed = !mount->host;
    /* An overlay has identities of its own, but is there to show what lies below. */
    if (!mount->host && !in_container && str_eq(mount->type, "overlay"))
        mount->host = mount->point;
    if (!mount->host && (!scene->brief->is.planted || scene->enclosure != ENCLOSURE_NONE))
        mount->host = guess_host_path(scene, mount);
}

void mounts_find_origins(struct scene *scene) {
    find_enclosure(scene);
    VEC_EACH (mount, &scene->mounts)
        name_mount(scene, mount);
}
