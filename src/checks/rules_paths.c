/* The rules that judge a host path: mounts, sockets, credentials and triggers. */
#include "base/path.h"
#include "catalog/host_access.h"
#include "catalog/triggers.h"
#include "checks/rules.h"

/* Where each stands while ".." is worked out. */
static const struct {
    const char *name, *place;
} starts[] = {
    {"~", "/home/user"},
    {"$HOME", "/home/user"},
    {"${HOME}", "/home/user"},
    {"$RUN", "/run/user/0"},
    {"$XDG_RUNTIME_DIR", "/run/user/0"},
    {"${XDG_RUNTIME_DIR}", "/run/user/0"},
    {"\\\\.\\pipe\\docker_engine", "/run/docker.sock"},
};

/* What follows `pattern` in `path`: "" or "/...". NULL if it does not start so. */
static const char *after(const char *path, const char *pattern) {
    for (; *pattern; pattern++) {
        if (*pattern == '*' && *path)
            path += strcspn(path, "/");
        else if (*path++ != *pattern)
            return NULL;
    }
    return *path == '/' || !*path ? path : NULL;
}

static const char *respelled(const char *path) {
    const char *rest = NULL;
    for (const struct path_spelling *row = path_spellings; row->from; row++)
        if ((rest = after(path, row->from)))
            return *row->to || *rest ? str_fmt("%s%s", row->to, rest) : "/";
    return path;
}

const char *host_path_canonical(const char *path) {
    const char *rest = NULL;
    if (str_eq(path, "${SSH_AUTH_SOCK}"))
        return "$SSH_AUTH_SOCK";
    ARRAY_EACH (row, starts)
        if ((rest = after(path, row->name)))
            path = str_fmt("%s%s", row->place, rest);
    if (path[0] == '~')
        path = str_fmt("/home/%s", path + 1);
    if (path[0] != '/')
        return path;
    /* One component at a time, since ".." after a link such as /var/run leaves its target. */
    const char *whole = "/";
    strings parts = str_split(path, '/');
    if (parts.count > 64)
        parts = str_split(path_clean(path), '/');
    for (size_t at = 0; at < parts.count; at++) {
        if (at == 128)
            break; /* deeper than any row */
        whole = respelled(path_clean(path_join(whole, parts.at[at])));
    }
    if ((rest = after(whole, "/home/*")) || (rest = after(whole, "/root")))
        return str_fmt("~%s", rest);
    return (rest = after(whole, "/run/user/*")) ? str_fmt("$RUN%s", rest) : whole;
}

static bool within(const char *path, const char *folder) {
    if (after(path, folder) || str_eq(folder, "/"))
        return true;
    if (path[0] == '~')
        return str_eq(folder, "/home");
    return after(path, "$RUN") && (str_eq(folder, "/run") || str_eq(folder, "/run/user"));
}

/* The first row that lies in `path` or holds it. */
static const struct credential *touched(const struct credential *rows, const char *path) {
    for (; rows->path; rows++)
        if (within(rows->path, path) || within(path, rows->path))
            return rows;
    return NULL;
}

static const char *mount_text(const struct fact *fact) {
    bool moved = fact->value && !str_eq(fact->value, fact->name);
    return str_fmt("%s is mounted%s%s%s", fact->name,
                   fact->traits & FACT_READ_ONLY ? " read-only" : "", moved ? " at " : "",
                   moved ? fact->value : "");
}

static const char *socket_text(const struct fact *fact) {
    bool moved = fact->value && !str_eq(fact->value, fact->name);
    return moved ? str_fmt("%s, seen at %s", fact->name, fact->value) : fact->name;
}

static struct ruling mounted_socket(const struct fact *fact, const char *what, bool holds) {
    return RULING(FAIL, "%s: %s %s%s", mount_text(fact), holds ? "it holds" : "it is", what,
                  fact->traits & FACT_READ_ONLY ? ", and read-only does not stop a connection"
                                                : "");
}

static const char *runtime_at(const char *path) {
    path = host_path_canonical(path);
    for (const struct credential *row = runtime_sockets; row->path; row++)
        if (str_eq(row->path, path))
            return row->what;
    return runtime_of_socket_name(path_name(path_join("/", path)));
}

static const char *agent_at(const char *path) {
    const char *canonical = host_path_canonical(path);
    for (const struct credential *row = agent_sockets; row->path; row++)
        if (within(canonical, row->path))
            return row->what;
    return agent_of_socket(canonical);
}

static const char *by_either_name(const struct fact *fact, const char *(*kind)(const char *)) {
    const char *what = kind(fact->name);
    return what || !fact->value ? what : kind(fact->value);
}

static struct ruling runtime_address(const struct fact *fact) {
    for (const char *const *name = runtime_address_variables; *name; name++) {
        if (!str_eq(fact->name, *name))
            continue;
        if (!fact->value)
            return RULING(UNKNOWN, "%s is passed in, and may name a daemon on the network", *name);
        /* A Unix socket counts only if it is there, which is another fact. */
        if (*fact->value && !str_after(fact->value, "unix:") && fact->value[0] != '/')
            return RULING(FAIL, "%s names a container daemon on the network", *name);
    }
    return NO_RULING;
}

struct ruling rule_runtime_socket(const struct fact *fact) {
    if (fact->kind == FACT_VARIABLE)
        return runtime_address(fact);
    if (fact->kind != FACT_SOCKET && fact->kind != FACT_MOUNT)
        return NO_RULING;
    const char *runtime = by_either_name(fact, runtime_at);
    if (fact->kind == FACT_SOCKET) {
        if (runtime)
            return RULING(FAIL, "%s's socket is within reach: %s", runtime, socket_text(fact));
        if (by_either_name(fact, agent_at) || socket_is_harmless(fact->name))
            return NO_RULING;
        return RULING(UNKNOWN, "a socket is within reach, and nothing shows what serves it: %s",
                      socket_text(fact));
    }
    if (runtime)
        return mounted_socket(fact, str_fmt("%s's socket", runtime), false);
    const struct credential *row = touched(runtime_sockets, host_path_canonical(fact->name));
    return row ? mounted_socket(fact, str_fmt("%s's socket", row->what), true) : NO_RULING;
}

struct ruling rule_agent_socket(const struct fact *fact) {
    if (fact->kind == FACT_SOCKET) {
        const char *agent = by_either_name(fact, agent_at);
        return agent ? RULING(FAIL, "%s is within reach: %s", agent, socket_text(fact)) : NO_RULING;
    }
    if (fact->kind != FACT_MOUNT)
        return NO_RULING;
    const char *agent = fact->traits & FACT_PROJECT ? NULL : agent_at(fact->name);
    if (agent)
        return mounted_socket(fact, str_fmt("the socket of %s", agent), false);
    const struct credential *row = touched(agent_sockets, host_path_canonical(fact->name));
    return row ? mounted_socket(fact, str_fmt("the socket of %s", row->what), true) : NO_RULING;
}

static bool is_hit(const struct host_path *row, const char *path, bool read_only) {
    if (row->risk == HOST_PATH_HARMLESS)
        return read_only && within(path, row->path);
    if (row->risk == HOST_PATH_WRITTEN && read_only)
        return false;
    return within(row->path, path) || (row->risk != HOST_PATH_WHOLE && within(path, row->path));
}

struct ruling rule_host_mount(const struct fact *fact) {
    if (fact->kind != FACT_MOUNT)
        return NO_RULING;
    const char *path = host_path_canonical(fact->name);
    if (str_eq(path, "/"))
        return RULING(FAIL, "%s: the host's whole filesystem", mount_text(fact));
    const char *device = device_danger(path);
    if (device)
        return RULING(FAIL, "%s: %s", mount_text(fact), device);
    for (const struct host_path *row = host_paths; row->path; row++) {
        /* A project may live below /usr/src; it is still too much if it holds a row. */
        if ((fact->traits & FACT_PROJECT) && !within(row->path, path))
            continue;
        if (is_hit(row, path, fact->traits & FACT_READ_ONLY))
            return row->risk == HOST_PATH_HARMLESS
                       ? NO_RULING
                       : RULING(FAIL, "%s: %s", mount_text(fact), row->what);
    }
    return fact->traits & FACT_PROJECT ? NO_RULING
                                       : RULING(WARN, "the host's %s", mount_text(fact));
}

struct ruling rule_credential_file(const struct fact *fact) {
    if (fact->kind == FACT_CREDENTIAL)
        return RULING(FAIL, "%s can be read (%s)", fact->name,
                      fact->value ? fact->value : "a credential");
    if (fact->kind != FACT_MOUNT)
        return NO_RULING;
    const char *path = host_path_canonical(fact->name);
    const struct credential *row = touched(credentials, path);
    if (!row)
        return NO_RULING;
    if (str_eq(path, "~/.ssh/known_hosts") || str_ends(path, ".pub"))
        return NO_RULING;
    return RULING(FAIL, "%s: it holds %s", mount_text(fact), row->what);
}

bool is_in_dot_git(const char *path) {
    return strcasestr(str_fmt("/%s/", path), "/.git/");
}

const char *mounted_trigger(const char *path, bool is_folder) {
    path = host_path_canonical(path);
    if (is_in_dot_git(path))
        return "git takes its hooks and commands from there";
    const char *relative = path + (path[0] == '/');
    if (!*relative || str_after(path, "~/.")) /* host-mount judges what lies straight in a home */
        return NULL;
    const struct trigger *trigger = trigger_find(relative).trigger;
    if (!trigger_is_automatic(trigger))
        trigger = is_folder ? trigger_below(relative).trigger : NULL;
    return trigger ? trigger->runs : NULL;
}

struct ruling rule_writable_trigger(const struct fact *fact) {
    if (fact->kind == FACT_TRIGGER)
        return RULING(FAIL, "%s can be written%s%s", fact->name, fact->value ? ": " : "",
                      fact->value ? fact->value : "");
    return NO_RULING;
}
