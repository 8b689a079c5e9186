#include "supervisor/log/writes.h"

#include "audit/events.h"
#include "audit/tally.h"
#include "base/diag.h"
#include "base/fs.h"
#include "sandbox/sandbox.h"

enum {
    VISITS_MAX = 300000,
    DEPTH_MAX = 64
};

struct walk {
    const struct plan *plan;
    const struct view_entry *entry;
    const char *place;
    const struct timespec *since; /* NULL: whatever is there was written */
    size_t *visits;
    struct buf path; /* as the command saw it */
};

static bool is_written(const struct walk *walk, const struct stat *info) {
    const struct timespec *since = walk->since;
    return !since || info->st_ctim.tv_sec > since->tv_sec ||
           (info->st_ctim.tv_sec == since->tv_sec && info->st_ctim.tv_nsec >= since->tv_nsec);
}

static void log_write(const struct walk *walk, const struct stat *info) {
    bool folder = S_ISDIR(info->st_mode);
    audit_write(&(struct audit_write){walk->path.data, walk->place,
                                      folder ? 0 : (uint64_t)info->st_size, folder});
}

/* What is mounted there is another entry's. */
static bool is_covered(const struct walk *walk) {
    VEC_EACH (entry, &walk->plan->view.entries)
        if (entry != walk->entry && str_eq(entry->path, walk->path.data))
            return entry->kind != ENTRY_FOLDER;
    return false;
}

/* True if the entry itself has changed. */
static bool visit(struct walk *walk, int dir, const char *name, unsigned depth) {
    struct stat info;
    if (is_covered(walk) || fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (++*walk->visits >= VISITS_MAX) {
        if (*walk->visits == VISITS_MAX)
            audit_gap("write", "there were too many files to look at them all");
        return true;
    }
    const char *relative =
        str_eq(walk->place, "workspace") ? path_below(walk->path.data, walk->plan->workspace) : "";
    if (*relative && is_output(relative))
        return is_written(walk, &info);
    AUTO_CLOSEDIR DIR *folder =
        S_ISDIR(info.st_mode) && depth < DEPTH_MAX ? open_dir_no_links(dir, name) : NULL;
    bool explained = false;
    size_t size = walk->path.size;
    for (struct dirent *entry;
         folder && *walk->visits < VISITS_MAX && (entry = dir_next(folder));) {
        buf_printf(&walk->path, "/%s", entry->d_name);
        explained = visit(walk, dirfd(folder), entry->d_name, depth + 1) || explained;
        buf_resize(&walk->path, size);
    }
    /* A folder that changed while nothing in it did has lost an entry, or is new and empty. */
    if (is_written(walk, &info) && !explained && (walk->since || !folder))
        log_write(walk, &info);
    return is_written(walk, &info);
}

static void walk_from(struct walk walk, const char *path, const char *on_host) {
    buf_add_str(&walk.path, path);
    (void)visit(&walk, AT_FDCWD, on_host, 0);
    buf_free(&walk.path);
}

void writes_find(const struct plan *plan, struct timespec start, bool workspace_too) {
    size_t visits = 0;
    struct walk walk = {plan, NULL, "workspace", &start, &visits, {0}};
    strings additions = tally_additions();
    VEC_EACH (path, &additions)
        walk_from(walk, *path, *path);
    VEC_EACH (entry, &plan->view.entries) {
        bool workspace = str_eq(entry->path, plan->workspace);
        if (entry->kind != ENTRY_WRITE ||
            (workspace ? !workspace_too
                       : entry->origin != FROM_GRANT || path_within(entry->path, plan->workspace)))
            continue;
        visits = 0;
        walk.entry = entry;
        walk.place = workspace ? "workspace" : "grant";
        walk_from(walk, entry->path, entry->from ? entry->from : entry->path);
    }
}

/* What a command puts beside the workspace is likely meant to stay. Home itself is for a tool's
 * own files, so there only a clone or a worktree counts. */
static bool was_meant_to_stay(const struct walk *walk, int dir) {
    const struct plan *plan = walk->plan;
    const char *name = path_below(walk->path.data, path_parent(plan->workspace));
    if (!name || *name == '.' || strchr(name, '/') || !str_eq(walk->place, "home"))
        return false;
    VEC_EACH (entry, &plan->view.entries)
        if (path_within(entry->path, walk->path.data))
            return false;
    VEC_EACH (cache, &plan->caches.list)
        if (path_within(cache->path, walk->path.data))
            return false;
    if (!str_eq(path_parent(plan->workspace), plan->home))
        return true;
    AUTO_CLOSE int git = open_no_links(dir, path_join(name, ".git"), O_PATH, 0);
    return git >= 0;
}

void writes_left(const struct plan *plan, int dir, const char *name, const char *path) {
    static size_t visits;
    static bool told;
    VEC_EACH (entry, &plan->view.entries) {
        const char *rest = entry->kind == ENTRY_PRIVATE
                               ? path_below(path, sandbox_private_name(plan, entry))
                               : NULL;
        if (!rest)
            continue;
        struct walk walk = {plan, entry,   str_ends(entry->path, "/tmp") ? "tmp" : "home",
                            NULL, &visits, {0}};
        buf_printf(&walk.path, "%s%s%s", entry->path, *rest ? "/" : "", rest);
        if (!told && (told = was_meant_to_stay(&walk, dir)))
            notice("%s was made outside the workspace, and has gone with the run\n"
                   "to keep such files, make a folder for them and give it to --write",
                   shown(walk.path.data));
        (void)visit(&walk, dir, name, 0);
        buf_free(&walk.path);
    }
}
