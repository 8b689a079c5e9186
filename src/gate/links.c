/* A link lets the host's tools read or write wherever it points, on the sandbox's behalf. */
#include <stdlib.h>
#include <unistd.h>

#include "catalog/credentials.h"
#include "catalog/toolchains.h"
#include "gate/parts.h"

strings path_entries(void) {
    const char *variable = getenv("PATH") ?: "";
    strings entries = str_split(variable, ':');
    if (variable[0] == ':' || str_ends(variable, ":") || strstr(variable, "::"))
        VEC_PUSH(&entries, ".");
    return entries;
}

static const char *real_outside(const struct gate *gate, const char *path) {
    const char *real = NULL;
    path_links links = {0};
    if (!path || path[0] != '/' || path_resolve(path, &real, &links) < 0)
        return NULL;
    VEC_EACH (link, &links)
        if (set_root_of(gate->job.set, link->path))
            return NULL;
    return path_within(gate->job.places->home, real) ? NULL : real;
}

static void find_toolchains(struct gate *gate) {
    for (const struct toolchain *row = toolchains; row->name; row++) {
        const char *root = row->variable ? getenv(row->variable) : NULL;
        if (!root || root[0] != '/')
            root = row->root ? places_expand(gate->job.places, row->root) : NULL;
        const char *real = root ? real_outside(gate, path_join(root, row->part ?: "")) : NULL;
        if (real)
            VEC_PUSH(&gate->toolchains, real);
    }
    VEC_PUSH(&gate->path_folders, "/usr/bin");
    strings entries = path_entries();
    VEC_EACH (entry, &entries) {
        const char *real = real_outside(gate, *entry);
        if (real)
            VEC_PUSH(&gate->path_folders, real);
    }
}

static bool is_on_path(const struct gate *gate, const char *path) {
    VEC_EACH (folder, &gate->path_folders) {
        const char *name = path_below(path, *folder);
        if (name && *name && !strchr(name, '/'))
            return true;
    }
    return false;
}

struct passage {
    struct gate *gate;
    bool by_path; /* through a program on PATH that is a link */
};

static void note_passage(void *context, const char *path) {
    struct passage *passage = context;
    if (set_root_of(passage->gate->job.set, path))
        return;
    if (passage->gate->path_folders.count == 0)
        find_toolchains(passage->gate);
    passage->by_path = passage->by_path || is_on_path(passage->gate, path);
}

/* Installed software only: settings and data, as in /etc, may be secret or worth overwriting. */
static bool is_software(struct gate *gate, const struct route *route, bool by_path) {
    const char *path = route->end.data;
    mode_t mode = route->info.st_mode;
    bool is_program = S_ISREG(mode) && (mode & S_IXUSR);
    if (str_eq(path, "/dev/null") || (is_program && (by_path || is_on_path(gate, path))))
        return true;
    if (credential_of_name(path_name(path)) || strstr(path, "/etc/") || str_ends(path, "/etc"))
        return false;
    VEC_EACH (folder, &gate->toolchains)
        if (path_within(path, *folder))
            return is_program || S_ISDIR(mode) || strstr(path_name(path), ".so");
    if (path_within(path, "/opt"))
        return (mode & S_IROTH) && (is_program || route->info.st_uid != geteuid());
    for (const char *const *folder = system_folders; *folder; folder++)
        if (path_within(path, *folder))
            return !mode || (mode & S_IROTH);
    return false;
}

/* In "a/../b", a later run could turn `a` into a link, and so move `b` anywhere. */
static bool turns_back(const char *target) {
    bool named = false;
    for (size_t size; *target; target += size + (target[size] == '/')) {
        size = strcspn(target, "/");
        bool is_back = size == 2 && str_after(target, "..");
        if (is_back && named)
            return true;
        named = named || (!is_back && size > 0 && !(size == 1 && *target == '.'));
    }
    return false;
}

static bool is_in_git_folder(const struct set_root *root, const char *relative) {
    for (size_t size; *relative; relative += size + (relative[size] == '/'))
        if (name_folds_to(relative, size = strcspn(relative, "/"), ".git"))
            return true;
    return root->is_git_dir;
}

static const char *danger_within(const struct set_root *root, const struct route *route,
                                 const char *folder) {
    const char *relative = path_below(route->end.data, root->path);
    struct trigger_match match = trigger_find(relative);
    if (!trigger_is_automatic(match.trigger))
        match = trigger_below(relative);
    if (match.trigger && !match.in_package && (match.trigger->family != FAMILY_CI || !match.start))
        return "a link to a trigger: writing to it would change that";
    if (is_in_git_folder(root, relative) && !strstr(relative, ".git/annex/objects/"))
        return "a link into a git folder";
    /* Triggers in packages land because nobody opens those folders. */
    if (is_in_package(relative) && !S_ISREG(route->info.st_mode)) {
        AUTO_BUF struct buf entry = {0};
        buf_printf(&entry, "%s/x", path_below(folder, root->path) ?: "");
        if (!is_in_package(entry.data) && (route->info.st_mode || !str_ends(folder, "bin")))
            return "a link that turns an installed package into a folder of the project";
    }
    return NULL;
}

struct misleading {
    struct gate *gate;
    strings staying; /* the host's links that are held in place */
    strings misled;
    bool meets_one;
};

static void note_staying(void *context, const char *path) {
    struct misleading *pass = context;
    VEC_EACH (link, &pass->staying)
        pass->meets_one = pass->meets_one || path_within(path, *link);
}

static int find_misled(void *context, struct change *change) {
    struct misleading *pass = context;
    if (!S_ISLNK(change->new.info.st_mode) || change_keeps_content(change) ||
        verdict_on(pass->gate->job.verdict, change))
        return WALK_ON;
    AUTO_ROUTE struct route route = {.pass = note_staying, .context = pass};
    pass->meets_one = false;
    if (route_find(pass->gate, AFTER, "/", change->path, &route))
        note_staying(pass, route.end.data);
    if (pass->meets_one && gate_afford(pass->gate, 2 * strlen(change->path)))
        VEC_PUSH(&pass->misled, str_dup(change->path));
    return WALK_ON;
}

void hold_misled_links(struct gate *gate) {
    enum {
        STAYING_MAX = 1000 /* each new link is compared with all of them */
    };
    struct verdict *verdict = gate->job.verdict;
    struct misleading pass = {.gate = gate};
    VEC_EACH (hold, &verdict->holds)
        if (!hold->is_git_state && S_ISLNK(gate_mode(gate, BEFORE, hold->path)))
            VEC_PUSH(&pass.staying, hold->path);
    if (pass.staying.count > STAYING_MAX ||
        (pass.staying.count > 0 &&
         set_walk(gate->job.set, &(struct walker){.visit = find_misled, .context = &pass}) < 0))
        verdict->everything = "their links could not be checked";
    VEC_EACH (path, &pass.misled)
        verdict_hold(verdict, *path, HOLD_TRIGGER, "a link that leads through one that is held");
}

const char *link_danger(struct gate *gate, const char *folder, const char *target) {
    struct passage passage = {gate, false};
    AUTO_ROUTE struct route route = {.pass = note_passage, .context = &passage};
    if (!route_find(gate, AFTER, folder, target, &route))
        return route.end.size && set_root_of(gate->job.set, route.end.data) && !strchr(target, '/')
                   ? NULL /* a loop leads nowhere */
                   : "a link that berm cannot follow to its end";
    const struct set_root *root = set_root_of(gate->job.set, route.end.data);
    if (root)
        return turns_back(target) ? "a link whose \"..\" could be led out of the workspace"
                                  : danger_within(root, &route, folder);
    if (gate->path_folders.count == 0)
        find_toolchains(gate);
    return is_software(gate, &route, passage.by_path) && !(turns_back(target) && target[0] != '/')
               ? NULL
               : "a link that leaves the workspace";
}
