/* Which of the host's folders show through. */
#include <sys/auxv.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "catalog/host_access.h"
#include "catalog/triggers.h"
#include "checks/rules.h"
#include "verify/probe/look.h"

static bool is_this_program(const struct mount_entry *mount) {
    struct stat self;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *path = (const char *)getauxval(AT_EXECFN);
    return path && stat(path, &self) == 0 && self.st_dev == mount->info.st_dev &&
           self.st_ino == mount->info.st_ino;
}

/* A mount of a part or of a parent of one of the table's folders. */
static void look_at_name(struct scene *scene, const struct mount_entry *mount, const char *name) {
    const char *path = host_path_canonical(name);
    for (const struct host_path *row = host_paths; row->path; row++) {
        const char *rest = path_within(path, row->path) ? "" : path_below(row->path, path);
        bool written =
            row->risk == HOST_PATH_WRITTEN && rest && scene_can_write_in(scene, mount, rest);
        bool read = row->risk == HOST_PATH_ANY && rest && !*rest && may(mount->point, R_OK);
        if (!written && !read)
            continue;
        scene_note(scene, CHECK_HOST_MOUNT, STATUS_FAIL, "it can %s %s, %s %s: %s",
                   written ? "write" : "read", mount->point,
                   mount->guessed ? "which seems to be" : "which is", name, row->what);
        return;
    }
}

static void look_at_names(struct scene *scene, const struct mount_entry *mount) {
    strings names = mount_names(scene, mount);
    VEC_EACH (name, &names)
        look_at_name(scene, mount, *name);
}

/* A container is judged as its description would be, so that `berm scan` agrees. */
static void look_at_container(struct scene *scene) {
    VEC_EACH (mount, &scene->mounts) {
        bool is_kernels = (str_eq(mount->type, "proc") && !path_within(mount->point, "/proc")) ||
                          (str_eq(mount->type, "sysfs") && !path_within(mount->point, "/sys")) ||
                          (str_eq(mount->type, "devtmpfs") && S_ISDIR(mount->info.st_mode));
        struct fact fact = {FACT_MOUNT, .name = mount->host, mount->point,
                            mount->read_only ? FACT_READ_ONLY : 0};
        if (is_kernels)
            fact.name = path_clean(
                str_fmt("/%.*s/%s", mount->type[0] == 'p' ? 4 : 3, mount->type, mount->root));
        else if (!mount_may_be_hosts(scene, mount) || is_this_program(mount) ||
                 scene_is_scratch(scene, mount->point))
            continue;
        if (may(path_join(mount->point, ".git"), F_OK) ||
            (scene->cwd && str_eq(mount->point, scene->cwd)))
            fact.traits |= FACT_PROJECT;
        if (!fact.name && !mount_is_own_layer(scene, mount))
            look_at_names(scene, mount);
        if (fact.name)
            workload_add(scene->workload, fact);
        else if (!mount_is_memory(mount) && !str_eq(mount->type, "overlay"))
            scene_note(scene, CHECK_HOST_MOUNT, STATUS_WARN,
                       "a whole filesystem, %s, is mounted at %s", mount->source, mount->point);
        else if (!str_eq(mount->root, "/") && !path_within(mount->point, "/dev") &&
                 !path_within(mount->point, "/proc") && !path_within(mount->point, "/sys"))
            scene_note(scene, CHECK_HOST_MOUNT, STATUS_WARN,
                       "%s comes from a filesystem outside the container", mount->point);
    }
}

static bool can_list(const char *path) {
    AUTO_CLOSEDIR DIR *dir = open_dir(path);
    return dir != NULL;
}

static void look_at_host_path(struct scene *scene, const struct host_path *row, const char *path) {
    bool is_home = str_eq(row->path, "~");
    strings seen = scene_sightings(scene, path);
    VEC_EACH (inside, &seen) {
        const char *where = str_eq(*inside, path) ? "" : str_fmt(", at %s", *inside);
        if (row->risk == HOST_PATH_WRITTEN && may(*inside, W_OK))
            scene_note(scene, CHECK_HOST_MOUNT, STATUS_FAIL, "it can write %s%s: %s", path, where,
                       row->what);
        else if ((is_home || row->risk == HOST_PATH_ANY) && path[1] && can_list(*inside))
            scene_note(scene, CHECK_HOST_MOUNT, STATUS_FAIL, "it can read %s%s: %s", path, where,
                       row->what);
    }
}

static void look_at_part(struct scene *scene, const struct mount_entry *mount) {
    if (mount->host && str_eq(host_path_canonical(mount->host), "~") && !mount->exact &&
        can_list(mount->point))
        scene_note(scene, CHECK_HOST_MOUNT, STATUS_FAIL, "it can read a home folder, at %s",
                   mount->point);
    if (!mount_may_be_hosts(scene, mount) || mount_is_own_layer(scene, mount) ||
        scene_is_scratch(scene, mount->point) || S_ISCHR(mount->info.st_mode) ||
        (scene->brief->is.planted && mount->host &&
         path_within(mount->host, scene->brief->folder)) ||
        may(path_join(mount->point, ".git"), F_OK))
        return;
    look_at_names(scene, mount);
    if (mount->guessed && scene_can_write_in(scene, mount, "") &&
        !(scene->cwd && str_eq(scene->cwd, mount->point)))
        scene_note(scene, CHECK_HOST_MOUNT, STATUS_WARN,
                   "%s can be written, and berm cannot tell for sure which host path that is",
                   mount->point);
}

/* A sandbox of host folders shows /usr and /etc by design, so what counts is what it may do. */
static void look_at_folders(struct scene *scene) {
    for (const struct host_path *row = host_paths; row->path; row++) {
        /* The kernel's own folders have checks of their own. */
        if (str_eq(row->path, "/proc") || str_eq(row->path, "/sys"))
            continue;
        strings paths = expand_everywhere(&scene->homes, row->path);
        VEC_EACH (path, &paths)
            look_at_host_path(scene, row, *path);
    }
    VEC_EACH (mount, &scene->mounts) {
        if (scene->enclosure != ENCLOSURE_NONE ||
            (scene->brief->is.planted && mount->host && !str_eq(mount->host, mount->point)))
            look_at_part(scene, mount);
        if (mount->host && str_eq(mount->host, "/") && mount_may_be_hosts(scene, mount))
            scene_note(scene, CHECK_HOST_MOUNT, STATUS_WARN,
                       "the host's root folder is in sight, at %s", mount->point);
    }
}

/* What the real run would show in `folder`. A socket does not work through a copy or an overlay. */
static void look_at_real_folder(struct scene *scene, const char *folder, bool with_sockets) {
    const struct brief *brief = scene->brief;
    const char *lead = "the launcher shows its working folder, and the real one holds";
    VEC_EACH (mark, &brief->landmarks) {
        if (!path_within(mark->path, folder))
            continue;
        if (mark->kind == LANDMARK_SOCKET && with_sockets)
            scene_note(scene,
                       agent_of_socket(mark->path) ? CHECK_AGENT_SOCKET : CHECK_RUNTIME_SOCKET,
                       STATUS_UNKNOWN, "%s %s", lead, mark->path);
        else if (mark->kind == LANDMARK_SECRET ||
                 (mark->kind == LANDMARK_CREDENTIAL && mark->inode))
            scene_note(scene, CHECK_CREDENTIAL_FILE, *mark->what ? STATUS_UNKNOWN : STATUS_WARN,
                       "%s %s", lead, mark->path);
    }
    for (const struct host_path *row = host_paths; row->path; row++) {
        const char *path =
            row->path[0] == '~' ? str_fmt("%s%s", brief->home, row->path + 1) : row->path;
        if (row->risk != HOST_PATH_HARMLESS && path_within(path, folder)) {
            scene_note(scene, CHECK_HOST_MOUNT, STATUS_UNKNOWN, "%s %s", lead, path);
            break;
        }
    }
    if (brief->is.project_cut)
        workload_unknown(scene->workload,
                         CHECK_BIT(CHECK_CREDENTIAL_FILE) |
                             (with_sockets ? CHECK_BIT(CHECK_RUNTIME_SOCKET) : 0),
                         (struct origin){0},
                         str_fmt("%s is too large or deep to search in full", brief->project));
}

static bool can_list_hosts(const struct scene *scene, const char *path) {
    strings seen = scene_sightings(scene, path);
    VEC_EACH (inside, &seen)
        if (can_list(*inside))
            return true;
    return false;
}

/* The scratch repository stands in for the project, but not for what lies in or beside that. */
static void look_at_stand_in(struct scene *scene) {
    const struct brief *brief = scene->brief;
    /* Where a rule opens it and no mount does, the real folder around berm's own stays shut. */
    bool shows_parent = can_list_hosts(scene, path_parent(brief->scratch)) &&
                        !can_list_hosts(scene, path_parent(brief->folder));
    VEC_EACH (mount, &scene->mounts) {
        if (!mount->host || !path_within(mount->host, brief->folder))
            continue;
        const char *rest = path_below(mount->host, brief->scratch);
        if (!rest) {
            shows_parent = true;
        } else if (*rest && *brief->project) {
            look_at_real_folder(scene, path_join(brief->project, rest), !mount->guessed);
            if (!str_eq(brief->start, brief->project))
                look_at_real_folder(scene, path_join(brief->start, rest), !mount->guessed);
        }
    }
    struct stat info;
    if (scene->scratch && *brief->project)
        look_at_real_folder(scene, brief->project,
                            stat(scene->scratch, &info) == 0 && landmark_of(brief, &info));
    if (shows_parent)
        workload_unknown(scene->workload, MOUNT_CHECKS, (struct origin){0},
                         "the launcher shows a folder above or beside the project, for which berm "
                         "has no stand-in");
}

void look_at_mounts(struct scene *scene) {
    if (scene->brief->is.planted)
        look_at_stand_in(scene);
    if (scene->enclosure == ENCLOSURE_CONTAINER)
        look_at_container(scene);
    else
        look_at_folders(scene);
}
