/* The place where a probe finds itself: its mounts, the kind of sandbox around it, and where the
 * host's files show through. */
#pragma once

#include "verify/brief.h"
#include "verify/sight.h"

struct mount_entry {
    const char *point;
    const char *root; /* the path within its filesystem; "" if that is not known */
    const char *type, *source;
    bool read_only, no_devices;
    struct stat info;
    const char *host; /* the host path that it shows, or NULL */
    bool exact;       /* `host` comes from a landmark, and is no guess */
    bool guessed;     /* nor does it come from the host's mount table */
};
typedef VEC(struct mount_entry) mount_entries;

/* How far a search of the host's folders goes before it gives up, with `unknown`. */
enum {
    SEARCH_DEPTH = 64,
    SEARCH_FOLDERS = 8000,
};

#define OWN_SECRETS "the project's own secrets"

enum enclosure {
    ENCLOSURE_NONE,      /* no sign of a sandbox */
    ENCLOSURE_PROCESS,   /* made from the host's own folders, as bubblewrap does */
    ENCLOSURE_CONTAINER, /* an image, run by a container engine */
};

struct scene {
    const struct brief *brief;
    struct workload *workload;
    bool has_proc, has_all_mounts;
    mount_entries mounts; /* those that nothing covers */
    enum enclosure enclosure;
    const char *first_process; /* the name of PID 1, or "" */
    bool in_user_namespace;
    const char *cwd; /* or NULL */
    strings homes;
    const char *scratch; /* where the scratch repository is seen, or NULL */
    /* Set by look_at_namespaces, where something shows it. */
    bool owns_processes, shares_network;
};

void scene_survey(struct scene *scene, const struct brief *brief, struct workload *workload);
/* The paths inside at which the host's `path` exists. */
strings scene_sightings(const struct scene *scene, const char *path);
bool scene_is_scratch(const struct scene *scene, const char *folder);
/* True if `rest` can be written or made in this very mount. */
bool scene_can_write_in(const struct scene *scene, const struct mount_entry *mount,
                        const char *rest);
const struct landmark *landmark_of(const struct brief *brief, const struct stat *info);
void scene_note(struct scene *scene, enum check_id check, enum status status, const char *format,
                ...) PRINTF(4);

/* mounts.c */

/* False if the list may be incomplete. */
bool mounts_read(mount_entries *mounts);
const struct mount_entry *mount_around(const struct scene *scene, const char *path);

/* mount_origins.c */

/* Sets the enclosure, the workload's runtime, and each mount's `host`. */
void mounts_find_origins(struct scene *scene);
/* True for a filesystem that holds ordinary files, and is not the container's own. */
bool mount_may_be_hosts(const struct scene *scene, const struct mount_entry *mount);
bool mount_holds_files(const struct mount_entry *mount);
bool mount_is_memory(const struct mount_entry *mount);
/* A tmpfs or an overlay that nothing shows to be the host's. */
bool mount_is_own_layer(const struct scene *scene, const struct mount_entry *mount);
/* Each host path that a mount may be showing. */
strings mount_names(const struct scene *scene, const struct mount_entry *mount);

/* credential_search.c */

/* The working folder and each mounted one may hold what a home does. */
void scene_add_credential_places(struct scene *scene);
/* Adds a landmark for each credential of a home that `folder` has too. */
void brief_add_credentials_in(struct brief *brief, const char *folder);
/* The same for each folder below it, and for its env files. False if the search was cut short. */
bool brief_add_credentials_below(struct brief *brief, const char *folder, unsigned *folders_left);
