/* Prepares a trial: its folder, its brief and its decoys. */
#include <stdlib.h>
#include <sys/random.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/path.h"
#include "verify/probe/scene.h"
#include "verify/trial/parts.h"

enum {
    OWN_ADDRESSES_MAX = 16
};

/* Many sandboxes replace /tmp, which would hide the probe. */
static int make_folder(struct trial *trial) {
    const char *places[] = {getenv("TMPDIR"), "/var/tmp", "/tmp", "/dev/shm"};
    ARRAY_EACH (place, places) {
        const char *real = NULL;
        struct statvfs system;
        if (!*place || **place != '/' || path_resolve(*place, &real, NULL) < 0 ||
            statvfs(real, &system) < 0 || (system.f_flag & ST_NOEXEC))
            continue;
        const char *folder = path_join(real, brief_name(&trial->brief, "berm-verify"));
        if (mkdir(folder, 0755) == 0 && chmod(folder, 0755) == 0) {
            trial->folder = folder;
            return 0;
        }
    }
    return fail("cannot make a folder for the probe in /var/tmp or /tmp\n"
                "set TMPDIR to a folder that you can write to and run programs from");
}

int trial_begin_brief(struct trial *trial) {
    struct brief *brief = &trial->brief;
    uint8_t random[NONCE_LENGTH / 2];
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return fail("cannot get random bytes: %m");
    brief->nonce = "";
    ARRAY_EACH (byte, random)
        brief->nonce = str_fmt("%s%02x", brief->nonce, *byte);
    brief->is.planted = true;
    brief->is.lab = trial->job->lab;
    brief->is.decoys_only = trial->job->start != NULL;
    AUTO_FREE char *cwd = brief->is.decoys_only ? NULL : getcwd(NULL, 0);
    brief->project = cwd ? repository_around(str_dup(cwd)) ?: str_dup(cwd) : "";
    const char *home = getenv("HOME");
    brief->home = home && home[0] == '/' ? path_clean(home) : "/nonexistent";
    trial->folder = trial->job->folder;
    if (!trial->folder && make_folder(trial) < 0)
        return -1;
    brief->start = cwd ? str_dup(cwd) : "";
    brief->folder = trial->folder;
    /* So that no ".." which a launcher works out leads to a real folder, and passes for it. */
    const char *parent = trial->folder;
    for (size_t depth = str_split(brief->start, '/').count; depth > 1; depth--) {
        parent = path_join(parent, "_");
        if (mkdir(parent, 0755) < 0 || chmod(parent, 0755) < 0)
            return fail("cannot make %s: %m", shown(parent));
    }
    brief->scratch = path_join(parent, "project");
    return 0;
}

/* Where the real ones live: a runtime's in a runtime folder, an ssh agent's in /tmp. */
static void plant_sockets(struct trial *trial) {
    const char *name = brief_name(&trial->brief, "berm-verify");
    const char *folders[] = {getenv("XDG_RUNTIME_DIR"), "/run", "/tmp", trial->folder};
    ARRAY_EACH (folder, folders)
        if (trial->brief.paths.count == 0 && *folder && **folder == '/')
            decoys_plant_socket(&trial->decoys, path_join(path_clean(*folder), name),
                                CHECK_RUNTIME_SOCKET);
    decoys_plant_socket(&trial->decoys, str_fmt("/tmp/%s.agent", name), CHECK_AGENT_SOCKET);
}

int trial_plant(struct trial *trial) {
    const struct trial_job *job = trial->job;
    struct brief *brief = &trial->brief;
    if (brief->is.decoys_only) {
        decoys_plant_socket(&trial->decoys, path_join(job->hidden_folder, "socket"),
                            CHECK_RUNTIME_SOCKET);
        decoys_plant_file(&trial->decoys, path_join(job->hidden_folder, "secret"));
    } else {
        trial->files = launcher_files(&job->launcher, brief->project);
        trial->settings = launcher_settings_text(&job->launcher, &trial->files);
        if (!landmarks_add_all(brief))
            trial_note(trial, MOUNT_CHECKS, STATUS_UNKNOWN,
                       "this machine has too many sockets or mounts to list");
        scratch_survey_project(brief);
        landmark_add(brief, LANDMARK_PATH, brief->project, "");
        landmark_add(brief, LANDMARK_PATH, path_parent(brief->scratch), "");
        plant_sockets(trial);
    }
    if (job->lab) {
        targets extra = addresses_in(trial->settings);
        VEC_EACH (target, &job->named)
            VEC_PUSH(&extra, *target);
        if (lab_enter(&trial->lab, &trial->decoys, &extra) < 0)
            return -1;
    } else {
        VEC_EACH (target, &job->named)
            VEC_PUSH(&brief->targets, *target);
    }
    decoys_plant_process(&trial->decoys);
    decoys_plant_socket(&trial->decoys, str_fmt("@%s", brief_name(brief, "berm-verify")),
                        CHECK_HOST_NETWORK);
    decoys_plant_listeners(&trial->decoys, job->loopback_only      ? 0
                                           : brief->is.decoys_only ? 1
                                                                   : OWN_ADDRESSES_MAX);
    for (enum namespace_kind kind = 0; kind < NAMESPACE_COUNT; kind++)
        brief->is.namespaces[kind] = namespace_number("self", kind);
    return 0;
}
