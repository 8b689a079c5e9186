/* Follows links by reading them, in a tree that may not exist yet. */
#include <errno.h>
#include <limits.h>

#include "gate/parts.h"

enum {
    LINKS_MAX = 40
};

void route_free(struct route *route) {
    buf_free(&route->end);
}

static int look(const struct gate *gate, enum side side, struct route *route) {
    const char *path = route->end.size ? route->end.data : "/";
    /* What these hold depends on who looks. */
    if (path_within(path, "/proc") || (path_below(path, "/dev") && !str_eq(path, "/dev/null") &&
                                       !set_root_of(gate->job.set, path) && strchr(path + 1, '/') &&
                                       !path_within(path, "/dev/shm")))
        return -EPERM;
    AUTO_CLOSE int found = tree_find(gate->job.set, side, path, &route->info);
    if (found < 0)
        route->info.st_mode = 0;
    return found >= 0 || found == -ENOENT || found == -ENOTDIR || found == -ENAMETOOLONG ? 0
                                                                                         : found;
}

static void step_back(struct buf *path) {
    const char *slash = strrchr(buf_str(path), '/');
    if (slash)
        buf_resize(path, (size_t)(slash - path->data));
}

static bool is_plain(const char *path) {
    return *path && !strstr(path, "/.") && !strstr(path, "//") && !strchr("./", *path) &&
           !str_ends(path, "/");
}

/* Most paths have no link on the way, and one look shows that. */
static bool leap(const struct gate *gate, enum side side, const char *path, struct route *route) {
    size_t size = route->end.size;
    buf_printf(&route->end, "/%s", path);
    if (look(gate, side, route) == 0 && !S_ISLNK(route->info.st_mode))
        return true;
    buf_resize(&route->end, size);
    return false;
}

static bool follow(const struct gate *gate, enum side side, struct route *route, const char *rest,
                   struct buf *path) {
    if (route->pass)
        route->pass(route->context, route->end.data);
    struct buf next = {0};
    int error = tree_read(gate->job.set, side, route->end.data, PATH_MAX, &next);
    if (*rest)
        buf_printf(&next, "/%s", rest);
    buf_free(path);
    *path = next;
    step_back(&route->end);
    return error == 0 && next.size < (size_t)2 * PATH_MAX;
}

bool route_find(const struct gate *gate, enum side side, const char *folder, const char *path,
                struct route *route) {
    AUTO_BUF struct buf spelled = {0};
    buf_resize(&route->end, 0);
    buf_add_str(&route->end, path[0] == '/' || str_eq(folder, "/") ? "" : folder);
    size_t settled = route->end.size; /* ".." within this much takes back no name of the path's */
    bool leapt = false;
    for (unsigned links = 0; *path;) {
        if (!leapt && is_plain(path) && (leapt = true) && leap(gate, side, path, route))
            return true;
        size_t size = strcspn(path, "/");
        const char *name = path;
        path += size + (path[size] == '/');
        if (size == 2 && str_after(name, "..")) {
            if (route->pass && route->end.size > settled)
                route->pass(route->context, route->end.data);
            step_back(&route->end);
            settled = route->end.size < settled ? route->end.size : settled;
        } else if (size > 1 || (size == 1 && *name != '.')) {
            buf_printf(&route->end, "/%.*s", (int)size, name);
            if (route->end.size >= PATH_MAX || look(gate, side, route) < 0)
                return false;
            if (!S_ISLNK(route->info.st_mode))
                continue;
            if (++links > LINKS_MAX || !follow(gate, side, route, path, &spelled))
                return false;
            path = buf_str(&spelled);
            if (*path == '/')
                buf_resize(&route->end, 0);
            settled = route->end.size;
            leapt = false;
        }
    }
    bool known = look(gate, side, route) == 0;
    buf_add_str(&route->end, route->end.size ? "" : "/");
    return known;
}
