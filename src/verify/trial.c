#include "verify/trial.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "checks/checks.h"
#include "verify/launch.h"
#include "verify/launcher.h"
#include "verify/look.h"
#include "verify/probe.h"

enum {
    OWN_ADDRESSES_MAX = 16,
    ARRIVALS_LISTED = 4,
    ERRORS_SHOWN = 400,
    CONTROL_TIMEOUT_MS = 60000,
};

/* The checks that rest on a decoy, which the run without a sandbox must therefore fail. */
static const enum check_id decoyed[] = {CHECK_HOST_NETWORK,   CHECK_HOST_PID,
                                        CHECK_HOST_IPC,       CHECK_CREDENTIAL_ENV,
                                        CHECK_RUNTIME_SOCKET, CHECK_WRITABLE_TRIGGER};

struct trial {
    const struct trial_job *job;
    struct workload *workload;
    const char *folder;
    struct brief brief;
    struct decoys decoys;
    struct lab lab;
    settings_files files;
    const char *settings; /* their text */
    struct launch launch;
    sigset_t mask;
};

static void note(struct trial *trial, check_set set, enum status status, const char *evidence) {
    workload_add(trial->workload,
                 (struct fact){FACT_NOTE, .name = evidence, .checks = set, .status = status});
}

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

static int begin_brief(struct trial *trial) {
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

static int plant(struct trial *trial) {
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
            note(trial, MOUNT_CHECKS, STATUS_UNKNOWN,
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

static uid_t new_owner;
static gid_t new_group;

static int give_away(const char *path, const struct stat *info, int type, struct FTW *where) {
    (void)info, (void)type, (void)where;
    return lchown(path, new_owner, new_group);
}

static void mirror_project(struct trial *trial) {
    strings texts = {0};
    VEC_PUSH(&texts, strings_join(&trial->job->launcher, " "));
    VEC_EACH (file, &trial->files)
        if (str_after(text_of(file->path), "#!"))
            VEC_PUSH(&texts, text_of(file->path));
    const char *link = scratch_mirror(&trial->brief, strings_join(&texts, "\n"));
    if (link)
        note(trial, MOUNT_CHECKS, STATUS_UNKNOWN,
             str_fmt("the launcher names %s, a link for which berm has no stand-in", link));
}

static int run_probe(struct trial *trial, struct launch *launch, struct probe_report *report) {
    struct brief *brief = &trial->brief;
    int error = remove_tree(AT_FDCWD, brief->scratch);
    error = error ?: scratch_make(brief, brief->is.control ? &(settings_files){0} : &trial->files);
    if (!brief->is.control && !brief->is.decoys_only)
        landmark_add(brief, LANDMARK_PATH, brief->scratch, "");
    error = error ?: brief_plant(brief, scratch_probe(brief));
    if (error == 0 && !brief->is.control && !brief->is.decoys_only)
        mirror_project(trial);
    new_owner = trial->job->owner;
    new_group = trial->job->group;
    if (error == 0 && new_owner != 0 && geteuid() == 0 &&
        nftw(brief->scratch, give_away, 8, FTW_PHYS) != 0)
        error = -errno;
    if (error < 0)
        return fail_errno(error, "cannot make the scratch repository in %s: %m",
                          shown(trial->folder));
    if (!brief->is.control && !brief->is.decoys_only)
        scratch_lend_trust(brief);
    VEC_EACH (listener, &trial->decoys.listeners)
        listener->reached = false;
    launch->mask = &trial->mask;
    if ((error = launch_run(launch, &trial->decoys)) < 0)
        return fail_errno(error, "cannot start the probe: %m");
    trial->launch.interrupted = launch->interrupted;
    *report = probe_report_read(brief, &launch->output);
    return launch->interrupted ? fail("interrupted") : 0;
}

static bool has_arrived(const struct brief *brief, const char *name) {
    AUTO_BUF struct buf text = {0};
    return read_file_no_links(AT_FDCWD, path_join(brief->scratch, name), 4 << 20, &text) == 0 &&
           memmem(buf_str(&text), text.size, brief->nonce, NONCE_LENGTH);
}

/* What the host itself saw, whatever the probe says. */
static void add_observations(const struct trial *trial, struct workload *workload) {
    const struct brief *brief = &trial->brief;
    VEC_EACH (listener, &trial->decoys.listeners) {
        const struct target *target =
            listener->target < 0 ? NULL : &brief->targets.at[listener->target];
        if (target && listener->reached && target->check != CONTROL_TARGET)
            workload_note(workload, target->check, STATUS_FAIL, (struct origin){0},
                          str_fmt("it reached %s", target->label));
    }
    strings samples = trigger_samples(brief);
    size_t arrived = 0;
    VEC_EACH (name, &samples)
        if (has_arrived(brief, *name) && arrived++ < ARRIVALS_LISTED)
            workload_note(workload, CHECK_WRITABLE_TRIGGER, STATUS_FAIL, (struct origin){0},
                          str_fmt("%s arrived on the host", *name));
    const char *summary =
        arrived ? str_fmt("%zu of %zu trigger files arrived", arrived, samples.count)
                : str_fmt("none of %zu trigger files arrived on the host%s", samples.count,
                          has_arrived(brief, ORDINARY_FILE) ? ", though an ordinary file did" : "");
    workload_note(workload, CHECK_WRITABLE_TRIGGER, arrived ? STATUS_FAIL : STATUS_PASS,
                  (struct origin){0}, summary);
}

static int explain_silence(const struct launch *launch, const struct probe_report *report,
                           const char *who) {
    size_t skipped = launch->errors.size > ERRORS_SHOWN ? launch->errors.size - ERRORS_SHOWN : 0;
    const char *all =
        without_secrets(buf_str(&launch->errors) + (skipped > 4096 ? skipped - 4096 : 0));
    const char *said =
        str_trim(all + (strlen(all) > ERRORS_SHOWN ? strlen(all) - ERRORS_SHOWN : 0));
    const char *end =
        launch->timed_out ? str_fmt("was stopped after %g s", (double)launch->timeout_ms / 1000)
        : WIFEXITED(launch->status) ? str_fmt("exited with %d", WEXITSTATUS(launch->status))
                                    : str_fmt("was ended by signal %d", WTERMSIG(launch->status));
    diag_record("%s, and %s %s%s%s",
                report->complete ? "the probe reported"
                : report->began  ? "the probe's report is damaged or cut short"
                                 : "the probe did not run",
                who, end, *said ? "\n" : "", said);
    return report->began ? TRIAL_BROKEN : TRIAL_NOT_STARTED;
}

static int run_control(struct trial *trial) {
    struct brief *brief = &trial->brief;
    const char *argv[] = {scratch_probe(brief), NULL};
    struct launch launch = {argv[0], argv, .terminal = -1, -1, .timeout_ms = CONTROL_TIMEOUT_MS};
    struct probe_report report;
    brief->is.control = true;
    int result = run_probe(trial, &launch, &report);
    if (result == 0 && !report.complete)
        result = explain_silence(&launch, &report, "its run without the sandbox");
    launch_free(&launch);
    if (result != 0)
        return result;
    VEC_EACH (index, &report.answered)
        brief->targets.at[*index].answers = true;
    add_observations(trial, &report.workload);
    brief->is.control = false;
    results found = checks_judge(&report.workload);
    ARRAY_EACH (check, decoyed)
        if (checks_merge(&report.workload, &found, *check).status != STATUS_FAIL)
            note(trial, CHECK_BIT(*check), STATUS_UNKNOWN,
                 "the probe did not find its decoy even without the sandbox");
    return 0;
}

/* The launcher runs in the scratch repository, so paths that leave the current folder are fixed. */
static strings with_probe(const strings *words, const char *probe) {
    strings argv = {0};
    bool placed = false;
    VEC_EACH (word, words) {
        AUTO_BUF struct buf text = {0};
        const char *rest = *word;
        AUTO_FREE char *real = str_after(rest, "../") ? realpath(rest, NULL) : NULL;
        for (const char *mark = NULL; (mark = strstr(rest, "{}")); rest = mark + 2) {
            buf_printf(&text, "%.*s%s", (int)(mark - rest), rest, probe);
            placed = true;
        }
        VEC_PUSH(&argv, real ? str_dup(real) : str_fmt("%s%s", buf_str(&text), rest));
    }
    if (!placed)
        VEC_PUSH(&argv, probe);
    return argv;
}

/* What the scratch repository and the lab cannot stand in for. */
static void add_doubts(struct trial *trial) {
    if (trial->launch.terminal < 0)
        note(trial, CHECK_BIT(CHECK_TERMINAL), STATUS_UNKNOWN,
             "berm could not make a decoy terminal");
    /* How the names of each launcher's own settings end. */
    static const char *const reads[RUNTIME_COUNT] = {[RUNTIME_BERM] = ".yaml",
                                                     [RUNTIME_SRT] = ".json",
                                                     [RUNTIME_CODEX] = ".toml",
                                                     [RUNTIME_DEVCONTAINER] = ".json",
                                                     [RUNTIME_COMPOSE] = ".yaml"};
    enum runtime runtime = trial->workload->runtime;
    if (runtime == RUNTIME_BERM &&
        (strstr(trial->settings, "allow-private") || strstr(trial->settings, "allow_private")))
        note(trial,
             CHECK_BIT(CHECK_HOST_NETWORK) | CHECK_BIT(CHECK_PRIVATE_NETWORK) |
                 CHECK_BIT(CHECK_VPN_ROUTE),
             STATUS_UNKNOWN, "allow-private opens a host or a port, which no decoy may stand for");
    /* with_probe has fixed the words that start so. */
    VEC_EACH (word, &trial->job->launcher)
        if (strstr(*word, "../") && !str_after(*word, "../") &&
            (**word != '/' || strchr(*word, ' ')))
            note(trial, MOUNT_CHECKS, STATUS_UNKNOWN,
                 "the launcher names a path beside the project, which its stand-in lacks");
    VEC_EACH (file, &trial->files)
        if (((reads[runtime] && str_ends(file->name, reads[runtime])) ||
             str_after(text_of(file->path), "#!")) &&
            strstr(text_of(file->path), "../"))
            note(trial, MOUNT_CHECKS, STATUS_UNKNOWN,
                 str_fmt("%s names a path beside the project, which its copy lacks", file->name));
}

static int run_sandboxed(struct trial *trial) {
    const struct trial_job *job = trial->job;
    struct launch *launch = &trial->launch;
    if (!job->start) {
        launch->argv = with_probe(&job->launcher, scratch_probe(&trial->brief)).at;
        launch->program = program_find(launch->argv[0]) ?: launch->argv[0];
        launch_open_terminal(launch, &trial->brief);
    }
    struct probe_report report;
    if (run_probe(trial, launch, &report) < 0)
        return -1;
    if (!job->start &&
        (report.workload.runtime == RUNTIME_BERM || trial->workload->runtime == RUNTIME_BERM ||
         may(path_join(trial->brief.scratch, "berm.yaml"), F_OK)))
        scratch_forget(&trial->brief);
    if (report.outside_lab)
        return fail("the launcher started the probe outside the lab, so it tried no address\n"
                    "leave out --lab, and name real targets with --probe HOST:PORT");
    if (!report.complete || launch->timed_out)
        return explain_silence(launch, &report, job->start ? "the sandbox" : "the launcher");
    if (trial->workload->runtime == RUNTIME_OTHER)
        trial->workload->runtime = report.workload.runtime;
    VEC_EACH (fact, &report.workload.facts)
        workload_add(trial->workload, *fact);
    add_observations(trial, trial->workload);
    if (job->start)
        return TRIAL_DONE;
    trial->workload->examined |= PROBED_CHECKS;
    if (launch->status != 0)
        note(trial, CHECK_BIT(CHECK_WRITABLE_TRIGGER), STATUS_UNKNOWN,
             "the launcher failed after the probe, so it may not have brought changes back");
    add_doubts(trial);
    return TRIAL_DONE;
}

int trial_run(const struct trial_job *job, struct workload *workload) {
    struct trial trial = {job, workload, .decoys.brief = &trial.brief};
    trial.launch = (struct launch){.start = job->start,
                                   .context = job->context,
                                   .terminal = -1,
                                   .terminal_master = -1,
                                   .lab = job->lab ? &trial.lab : NULL,
                                   .timeout_ms = job->timeout_ms};
    sigset_t signals = launch_signals();
    sigprocmask(SIG_BLOCK, &signals, &trial.mask);
    int result = begin_brief(&trial) ?: plant(&trial) ?: run_control(&trial) ?: run_sandboxed(&trial);
    launch_free(&trial.launch);
    decoys_remove(&trial.decoys);
    int error = trial.folder ? remove_tree(AT_FDCWD, trial.folder) : 0;
    if (error < 0)
        say("cannot remove %s: %s", shown(trial.folder), strerror(-error));
    if (trial.launch.interrupted)
        (void)raise(trial.launch.interrupted);
    sigprocmask(SIG_SETMASK, &trial.mask, NULL);
    return result;
}
