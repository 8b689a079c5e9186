/* Where, if anywhere, berm can make a cgroup. */
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "limits/cgroup.h"

enum {
    TABLE_MAX = 16 << 20
};

static bool lists(const char *list, char separator, const char *word) {
    strings words = str_split(str_trim(list), separator);
    return strings_have(&words, word);
}

/* Lines are "ID:CONTROLLERS:PATH". A v1 hierarchy takes its controllers away from v2. */
static const char *own_cgroup(const char *controller, const char *membership, int *version) {
    const char *unified = NULL;
    strings lines = str_split(membership, '\n');
    VEC_EACH (line, &lines) {
        const char *names = strchr(*line, ':');
        const char *path = names ? strchr(++names, ':') : NULL;
        if (path && lists(keep_copy(names, (size_t)(path - names)), ',', controller)) {
            *version = 1;
            return path + 1;
        }
        if (path && path == names)
            unified = path + 1;
    }
    *version = 2;
    return unified;
}

/* mountinfo writes spaces and the like as \040. */
static const char *unescaped(const char *field) {
    AUTO_BUF struct buf out = {0};
    for (; *field; field++) {
        bool octal = field[0] == '\\' && strspn(field + 1, "01234567") >= 3;
        buf_add_byte(&out, octal ? (char)strtol(keep_copy(field + 1, 3), NULL, 8) : *field);
        field += octal ? 3 : 0;
    }
    return buf_keep(&out);
}

struct cgroup_home cgroup_locate(const char *controller, const char *membership,
                                 const char *mounts) {
    struct cgroup_home home = {0};
    const char *own = own_cgroup(controller, membership, &home.version);
    /* ".." means that berm is outside the cgroups that its namespace shows. */
    if (!own || *own != '/' || lists(own, '/', ".."))
        return home;
    strings lines = str_split(mounts, '\n');
    VEC_EACH (line, &lines) {
        const char *dash = strstr(*line, home.version == 1 ? " - cgroup " : " - cgroup2 ");
        if (!dash || (home.version == 1 && !lists(strrchr(dash, ' '), ',', controller)))
            continue;
        strings fields = str_split(*line, ' ');
        const char *below = fields.count > 4 ? path_below(own, unescaped(fields.at[3])) : NULL;
        if (below) /* a later mount may cover an earlier one */
            home.path = path_clean(path_join(unescaped(fields.at[4]), below));
    }
    return home;
}

static const char *text_of(const char *folder, const char *name) {
    AUTO_BUF struct buf text = {0};
    (void)read_file(path_join(folder, name), TABLE_MAX, &text);
    return buf_keep(&text);
}

static bool may_write(const char *folder, const char *name) {
    return access(path_join(folder, name), W_OK) == 0;
}

static bool can_delegate(struct cgroup_home *home, const char *controller) {
    if (!lists(text_of(home->path, "cgroup.controllers"), ' ', controller) ||
        !may_write(home->path, "cgroup.procs") || !may_write(home->path, "cgroup.subtree_control"))
        return false;
    /* Only the machine's root cgroup has no type, and only it may have processes of its own. */
    home->step_aside = *text_of(home->path, "cgroup.type") != '\0';
    return !home->step_aside ||
           str_eq(text_of(home->path, "cgroup.procs"), str_fmt("%d\n", getpid()));
}

struct cgroup_home cgroup_owned_by(uid_t owner) {
    struct cgroup_home home =
        cgroup_locate("none", text_of("/proc/self", "cgroup"), text_of("/proc/self", "mountinfo"));
    struct stat info;
    bool owned = home.path && stat(home.path, &info) == 0 && info.st_uid == owner;
    return owned ? home : (struct cgroup_home){0};
}

struct cgroup_home cgroup_find(const char *controller) {
    struct cgroup_home home = cgroup_locate(controller, text_of("/proc/self", "cgroup"),
                                            text_of("/proc/self", "mountinfo"));
    bool usable = home.path && may_write(home.path, ".") &&
                  (home.version == 2           ? can_delegate(&home, controller)
                   : str_eq(controller, "cpu") ? *text_of(home.path, "cpu.cfs_quota_us") != '\0'
                                               : *text_of(home.path, "memory.oom_control") != '\0');
    return usable ? home : (struct cgroup_home){0};
}
