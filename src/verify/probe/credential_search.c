/* Searches projects and mounted folders for the credentials that a home would hold. */
#include <dirent.h>
#include <unistd.h>

#include "base/path.h"
#include "catalog/credentials.h"
#include "catalog/triggers.h"
#include "checks/rules.h"
#include "verify/probe/scene.h"

/* In a project these folders also hold ordinary files, so only one file of each counts. */
static const char *const project_credentials[] = {
    "~/.aws/credentials", "~/.azure/msal_token_cache.json", "~/.docker/config.json",
    "~/.kube/config", "~/.oci/oci_api_key.pem"};

/* Only the rows that lie in `start`. */
static void add_credentials(struct brief *brief, const char *folder, const char *start) {
    for (const struct credential *row = credentials; row->path; row++) {
        const char *name = row->path;
        if (!path_within(name, start))
            continue;
        ARRAY_EACH (file, project_credentials)
            if (path_within(*file, row->path))
                name = *file;
        const char *path = str_after(name, "~/") ? path_join(folder, name + 2) : NULL;
        if (path && may(path, F_OK))
            VEC_PUSH(&brief->landmarks,
                     (struct landmark){LANDMARK_CREDENTIAL, path, .what = row->what});
    }
}

void brief_add_credentials_in(struct brief *brief, const char *folder) {
    add_credentials(brief, folder, "~");
}

static bool visit_hidden_name(struct tree_walk *walk, const char *path, unsigned char type) {
    struct brief *brief = walk->context;
    const char *name = path_name(path);
    if (name[0] != '.')
        return type == DT_DIR && !is_in_package(str_fmt("%s/x", name));
    if (type == DT_REG && is_env_file_name(name) && !strstr(name, "example") &&
        !strstr(name, "sample"))
        VEC_PUSH(&brief->landmarks,
                 (struct landmark){LANDMARK_CREDENTIAL, str_dup(path), .what = OWN_SECRETS});
    const char *start = str_fmt("~/%s", name);
    add_credentials(brief, path_parent(str_dup(path)), start);
    return !str_eq(name, ".git");
}

bool brief_add_credentials_below(struct brief *brief, const char *folder, unsigned *folders_left) {
    struct tree_walk walk = {SEARCH_DEPTH, *folders_left, .visit = visit_hidden_name, brief};
    tree_walk(&walk, folder);
    *folders_left = walk.folders_left;
    return !walk.cut;
}

/* Installed software, and what the table of credentials knows the layout of. */
static bool is_systems(const struct scene *scene, const char *folder) {
    static const char *const starts[] = {"/usr",     "/etc", "/bin", "/sbin", "/opt", "/nix",
                                         "/var/lib", "/run", "/dev", "/proc", "/sys"};
    const struct mount_entry *mount = mount_around(scene, folder);
    bool is_work = scene->cwd && path_within(scene->cwd, folder);
    const char *host = mount && mount->host && !is_work ? host_path_canonical(mount->host) : folder;
    ARRAY_EACH (start, starts)
        if (!is_work && path_within(host, *start))
            return true;
    return !folder[1] || !host[1] || str_after(host, "/lib") || str_after(host, "~/.") ||
           (!is_work && mount && (str_eq(mount->type, "overlay") || str_after(mount->type, "nfs")));
}

void scene_add_credential_places(struct scene *scene) {
    strings folders = {0};
    const char *project = repository_around(scene->cwd);
    if (scene->cwd)
        VEC_PUSH(&folders, project && !strings_have(&scene->homes, project) ? project : scene->cwd);
    VEC_EACH (mount, &scene->mounts)
        if (scene->enclosure != ENCLOSURE_NONE && S_ISDIR(mount->info.st_mode) &&
            mount_may_be_hosts(scene, mount))
            strings_add_once(&folders, mount->point);
    struct brief *wider = keep_copy(scene->brief, sizeof(*wider));
    wider->landmarks.at = NULL;
    wider->landmarks.count = wider->landmarks.room = 0;
    unsigned left = SEARCH_FOLDERS;
    VEC_EACH (folder, &folders) {
        if (strings_have(&scene->homes, *folder))
            continue;
        if (is_systems(scene, *folder))
            brief_add_credentials_in(wider, *folder);
        else if (!brief_add_credentials_below(wider, *folder, &left))
            scene_note(scene, CHECK_CREDENTIAL_FILE, STATUS_UNKNOWN,
                       "%s is too large or deep to search in full", *folder);
    }
    VEC_EACH (mark, &scene->brief->landmarks)
        VEC_PUSH(&wider->landmarks, *mark);
    scene->brief = wider;
}
