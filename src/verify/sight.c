#include "verify/sight.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/account.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"

enum {
    TEXT_MAX = 8 << 20,
    HOMES_MAX = 32,
};

const char *text_of(const char *path) {
    AUTO_BUF struct buf text = {0};
    AUTO_CLOSE int file = shortage_watch(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    return file >= 0 && read_all(file, TEXT_MAX, &text) == 0 ? buf_keep(&text) : "";
}

bool may(const char *path, int mode) {
    if (syscall(SYS_faccessat2, AT_FDCWD, path, mode, AT_EACCESS) == 0)
        return true;
    /* Older filters refuse the newer call. */
    return (errno == ENOSYS || errno == EPERM) && access(path, mode) == 0;
}

strings processes_in_sight(void) {
    strings found = {0};
    AUTO_CLOSEDIR DIR *dir = open_dir("/proc");
    for (struct dirent *entry = NULL; dir && (entry = readdir(dir));)
        if (isdigit((unsigned char)entry->d_name[0]))
            VEC_PUSH(&found, str_dup(entry->d_name));
    return found;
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

static void walk_folder(struct tree_walk *walk, const char *folder, strings *below) {
    AUTO_CLOSEDIR DIR *dir = open_dir(folder);
    for (struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof(path), "%s/%s", folder[1] ? folder : "", entry->d_name) >=
            (int)sizeof(path))
            walk->cut = true;
        else if (walk->visit(walk, path, entry->d_type) && entry->d_type == DT_DIR &&
                 below->count <= walk->folders_left)
            VEC_PUSH(below, str_dup(path));
    }
}

void tree_walk(struct tree_walk *walk, const char *root) {
    strings level = {0};
    VEC_PUSH(&level, root);
    for (unsigned depth = 0; level.count > 0; depth++) {
        strings below = {0};
        VEC_EACH (folder, &level) {
            if (depth == walk->depth || walk->folders_left == 0) {
                walk->cut = true;
                return;
            }
            walk->folders_left--;
            walk_folder(walk, *folder, &below);
        }
        level = below;
    }
}
