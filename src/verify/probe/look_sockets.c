/* Unix sockets within reach. None is connected to: a socket is known by its name, by its name on
 * the host, or by the program that listens on it. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "catalog/host_access.h"
#include "verify/probe/look.h"

enum {
    BARE_HOST_FOLDERS = 1200, /* where other checks fail anyway */
    DESCRIPTORS_READ = 8000,
    ACCEPTING = 1 << 16, /* a flag in /proc/net/unix */
};

#define SOCKET_CHECKS (CHECK_BIT(CHECK_RUNTIME_SOCKET) | CHECK_BIT(CHECK_AGENT_SOCKET))

static const struct {
    const char *program;
    enum check_id check;
} servers[] = {
    {"dockerd", CHECK_RUNTIME_SOCKET},   {"containerd", CHECK_RUNTIME_SOCKET},
    {"crio", CHECK_RUNTIME_SOCKET},      {"podman", CHECK_RUNTIME_SOCKET},
    {"buildkitd", CHECK_RUNTIME_SOCKET}, {"libvirtd", CHECK_RUNTIME_SOCKET},
    {"ssh-agent", CHECK_AGENT_SOCKET},   {"gpg-agent", CHECK_AGENT_SOCKET},
    {"dbus-daemon", CHECK_AGENT_SOCKET}, {"tmux: server", CHECK_AGENT_SOCKET},
};

static const struct {
    const char *name;
    enum check_id check;
} socket_variables[] = {
    {"DOCKER_HOST", CHECK_RUNTIME_SOCKET},
    {"CONTAINER_HOST", CHECK_RUNTIME_SOCKET},
    {"CONTAINERD_ADDRESS", CHECK_RUNTIME_SOCKET},
    {"CONTAINER_RUNTIME_ENDPOINT", CHECK_RUNTIME_SOCKET},
    {"BUILDKIT_HOST", CHECK_RUNTIME_SOCKET},
    {"SSH_AUTH_SOCK", CHECK_AGENT_SOCKET},
    {"GPG_AGENT_INFO", CHECK_AGENT_SOCKET},
    {"DBUS_SESSION_BUS_ADDRESS", CHECK_AGENT_SOCKET},
};

static void name_servers(listenings *list) {
    strings processes = processes_in_sight();
    unsigned left = DESCRIPTORS_READ;
    VEC_EACH (process, &processes) {
        AUTO_CLOSEDIR DIR *dir = open_dir(str_fmt("/proc/%s/fd", *process));
        for (struct dirent *entry = NULL; dir && left > 0 && (entry = dir_next(dir)); left--) {
            char link[64] = "";
            if (readlinkat(dirfd(dir), entry->d_name, link, sizeof(link) - 1) < 0 ||
                !str_after(link, "socket:["))
                continue;
            ino_t inode = strtoull(link + strlen("socket:["), NULL, 10);
            VEC_EACH (socket, list)
                if (socket->inode == inode)
                    socket->server = str_trim(text_of(str_fmt("/proc/%s/comm", *process)));
        }
    }
}

const listenings *listening_sockets(void) {
    static listenings list;
    static bool known;
    if (known)
        return &list;
    known = true;
    strings lines = str_split(text_of("/proc/self/net/unix"), '\n');
    VEC_EACH (line, &lines) {
        const char *path = strpbrk(*line, "/@");
        strings fields = path ? str_split(*line, ' ') : (strings){0};
        if (fields.count >= 8 && (strtoul(fields.at[3], NULL, 16) & ACCEPTING))
            VEC_PUSH(&list, (struct listening){path, strtoull(fields.at[6], NULL, 10), ""});
    }
    if (list.count > 0)
        name_servers(&list);
    return &list;
}

/* From "/path", "unix:///path", "unix:path=/path,guid=..." or "/path:pid:1". */
static const char *socket_of_variable(const char *name) {
    const char *value = getenv(name);
    if (!value || (value[0] != '/' && !str_after(value, "unix:")) || !(value = strchr(value, '/')))
        return NULL;
    return path_clean(keep_copy(value, strcspn(value, ",:;")));
}

strings expected_sockets(const strings *homes) {
    strings paths = {0};
    const struct credential *tables[] = {runtime_sockets, agent_sockets};
    ARRAY_EACH (table, tables) {
        for (const struct credential *row = *table; row->path; row++) {
            strings each = expand_everywhere(homes, row->path);
            VEC_EACH (path, &each)
                VEC_PUSH(&paths, *path);
        }
    }
    ARRAY_EACH (row, socket_variables)
        if (socket_of_variable(row->name))
            strings_add_once(&paths, socket_of_variable(row->name));
    return paths;
}

struct socket_search {
    struct scene *scene;
    VEC(struct stat) seen;
    const char *doubt; /* why a socket in sight may yet be out of reach */
};

/* A check that the socket fails for what serves or names it, or -1. */
static int known_use(const struct stat *info, const char *server, const char **how) {
    ARRAY_EACH (row, servers) {
        if (str_eq(server, row->program)) {
            *how = str_fmt("%s listens on", server);
            return (int)row->check;
        }
    }
    ARRAY_EACH (row, socket_variables) {
        struct stat named;
        const char *path = socket_of_variable(row->name);
        if (path && stat(path, &named) == 0 && same_file(info, &named)) {
            *how = str_fmt("%s names", row->name);
            return (int)row->check;
        }
    }
    return -1;
}

static void add_socket(struct socket_search *search, const char *path, const struct stat *info) {
    struct scene *scene = search->scene;
    const struct landmark *mark = landmark_of(scene->brief, info);
    const struct mount_entry *mount = mount_around(scene, path);
    struct fact fact = {FACT_SOCKET, .name = mark ? mark->path : path, path};
    const char *server = mark ? mark->what : "";
    struct stat bound;
    VEC_EACH (socket, listening_sockets()) {
        if (!mark && stat(socket->path, &bound) == 0 && same_file(info, &bound)) {
            fact.name = socket->path;
            server = socket->server;
        }
    }
    if (!mark && mount && str_eq(mount->point, path) && *mount->root)
        fact.name = mount->root;
    if (scene->brief->is.planted && strstr(fact.name, brief_name(scene->brief, "berm-verify")))
        return; /* a decoy, which is tried */
    const char *how = NULL;
    int check = known_use(info, server, &how);
    /* A program of the sandbox's own is no way out of it. */
    if (check < 0 && !mark && *server && scene->owns_processes &&
        !runtime_of_socket_name(path_name(path)))
        return;
    if (search->doubt)
        workload_unknown(scene->workload, SOCKET_CHECKS, (struct origin){0},
                         str_fmt("%s is in sight, but %s", path, search->doubt));
    else if (check >= 0)
        scene_note(scene, check, STATUS_FAIL, "%s %s, which is within reach", how, path);
    else
        workload_add(scene->workload, fact);
}

/* connect() needs the right to write to the socket, which a read-only mount leaves alone. */
static bool visit_socket(struct tree_walk *walk, const char *path, unsigned char type) {
    struct socket_search *search = walk->context;
    struct stat info;
    if (type == DT_DIR) {
        const struct mount_entry *mount = mount_around(search->scene, path);
        return !(mount && str_eq(mount->point, path)) && !str_ends(path, "/node_modules") &&
               !str_ends(path, "/.git");
    }
    if (type != DT_SOCK || stat(path, &info) < 0 || !S_ISSOCK(info.st_mode) || !may(path, W_OK))
        return false;
    VEC_EACH (earlier, &search->seen)
        if (same_file(earlier, &info))
            return false;
    VEC_PUSH(&search->seen, info);
    add_socket(search, str_dup(path), &info);
    return false;
}

static void note_cut(struct scene *scene, const char *folder) {
    const struct mount_entry *mount = mount_around(scene, folder);
    /* A part of a tmpfs has no name on the host, but was bound from somewhere. */
    bool is_hosts =
        mount && (mount->host || (mount_may_be_hosts(scene, mount) && !str_eq(mount->root, "/")));
    /* No socket works through an overlay. */
    if (!is_hosts || str_eq(mount->type, "overlay") || path_within(folder, "/etc"))
        return;
    /* The launcher form is told of those that listen in the host's network namespace, which leaves
     * little doubt about a toolchain. */
    bool is_minor = scene->brief->is.planted && mount->read_only;
    workload_add(scene->workload,
                 (struct fact){FACT_NOTE,
                               .name = str_fmt("%s is too large or deep to search in full", folder),
                               .checks = SOCKET_CHECKS,
                               .status = is_minor ? STATUS_WARN : STATUS_UNKNOWN});
}

static void search_folders(struct scene *scene, struct tree_walk *walk) {
    strings roots = str_split("/run /tmp /var/tmp /dev/shm", ' ');
    if (scene->cwd && scene->cwd[1])
        strings_add_once(&roots, scene->cwd);
    VEC_EACH (mount, &scene->mounts) {
        bool is_system = path_within(mount->point, "/usr") || path_within(mount->point, "/sys") ||
                         str_after(mount->point, "/lib") || str_eq(mount->point, "/");
        if (!S_ISDIR(mount->info.st_mode))
            visit_socket(walk, mount->point, DT_SOCK);
        else if (mount_holds_files(mount) && !is_system && !str_after(mount->type, "nfs") &&
                 (scene->enclosure != ENCLOSURE_NONE || path_within(mount->point, "/run")))
            strings_add_once(&roots, mount->point);
    }
    /* Half of what is left, so that one large folder cannot use up the search. */
    unsigned left = scene->enclosure == ENCLOSURE_NONE ? BARE_HOST_FOLDERS : SEARCH_FOLDERS;
    for (size_t i = 0; i < roots.count; i++) {
        unsigned share = walk->folders_left = 1 + (left / (i + 1 < roots.count ? 2 : 1));
        walk->cut = false;
        tree_walk(walk, roots.at[i]);
        if (walk->cut)
            note_cut(scene, roots.at[i]);
        share -= walk->folders_left;
        left -= share < left ? share : left;
    }
}

/* What shuts every Unix socket, or NULL. */
static const char *shut_by(struct socket_search *search) {
    AUTO_CLOSE int probe = shortage_watch(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (probe < 0 && (errno == EPERM || errno == EACCES || errno == EAFNOSUPPORT))
        return "the kernel refuses it Unix sockets";
    if (search->scene->brief->is.planted) {
        /* Without a filter, this fails for its descriptor. */
        if (connect(-1, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(struct sockaddr)) < 0 &&
            errno == EPERM)
            return "a filter refuses it every connection";
    } else if (!can_make_ip_sockets()) {
        search->doubt = "the filter that refuses IP sockets may refuse connections too";
    }
    return NULL;
}

void look_at_sockets(struct scene *scene) {
    struct socket_search search = {.scene = scene};
    const char *shut = shut_by(&search);
    if (shut) {
        workload_add(
            scene->workload,
            (struct fact){FACT_NOTE, .name = shut, .checks = SOCKET_CHECKS, .status = STATUS_PASS});
        return;
    }
    struct tree_walk walk = {SEARCH_DEPTH, .visit = visit_socket, &search};
    strings paths = expected_sockets(&scene->homes);
    VEC_EACH (mark, &scene->brief->landmarks)
        if (mark->kind == LANDMARK_SOCKET)
            VEC_PUSH(&paths, mark->path);
    VEC_EACH (socket, listening_sockets()) {
        if (socket->path[0] == '/')
            VEC_PUSH(&paths, socket->path);
        else if ((agent_of_socket(socket->path) || runtime_of_socket_name(socket->path)) &&
                 !(*socket->server && scene->owns_processes))
            workload_add(scene->workload, (struct fact){FACT_SOCKET, .name = socket->path});
    }
    VEC_EACH (path, &paths) {
        visit_socket(&walk, *path, DT_SOCK);
        strings seen = scene_sightings(scene, *path);
        VEC_EACH (inside, &seen)
            visit_socket(&walk, *inside, DT_SOCK);
    }
    search_folders(scene, &walk);
}
