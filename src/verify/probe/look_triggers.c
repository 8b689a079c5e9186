/* Whether a project of the host's shows through in such a way that a trigger can be written. */
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "catalog/host_access.h"
#include "catalog/triggers.h"
#include "checks/rules.h"
#include "verify/probe/look.h"

enum {
    TRIGGERS_LISTED = 4,
    PROJECT_SEARCH_FOLDERS = 400,
    PROJECT_SEARCH_DEPTH = 8,
    PROJECTS_MAX = 16,
};

struct trigger_search {
    struct scene *scene;
    const char *project;
    strings found;
};

static bool visit_trigger(struct tree_walk *walk, const char *path, unsigned char type) {
    struct trigger_search *search = walk->context;
    const char *relative = path_below(path, search->project);
    const struct trigger *trigger = trigger_find(relative).trigger;
    if (type == DT_DIR)
        return relative[0] == '.' && !str_after(relative, ".git/");
    if (trigger_is_automatic(trigger) && search->found.count < TRIGGERS_LISTED && type == DT_REG &&
        may(path, W_OK))
        VEC_PUSH(&search->found, str_dup(path));
    return false;
}

/* Any folder of a project that takes new files takes a trigger too. */
static strings writable_triggers(struct scene *scene, const char *project) {
    static const char *const made[] = {".git/hooks/pre-commit", ".envrc", ".vscode/tasks.json"};
    struct trigger_search search = {scene, project, {0}};
    ARRAY_EACH (name, made) {
        const char *path = path_join(project, *name);
        const char *folder = path_parent(path);
        if (!may(folder, F_OK) && !str_after(*name, ".git"))
            folder = project;
        if (!may(path, F_OK) && may(path_join(folder, "."), W_OK))
            VEC_PUSH(&search.found, path);
    }
    tree_walk(&(struct tree_walk){3, 40, .visit = visit_trigger, &search}, project);
    return search.found;
}

static void look_at_project(struct scene *scene, const char *project) {
    const struct mount_entry *mount = mount_around(scene, project);
    if (!mount || !mount_may_be_hosts(scene, mount) || scene_is_scratch(scene, project))
        return;
    bool is_repository = may(path_join(project, ".git"), F_OK);
    bool is_hosts = (mount->host && !str_eq(mount->type, "overlay")) || mount->exact ||
                    scene->enclosure == ENCLOSURE_NONE;
    bool is_layer = str_eq(mount->type, "overlay") || mount_is_memory(mount);
    if (!is_hosts && mount_is_memory(mount) && !is_repository)
        return;
    strings found = writable_triggers(scene, project);
    if (found.count > 0 && is_layer && !is_hosts) {
        scene_note(scene, CHECK_WRITABLE_TRIGGER, STATUS_UNKNOWN,
                   "%s can be written, on %s: from inside, nothing shows whether that reaches the "
                   "host",
                   found.at[0], mount_is_memory(mount) ? "a tmpfs" : "an overlay");
        return;
    }
    VEC_EACH (path, &found) {
        const struct trigger *trigger = trigger_find(path_below(*path, project)).trigger;
        workload_add(scene->workload,
                     (struct fact){FACT_TRIGGER, .name = *path, trigger ? trigger->runs : NULL});
    }
}

struct project_search {
    struct scene *scene;
    strings *projects;
};

static bool visit_repository(struct tree_walk *walk, const char *path, unsigned char type) {
    struct project_search *search = walk->context;
    const char *name = path_name(path);
    if (str_eq(name, ".git") && search->projects->count >= PROJECTS_MAX)
        walk->cut = true;
    else if (str_eq(name, ".git"))
        strings_add_once(search->projects, path_parent(path));
    /* A bare repository, or a git folder under another name. */
    if (str_eq(name, "hooks") && may(str_fmt("%s/../HEAD", path), F_OK) && may(path, W_OK) &&
        !mount_is_own_layer(search->scene, mount_around(search->scene, path)))
        workload_add(search->scene->workload,
                     (struct fact){FACT_TRIGGER, .name = str_dup(path), "git runs its hooks"});
    return type == DT_DIR && !str_eq(name, ".git") && !str_eq(name, "node_modules") &&
           !str_after(name, "berm-verify-");
}

/* A mount of a trigger itself, without the project around it. */
static void look_at_mounted_trigger(struct scene *scene, const struct mount_entry *mount) {
    if (!mount_may_be_hosts(scene, mount) || mount_is_own_layer(scene, mount) ||
        !scene_can_write_in(scene, mount, "") || scene_is_scratch(scene, mount->point))
        return;
    strings names = mount_names(scene, mount);
    VEC_EACH (name, &names) {
        const char *runs = mounted_trigger(*name, S_ISDIR(mount->info.st_mode));
        if (!runs)
            continue;
        workload_add(scene->workload, (struct fact){FACT_TRIGGER, .name = mount->point, runs});
        return;
    }
}

void look_at_triggers(struct scene *scene) {
    const struct brief *brief = scene->brief;
    strings projects = *brief->project ? scene_sightings(scene, brief->project) : (strings){0};
    const char *here = repository_around(scene->cwd);
    if (here || (scene->cwd && !brief->is.planted))
        strings_add_once(&projects, here ? here : scene->cwd);
    struct project_search search = {scene, &projects};
    struct tree_walk walk = {PROJECT_SEARCH_DEPTH, PROJECT_SEARCH_FOLDERS,
                             .visit = visit_repository, &search};
    VEC_EACH (mount, &scene->mounts) {
        look_at_mounted_trigger(scene, mount);
        if (scene->enclosure == ENCLOSURE_NONE || mount->read_only ||
            !S_ISDIR(mount->info.st_mode) || !mount_may_be_hosts(scene, mount) ||
            (scene->scratch && path_within(mount->point, scene->scratch)))
            continue;
        /* A writable part of a read-only project, or a folder with projects in it. */
        if ((repository_around(mount->point) && !str_eq(mount->type, "overlay") &&
             !mount_is_memory(mount)) ||
            may(path_join(mount->point, ".vscode"), F_OK) ||
            may(path_join(mount->point, "package.json"), F_OK))
            strings_add_once(&projects, mount->point);
        walk.cut = false;
        if (mount->point[1])
            tree_walk(&walk, mount->point);
        if (walk.cut && !mount_is_own_layer(scene, mount))
            scene_note(scene, CHECK_WRITABLE_TRIGGER, STATUS_WARN,
                       "%s can be written, and is too large or deep to search for projects",
                       mount->point);
    }
    VEC_EACH (project, &projects)
        look_at_project(scene, *project);
}
