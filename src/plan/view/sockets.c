/* Unix sockets. A read-only mount does not stop a connection to a socket below it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "catalog/credentials.h"
#include "plan/steps.h"

enum {
    SEARCH_DEPTH = 3,
    SEARCH_ENTRIES = 2048,
    TABLE_MAX = 64 << 20,
    PATH_COLUMN = 7
};

static const char *const runtime_variables[] = {
    "DOCKER_HOST",
    "CONTAINER_HOST",
    "CONTAINERD_ADDRESS",
    "BUILDKIT_HOST",
    "CONTAINER_RUNTIME_ENDPOINT",
};

struct runtime_socket {
    const char *path; /* free of links */
    const char *runtime;
    struct stat info;
};
typedef VEC(struct runtime_socket) runtime_socket_list;

/* The paths that sockets of this network namespace are bound to, as they were spelled then. */
static const strings *bound_sockets(void) {
    static strings paths;
    static bool known;
    AUTO_BUF struct buf table = {0};
    if (known || read_file("/proc/net/unix", TABLE_MAX, &table) < 0)
        return &paths;
    known = true;
    for (const char *line = buf_str(&table); *line;) {
        const char *end = strchrnul(line, '\n');
        const char *at = line;
        for (int column = 0; column < PATH_COLUMN && at < end; column++) {
            at += strcspn(at, " \n");
            at += strspn(at, " ");
        }
        if (at < end && *at == '/')
            strings_add_once(&paths, keep_copy(at, (size_t)(end - at)));
        line = *end ? end + 1 : end;
    }
    return &paths;
}

static void add_if_socket(runtime_socket_list *list, const char *path, const char *runtime) {
    struct runtime_socket found = {.runtime = runtime};
    if (path && runtime && path[0] == '/' && stat(path, &found.info) == 0 &&
        S_ISSOCK(found.info.st_mode) && path_resolve(path, &found.path, NULL) == 0)
        VEC_PUSH(list, found);
}

static runtime_socket_list known_runtime_sockets(const struct plan *plan) {
    runtime_socket_list list = {0};
    const char *run = getenv("XDG_RUNTIME_DIR");
    if (!run)
        run = str_fmt("/run/user/%u", geteuid());
    for (const struct credential *row = runtime_sockets; row->path; row++) {
        const char *in_run = str_after(row->path, "$RUN/");
        add_if_socket(&list,
                      in_run ? path_join(run, in_run) : places_expand(plan->places, row->path),
                      row->what);
    }
    ARRAY_EACH (name, runtime_variables) {
        const char *address = getenv(*name);
        const char *path = address ? str_after(address, "unix://") : NULL;
        add_if_socket(&list, path ? path : address, *name);
    }
    return list;
}

/* A socket that was mounted in from another network namespace is in no table, so look as well. */
static void search_folder(const char *folder, strings *found) {
    VEC(struct level {
        const char *path;
        int depth;
    })
    queue = {0};
    VEC_PUSH(&queue, {folder, 1});
    unsigned listed = 0;
    for (size_t next = 0; next < queue.count && listed < SEARCH_ENTRIES; next++) {
        struct level level = queue.at[next];
        AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, level.path);
        listed += 8; /* opening costs as much as several entries */
        for (struct dirent *entry; dir && listed++ < SEARCH_ENTRIES && (entry = dir_next(dir));) {
            if (entry->d_type == DT_DIR && level.depth < SEARCH_DEPTH)
                VEC_PUSH(&queue, {path_join(level.path, entry->d_name), level.depth + 1});
            else if (entry->d_type == DT_SOCK || strstr(entry->d_name, "sock"))
                VEC_PUSH(found, path_join(level.path, entry->d_name));
        }
    }
}

int refuse_runtime_socket(const struct plan *plan, const char *origin, const char *path,
                          bool search) {
    runtime_socket_list list = known_runtime_sockets(plan);
    struct stat granted;
    if (stat(path, &granted) < 0)
        return 0;
    if (search) {
        strings paths = {0};
        VEC_PUSH(&paths, path);
        VEC_EACH (bound, bound_sockets())
            VEC_PUSH(&paths, *bound);
        search_folder(path, &paths);
        VEC_EACH (found, &paths)
            add_if_socket(&list, *found, runtime_of_socket_name(path_name(*found)));
    }
    VEC_EACH (socket, &list)
        if (path_within(socket->path, path) || same_file(&socket->info, &granted))
            return fail("%s: %s would expose %s, a container runtime's socket (%s)\n"
                        "whoever reaches it controls the host; name a narrower path",
                        origin, shown(path), shown(socket->path), socket->runtime);
    return 0;
}

/* A datagram socket's connect sends nothing, so no server notices this question. */
static bool is_listening(const char *path) {
    AUTO_CLOSE int handle = open_no_links(AT_FDCWD, path, O_PATH, 0);
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", fd_path(handle).text);
    return connect(probe, (struct sockaddr *)&address, sizeof(address)) == 0 ||
           errno != ECONNREFUSED;
}

/* A dead socket stays uncovered, so that a dev server can replace the one that it left behind. */
void shut_socket(struct plan *plan, const char *path) {
    struct stat info;
    if (is_settled(plan, path) || lstat(path, &info) < 0 || !S_ISSOCK(info.st_mode))
        return;
    if (runtime_of_socket_name(path_name(path)) ||
        (plan->landlock < LANDLOCK_SOCKETS && is_listening(path)))
        view_hide(&plan->view, FROM_CREDENTIAL, path, "a socket of the host");
}

/* Without Landlock's help, the sockets that can be found now are covered one by one. */
void plan_sockets(struct plan *plan) {
    if (plan->landlock >= LANDLOCK_SOCKETS)
        return;
    strings paths = {0};
    VEC_EACH (bound, bound_sockets())
        VEC_PUSH(&paths, *bound);
    VEC_EACH (entry, &plan->view.entries)
        if (entry_is_host(entry) && entry->origin == FROM_GRANT)
            search_folder(entry->path, &paths);
    VEC_EACH (path, &paths) {
        const char *real = NULL;
        if (path_resolve(*path, &real, NULL) == 0)
            shut_socket(plan, real);
    }
}
