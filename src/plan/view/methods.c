/* How each host tree is mounted, and what is mounted below it on the host. */
#include <ctype.h>

#include "base/diag.h"
#include "base/fs.h"
#include "plan/steps.h"

enum {
    MOUNTINFO_MAX = 64 << 20,
    MOUNT_POINT_COLUMN = 4
};

/* These show the host's processes, devices or namespaces, wherever they are mounted. */
static const char *const kernel_filesystems[] = {
    "proc",    "sysfs",   "devtmpfs",   "devpts", "cgroup",      "cgroup2",  "mqueue",  "bpf",
    "debugfs", "tracefs", "securityfs", "nsfs",   "binfmt_misc", "configfs", "fusectl",
};

struct host_mount {
    const char *path;
    const char *type;
};
typedef VEC(struct host_mount) host_mounts;

/* The kernel writes space, tab, newline and backslash as three octal digits. */
static const char *unescape(const char *field) {
    AUTO_BUF struct buf path = {0};
    for (; *field && *field != ' '; field++) {
        char byte = *field;
        if (byte == '\\' && isdigit(field[1]) && isdigit(field[2]) && isdigit(field[3])) {
            byte = (char)((field[1] - '0') << 6 | (field[2] - '0') << 3 | (field[3] - '0'));
            field += 3;
        }
        buf_add_byte(&path, byte);
    }
    return buf_keep(&path);
}

static int read_host_mounts(host_mounts *mounts) {
    AUTO_BUF struct buf table = {0};
    int error = read_file("/proc/self/mountinfo", MOUNTINFO_MAX, &table);
    if (error < 0)
        return fail_errno(error, "cannot read /proc/self/mountinfo: %m\nberm needs /proc mounted");
    char *rest = table.data;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *point = line;
        for (int column = 0; point && column < MOUNT_POINT_COLUMN; column++)
            point = strchr(point + 1, ' ');
        const char *type = point ? strstr(point, " - ") : NULL;
        if (type)
            VEC_PUSH(mounts, {unescape(point + 1), unescape(type + 3)});
    }
    return 0;
}

static void hide_kernel_filesystems(struct plan *plan, const host_mounts *mounts) {
    VEC_EACH (mount, mounts) {
        if (path_within(mount->path, "/sys") || !view_shows_host(&plan->view, mount->path))
            continue;
        ARRAY_EACH (type, kernel_filesystems)
            if (str_eq(mount->type, *type))
                view_hide(&plan->view, FROM_PROTECTION, mount->path,
                          str_fmt("the host's %s", *type));
    }
}

static const char *mount_below(const host_mounts *mounts, const char *folder) {
    VEC_EACH (mount, mounts)
        if (path_within(mount->path, folder) && !str_eq(mount->path, folder))
            return mount->path;
    return NULL;
}

/* An overlay costs about as much as ten bind mounts, so what berm shows unasked gets one only where
 * Landlock cannot keep the host's sockets shut. */
static bool wants_overlay(const struct plan *plan, const struct view_entry *entry) {
    if (entry->kind != ENTRY_READ || !S_ISDIR(entry->source.st_mode) ||
        path_within(entry->path, "/sys"))
        return false;
    return entry->origin == FROM_GRANT ||
           ((entry->origin != FROM_SYSTEM || str_eq(entry->path, "/opt")) &&
            plan->landlock < LANDLOCK_SOCKETS);
}

static bool wants_idmap(const struct plan *plan, const struct view_entry *entry) {
    if (!plan->identity.switched || entry->source.st_uid != 0 || entry->origin == FROM_SYSTEM)
        return false;
    return entry->kind == ENTRY_WRITE || !is_system_path(entry->path) ||
           !(entry->source.st_mode & S_IROTH);
}

int plan_mount_methods(struct plan *plan) {
    host_mounts mounts = {0};
    if (read_host_mounts(&mounts) < 0)
        return -1;
    hide_kernel_filesystems(plan, &mounts);
    VEC_EACH (mount, &mounts)
        VEC_PUSH(&plan->host_mounts, mount->path);
    VEC_EACH (entry, &plan->view.entries) {
        if (!entry_is_host(entry))
            continue;
        const char *below = mount_below(&mounts, entry->path);
        if (entry->layer && below)
            return fail("cannot hold back changes to %s: %s is a mount of its own, which an "
                        "overlay cannot show\n"
                        "unmount it, choose another --workspace, or write straight through: --live",
                        shown(entry->path), shown(below));
        entry->overlay = wants_overlay(plan, entry) && !below;
        if (!entry->overlay && wants_overlay(plan, entry) && entry->origin == FROM_GRANT &&
            plan->landlock < LANDLOCK_SOCKETS)
            VEC_PUSH(&plan->notices,
                     str_fmt("%s has a mount below it, so it cannot be shown through an overlay\n"
                             "a Unix socket that appears in it during the run can be reached",
                             shown(entry->path)));
        entry->idmapped = wants_idmap(plan, entry);
    }
    return 0;
}
