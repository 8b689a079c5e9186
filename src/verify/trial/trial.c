#include "verify/trial/trial.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "checks/checks.h"
#include "verify/probe/look.h"
#include "verify/trial/parts.h"

enum {
    CONTROL_TIMEOUT_MS = 60000,
};

/* The checks that rest on a decoy, which the run without a sandbox must therefore fail. */
static const enum check_id decoyed[] = {CHECK_HOST_NETWORK,   CHECK_HOST_PID,
                                        CHECK_HOST_IPC,       CHECK_CREDENTIAL_ENV,
                                        CHECK_RUNTIME_SOCKET, CHECK_WRITABLE_TRIGGER};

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
        trial_note(trial, MOUNT_CHECKS, STATUS_UNKNOWN,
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
    trial_add_observations(trial, &report.workload);
    brief->is.control = false;
    results found = checks_judge(&report.workload);
    ARRAY_EACH (check, decoyed)
        if (checks_merge(&report.workload, &found, *check).status != STATUS_FAIL)
            trial_note(trial, CHECK_BIT(*check), STATUS_UNKNOWN,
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
    trial_add_observations(trial, trial->workload);
    if (job->start)
        return TRIAL_DONE;
    trial->workload->examined |= PROBED_CHECKS;
    if (launch->status != 0)
        trial_note(trial, CHECK_BIT(CHECK_WRITABLE_TRIGGER), STATUS_UNKNOWN,
                   "the launcher failed after the probe, so it may not have brought changes back");
    trial_add_doubts(trial);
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
    int result = trial_begin_brief(&trial) ?: trial_plant(&trial) ?: run_control(&trial) ?: run_sandboxed(&trial);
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
