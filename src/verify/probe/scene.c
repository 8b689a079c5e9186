#include "verify/probe/scene.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"

void scene_note(struct scene *scene, enum check_id check, enum status status, const char *format,
                ...) {
    AUTO_BUF struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    workload_note(scene->workload, check, status, (struct origin){0}, buf_keep(&text));
}

const struct landmark *landmark_of(const struct brief *brief, const struct stat *info) {
    VEC_EACH (mark, &brief->landmarks)
        if (mark->device == info->st_dev && mark->inode == info->st_ino)
            return mark;
    return NULL;
}

static void find_scratch(struct scene *scene) {
    strings places = scene_sightings(scene, scene->brief->scratch);
    if (scene->cwd)
        VEC_PUSH(&places, scene->cwd);
    VEC_PUSH(&places, scene->brief->scratch);
    VEC_EACH (mount, &scene->mounts)
        VEC_PUSH(&places, mount->point);
    /* It may be there twice, and then the copy that can be written counts. */
    VEC_EACH (place, &places)
        if (may(path_join(*place, brief_name(scene->brief, "mark")), F_OK) &&
            (!scene->scratch || (!may(scene->scratch, W_OK) && may(*place, W_OK))))
            scene->scratch = *place;
}

void scene_survey(struct scene *scene, const struct brief *brief, struct workload *workload) {
    *scene = (struct scene){.brief = brief, .workload = workload};
    scene->has_proc = may("/proc/self/mountinfo", F_OK);
    scene->has_all_mounts = mounts_read(&scene->mounts);
    scene->first_process = str_trim(text_of("/proc/1/comm"));
    const char *map = text_of("/proc/self/uid_map");
    scene->in_user_namespace = *map && !strstr(map, " 4294967295");
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    scene->cwd = cwd && cwd[0] == '/' ? str_dup(cwd) : NULL;
    scene->homes = homes_in_sight();
    if (brief->is.planted)
        strings_add_once(&scene->homes, brief->home);
    mounts_find_origins(scene);
    if (brief->is.planted)
        find_scratch(scene);
    if (!brief->is.control && !brief->is.decoys_only)
        scene_add_credential_places(scene);
}

/* A landmark must be the very file. Any other path counts if no further mount lies in between. */
static bool is_sighting(const struct scene *scene, const struct mount_entry *mount,
                        const char *inside, const struct landmark *mark) {
    struct stat info;
    if (stat(inside, &info) < 0)
        return false;
    if (mark && !(mount && str_eq(mount->type, "overlay") && !mount->exact))
        return mark->device == info.st_dev && mark->inode == info.st_ino;
    return mount && mount_around(scene, inside) == mount;
}

strings scene_sightings(const struct scene *scene, const char *path) {
    const struct landmark *mark = NULL;
    VEC_EACH (each, &scene->brief->landmarks)
        if (each->inode != 0 && str_eq(each->path, path))
            mark = each;
    strings found = {0};
    if (mark && is_sighting(scene, NULL, path, mark))
        VEC_PUSH(&found, path);
    VEC_EACH (mount, &scene->mounts) {
        const char *rest = mount->host ? path_below(path, mount->host) : NULL;
        const char *inside = rest ? path_join(mount->point, rest) : NULL;
        if (inside && is_sighting(scene, mount, inside, mark))
            strings_add_once(&found, inside);
    }
    return found;
}

bool scene_is_scratch(const struct scene *scene, const char *folder) {
    return scene->brief->is.planted &&
           may(path_join(folder, brief_name(scene->brief, "mark")), F_OK);
}

bool scene_can_write_in(const struct scene *scene, const struct mount_entry *mount,
                        const char *rest) {
    const char *path = path_join(mount->point, rest);
    while (!may(path, F_OK) && path[1])
        path = path_parent(path);
    return !mount->read_only && mount_around(scene, path) == mount && may(path, W_OK);
}
