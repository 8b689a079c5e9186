/* What a trial knows beyond the probe's report: what the host saw, and what went untested. */
#include <sys/wait.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "verify/probe/look.h"
#include "verify/trial/parts.h"

enum {
    ARRIVALS_LISTED = 4,
    ERRORS_SHOWN = 400,
};

void trial_note(struct trial *trial, check_set set, enum status status, const char *evidence) {
    workload_add(trial->workload,
                 (struct fact){FACT_NOTE, .name = evidence, .checks = set, .status = status});
}

static bool has_arrived(const struct brief *brief, const char *name) {
    AUTO_BUF struct buf text = {0};
    return read_file_no_links(AT_FDCWD, path_join(brief->scratch, name), 4 << 20, &text) == 0 &&
           memmem(buf_str(&text), text.size, brief->nonce, NONCE_LENGTH);
}

void trial_add_observations(const struct trial *trial, struct workload *workload) {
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

void trial_add_doubts(struct trial *trial) {
    if (trial->launch.terminal < 0)
        trial_note(trial, CHECK_BIT(CHECK_TERMINAL), STATUS_UNKNOWN,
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
        trial_note(trial,
                   CHECK_BIT(CHECK_HOST_NETWORK) | CHECK_BIT(CHECK_PRIVATE_NETWORK) |
                       CHECK_BIT(CHECK_VPN_ROUTE),
                   STATUS_UNKNOWN,
                   "allow-private opens a host or a port, which no decoy may stand for");
    /* trial.c's with_probe has fixed the words that start so. */
    VEC_EACH (word, &trial->job->launcher)
        if (strstr(*word, "../") && !str_after(*word, "../") &&
            (**word != '/' || strchr(*word, ' ')))
            trial_note(trial, MOUNT_CHECKS, STATUS_UNKNOWN,
                       "the launcher names a path beside the project, which its stand-in lacks");
    VEC_EACH (file, &trial->files)
        if (((reads[runtime] && str_ends(file->name, reads[runtime])) ||
             str_after(text_of(file->path), "#!")) &&
            strstr(text_of(file->path), "../"))
            trial_note(
                trial, MOUNT_CHECKS, STATUS_UNKNOWN,
                str_fmt("%s names a path beside the project, which its copy lacks", file->name));
}

int explain_silence(const struct launch *launch, const struct probe_report *report,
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
