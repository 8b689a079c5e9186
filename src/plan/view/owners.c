#include "plan/view/owners.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"

enum {
    ENTRIES_MAX = 2000, /* about 3 ms */
    ID_MAP_MAX = 64 << 10,
    ID_RANGES_MAX = 100,
};

#define OVERFLOW_TEXT "tools report that as \"Value too large for defined data type\""

static bool is_users(const struct plan *plan, const struct view_entry *tree,
                     const struct stat *info) {
    return info->st_uid == (tree->idmapped ? 0 : plan->identity.uid);
}

/* True if the command could change it on the host, but not through the overlay. */
static bool is_stuck(const struct plan *plan, const struct view_entry *tree, int dir,
                     const char *name, const struct stat *info) {
    const struct identity *user = &plan->identity;
    if (is_users(plan, tree, info))
        return !user->switched && info->st_gid != user->gid;
    if (S_ISLNK(info->st_mode))
        return false;
    return user->switched ? info->st_mode & S_IWOTH : faccessat(dir, name, W_OK, AT_EACCESS) == 0;
}

const char *owners_fix(const struct plan *plan, const char *tree) {
    const struct view_entry *entry = view_at(&plan->view, tree);
    bool roots = entry && entry->idmapped;
    return str_fmt("make it all yours: chown -R %u:%u %s\nor write straight through: --live",
                   roots ? 0 : plan->identity.uid, roots ? 0 : plan->identity.gid,
                   shown(str_shell_word(tree)));
}

static const char *describe(const struct plan *plan, const struct view_entry *tree,
                            const char *path, const struct stat *info) {
    bool group = is_users(plan, tree, info);
    return str_fmt("%s %s %u, so an overlay cannot change %s\n" OVERFLOW_TEXT "\n%s%s", shown(path),
                   group ? "has the group" : "belongs to user", group ? info->st_gid : info->st_uid,
                   S_ISDIR(info->st_mode) ? "what is in it" : "it",
                   group && group_member(info->st_gid)
                       ? "start berm with that as your main group (see sg and newgrp), or\n"
                       : "",
                   owners_fix(plan, tree->path));
}

/* Breadth first. Sets `*own` if it passes a file of the user's. */
static const char *search(const struct plan *plan, const struct view_entry *tree, bool *own) {
    strings folders = {0};
    VEC_PUSH(&folders, tree->path);
    for (size_t next = 0, seen = 0; next < folders.count && seen < ENTRIES_MAX; next++) {
        const char *folder = folders.at[next];
        AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, folder);
        for (struct dirent *entry; dir && seen++ < ENTRIES_MAX && (entry = dir_next(dir));) {
            struct stat info;
            if (fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0)
                continue;
            if (is_stuck(plan, tree, dirfd(dir), entry->d_name, &info))
                return describe(plan, tree, path_join(folder, entry->d_name), &info);
            *own = *own || is_users(plan, tree, &info);
            if (S_ISDIR(info.st_mode))
                VEC_PUSH(&folders, path_join(folder, entry->d_name));
        }
    }
    return NULL;
}

/* The top itself is never copied, but what lies in it is usually like it. */
static bool is_foreign(const struct plan *plan, const struct view_entry *tree) {
    return !is_users(plan, tree, &tree->source) ||
           is_stuck(plan, tree, AT_FDCWD, tree->path, &tree->source);
}

void plan_owners(struct plan *plan) {
    VEC_EACH (tree, &plan->view.entries) {
        if (!tree->gated || tree->sealed || !is_foreign(plan, tree))
            continue;
        bool own = is_users(plan, tree, &tree->source);
        const char *text = search(plan, tree, &own);
        if (text)
            VEC_PUSH(&plan->notices, text);
        /* An overlay's top is always the user's, and would take files that could never land. */
        tree->sealed = !text && !own && access(tree->path, W_OK) < 0;
        if (tree->sealed)
            VEC_PUSH(&plan->remarks, str_fmt("%s is read-only, because it belongs to user %u",
                                             shown(tree->path), tree->source.st_uid));
    }
}

void owners_explain_failure(const struct plan *plan) {
    VEC_EACH (tree, &plan->view.entries) {
        bool own = false;
        if (!tree->gated || tree->sealed || is_foreign(plan, tree))
            continue;
        const char *text = search(plan, tree, &own);
        if (text) {
            notice("%s", text);
            return;
        }
    }
}

/* Maps the ids from `first` to before `end` to themselves, other than `except`. */
static void add_range(struct buf *map, unsigned long first, unsigned long end,
                      unsigned long except) {
    if (first <= except && except < end) {
        add_range(map, first, except, except);
        add_range(map, except + 1, end, except);
    } else if (first < end) {
        buf_printf(map, "%lu %lu %lu\n", first, first, end - first);
    }
}

const char *owners_group_map(const struct identity *identity, bool for_root) {
    AUTO_BUF struct buf map = {0};
    AUTO_BUF struct buf own = {0};
    buf_printf(&map, "%u %u 1\n", for_root ? 0 : identity->gid, identity->gid);
    if (!identity->switched || read_file("/proc/self/gid_map", ID_MAP_MAX, &own) < 0 || !own.data)
        return buf_keep(&map);
    char *at = own.data;
    for (int range = 0; range < ID_RANGES_MAX; range++) {
        unsigned long first = strtoul(at, &at, 10);
        (void)strtoul(at, &at, 10);
        unsigned long count = strtoul(at, &at, 10);
        if (count == 0)
            break;
        add_range(&map, for_root && first == 0 ? 1 : first, first + count, identity->gid);
    }
    return buf_keep(&map);
}
