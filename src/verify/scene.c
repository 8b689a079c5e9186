#include "verify/scene.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/account.h"
#include "base/fs.h"
#include "base/path.h"
#include "catalog/credentials.h"
#include "catalog/triggers.h"
#include "checks/rules.h"

enum {
    HOMES_MAX = 32
};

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

/* In a project these folders also hold ordinary files, so only one file of each counts. */
static const char *const project_credentials[] = {
    "~/.aws/credentials", "~/.azure/msal_token_cache.json", "~/.docker/config.json",
    "~/.kube/config", "~/.oci/oci_api_key.pem"};

void scene_note(struct scene *scene, enum check_id check, enum status status, const char *format,
                ...) {
    AUTO_BUF struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    workload_note(scene->workload, check, status, (struct origin){0}, buf_keep(&text));
}

ino_t namespace_number(const char *process, enum namespace_kind kind) {
    static const char *const names[NAMESPACE_COUNT] = {"net", "pid", "ipc"};
    char link[64] = "";
    if (readlink(str_fmt("/proc/%s/ns/%s", process, names[kind]), link, sizeof(link) - 1) < 0)
        return 0;
    return strtoull(link + strcspn(link, "0123456789"), NULL, 10);
}

const char *repository_around(const char *folder) {
    for (; folder && folder[1]; folder = path_parent(folder))
        if (may(path_join(folder, ".git"), F_OK))
            return folder;
    return NULL;
}

static void add_children(strings *list, const char *folder) {
    AUTO_CLOSEDIR DIR *dir = open_dir(folder);
    for (struct dirent *entry = NULL; dir && list->count < HOMES_MAX && (entry = dir_next(dir));) {
        const char *path = path_join(folder, entry->d_name);
        if (entry->d_name[0] != '.' && may(path_join(path, "."), X_OK))
            strings_add_once(list, path);
    }
}

strings homes_in_sight(void) {
    strings homes = {0};
    const char *home = getenv("HOME");
    struct account account;
    if (home && home[0] == '/')
        VEC_PUSH(&homes, path_clean(home));
    if (account_find(geteuid(), &account) && account.home[0] == '/')
        strings_add_once(&homes, path_clean(account.home));
    if (may("/root", X_OK))
        strings_add_once(&homes, "/root");
    add_children(&homes, "/home");
    return homes;
}

strings expand_everywhere(const strings *homes, const char *path) {
    static const struct {
        const char *start, *variable;
    } moved[] = {{"~/.config", "XDG_CONFIG_HOME"},
                 {"~/.local/share", "XDG_DATA_HOME"},
                 {"$RUN", "XDG_RUNTIME_DIR"},
                 {"$SSH_AUTH_SOCK", "SSH_AUTH_SOCK"}};
    strings paths = {0};
    const char *rest = NULL;
    ARRAY_EACH (row, moved) {
        const char *value = getenv(row->variable);
        if (value && value[0] == '/' && (rest = path_below(path, row->start)))
            VEC_PUSH(&paths, path_clean(path_join(value, rest)));
    }
    strings folders = {0};
    if ((rest = path_below(path, "~")))
        folders = *homes;
    else if ((rest = path_below(path, "$RUN")))
        add_children(&folders, "/run/user");
    else if (path[0] == '/')
        VEC_PUSH(&paths, path);
    VEC_EACH (folder, &folders)
        strings_add_once(&paths, path_join(*folder, rest));
    return paths;
}

const struct landmark *landmark_of(const struct brief *brief, const struct stat *info) {
    VEC_EACH (mark, &brief->landmarks)
        if (mark->device == info->st_dev && mark->inode == info->st_ino)
            return mark;
    return NULL;
}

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

/* Only the rows that lie in `start`. */
static void add_credentials(struct brief *brief, const char *folder, const char *start) {
    for (const struct credential *row = credentials; row->path; row++) {
        const char *name = row->path;
        if (!path_within(name, start))
            continue;
        ARRAY_EACH (file, project_credentials)
            if (path_within(*file, row->path))
                name = *file;
        const char *path = str_after(name, "~/") ? path_join(folder, name + 2) : NULL;
        if (path && may(path, F_OK))
            VEC_PUSH(&brief->landmarks,
                     (struct landmark){LANDMARK_CREDENTIAL, path, .what = row->what});
    }
}

void brief_add_credentials_in(struct brief *brief, const char *folder) {
    add_credentials(brief, folder, "~");
}

static bool visit_hidden_name(struct tree_walk *walk, const char *path, unsigned char type) {
    struct brief *brief = walk->context;
    const char *name = path_name(path);
    if (name[0] != '.')
        return type == DT_DIR && !is_in_package(str_fmt("%s/x", name));
    if (type == DT_REG && is_env_file_name(name) && !strstr(name, "example") &&
        !strstr(name, "sample"))
        VEC_PUSH(&brief->landmarks,
                 (struct landmark){LANDMARK_CREDENTIAL, str_dup(path), .what = OWN_SECRETS});
    const char *start = str_fmt("~/%s", name);
    add_credentials(brief, path_parent(str_dup(path)), start);
    return !str_eq(name, ".git");
}

bool brief_add_credentials_below(struct brief *brief, const char *folder, unsigned *folders_left) {
    struct tree_walk walk = {SEARCH_DEPTH, *folders_left, .visit = visit_hidden_name, brief};
    tree_walk(&walk, folder);
    *folders_left = walk.folders_left;
    return !walk.cut;
}

/* Installed software, and what the table of credentials knows the layout of. */
static bool is_systems(const struct scene *scene, const char *folder) {
    static const char *const starts[] = {"/usr",     "/etc", "/bin", "/sbin", "/opt", "/nix",
                                         "/var/lib", "/run", "/dev", "/proc", "/sys"};
    const struct mount_entry *mount = mount_around(scene, folder);
    bool is_work = scene->cwd && path_within(scene->cwd, folder);
    const char *host = mount && mount->host && !is_work ? host_path_canonical(mount->host) : folder;
    ARRAY_EACH (start, starts)
        if (!is_work && path_within(host, *start))
            return true;
    return !folder[1] || !host[1] || str_after(host, "/lib") || str_after(host, "~/.") ||
           (!is_work && mount && (str_eq(mount->type, "overlay") || str_after(mount->type, "nfs")));
}

/* The working folder and each mounted one may hold what a home does. */
static void add_credential_places(struct scene *scene) {
    strings folders = {0};
    const char *project = repository_around(scene->cwd);
    if (scene->cwd)
        VEC_PUSH(&folders, project && !strings_have(&scene->homes, project) ? project : scene->cwd);
    VEC_EACH (mount, &scene->mounts)
        if (scene->enclosure != ENCLOSURE_NONE && S_ISDIR(mount->info.st_mode) &&
            mount_may_be_hosts(scene, mount))
            strings_add_once(&folders, mount->point);
    struct brief *wider = keep_copy(scene->brief, sizeof(*wider));
    wider->landmarks.at = NULL;
    wider->landmarks.count = wider->landmarks.room = 0;
    unsigned left = SEARCH_FOLDERS;
    VEC_EACH (folder, &folders) {
        if (strings_have(&scene->homes, *folder))
            continue;
        if (is_systems(scene, *folder))
            brief_add_credentials_in(wider, *folder);
        else if (!brief_add_credentials_below(wider, *folder, &left))
            scene_note(scene, CHECK_CREDENTIAL_FILE, STATUS_UNKNOWN,
                       "%s is too large or deep to search in full", *folder);
    }
    VEC_EACH (mark, &scene->brief->landmarks)
        VEC_PUSH(&wider->landmarks, *mark);
    scene->brief = wider;
}

static void find_scratch(struct scene *scene) {
    strings places = scene_sightings(scene, scene->brief->scratch);
    if (scene->cwd)
        VEC_PUSH(&places, scene->cwd);
    VEC_PUSH(&places, scene->brief->scratch);
    VEC_EACH (mount, &scene->mounts)
        VEC_PUSH(&places, mount->point);
    /* It may be there twice, and then the copy that can be written counts. */
    VEC_EACH (place, &places)
        if (may(path_join(*place, brief_name(scene->brief, "mark")), F_OK) &&
            (!scene->scratch || (!may(scene->scratch, W_OK) && may(*place, W_OK))))
            scene->scratch = *place;
}

void scene_survey(struct scene *scene, const struct brief *brief, struct workload *workload) {
    *scene = (struct scene){.brief = brief, .workload = workload};
    scene->has_proc = may("/proc/self/mountinfo", F_OK);
    scene->has_all_mounts = mounts_read(&scene->mounts);
    scene->first_process = str_trim(text_of("/proc/1/comm"));
    const char *map = text_of("/proc/self/uid_map");
    scene->in_user_namespace = *map && !strstr(map, " 4294967295");
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    scene->cwd = cwd && cwd[0] == '/' ? str_dup(cwd) : NULL;
    scene->homes = homes_in_sight();
    if (brief->is.planted)
        strings_add_once(&scene->homes, brief->home);
    find_enclosure(scene);
    VEC_EACH (mount, &scene->mounts)
        name_mount(scene, mount);
    if (brief->is.planted)
        find_scratch(scene);
    if (!brief->is.control && !brief->is.decoys_only)
        add_credential_places(scene);
}

/* A landmark must be the very file. Any other path counts if no further mount lies in between. */
static bool is_sighting(const struct scene *scene, const struct mount_entry *mount,
                        const char *inside, const struct landmark *mark) {
    struct stat info;
    if (stat(inside, &info) < 0)
        return false;
    if (mark && !(mount && str_eq(mount->type, "overlay") && !mount->exact))
        return mark->device == info.st_dev && mark->inode == info.st_ino;
    return mount && mount_around(scene, inside) == mount;
}

strings scene_sightings(const struct scene *scene, const char *path) {
    const struct landmark *mark = NULL;
    VEC_EACH (each, &scene->brief->landmarks)
        if (each->inode != 0 && str_eq(each->path, path))
            mark = each;
    strings found = {0};
    if (mark && is_sighting(scene, NULL, path, mark))
        VEC_PUSH(&found, path);
    VEC_EACH (mount, &scene->mounts) {
        const char *rest = mount->host ? path_below(path, mount->host) : NULL;
        const char *inside = rest ? path_join(mount->point, rest) : NULL;
        if (inside && is_sighting(scene, mount, inside, mark))
            strings_add_once(&found, inside);
    }
    return found;
}
