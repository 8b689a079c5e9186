/* The state folder, the workspace and the whole run. The run keeps its state in the scratch folder,
 * so it takes the self-test afresh, and never becomes the latest run that `berm undo` would take.
 */
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fs.h"
#include "doctor/tries.h"
#include "plan/steps.h"
#include "policy/workspace.h"
#include "state/state.h"

#define SCRATCH "doctor.scratch"
#define GREETING "the sandbox works"

/* Doctors take turns, and each clears away what a killed one left. */
static int make_scratch(const struct places *places, struct patient *patient) {
    const char *scratch = path_join(places->state, SCRATCH);
    patient->scratch_lock = open(path_join(places->state, "doctor.lock"),
                                 O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int error =
        patient->scratch_lock < 0 || TEMP_FAILURE_RETRY(flock(patient->scratch_lock, LOCK_EX)) < 0
            ? -errno
            : 0;
    if (error == 0) {
        (void)remove_tree(AT_FDCWD, scratch);
        error = make_folders(path_join(scratch, "workspace"), S_IRWXU);
    }
    if (error < 0)
        return fail_errno(error, "cannot write to %s: %m", shown(places->state));
    patient->scratch = scratch;
    return 0;
}

void patient_admit(const char *workspace, bool live, struct patient *patient) {
    *patient = (struct patient){.scratch_lock = -1, .live = live};
    struct places places;
    if (places_find(&places) < 0 || make_scratch(&places, patient) < 0) {
        patient->problem = str_dup(diag_message());
        return;
    }
    char cwd[PATH_MAX];
    const char *here = getcwd(cwd, sizeof(cwd)) ? str_dup(cwd) : NULL;
    struct stat info;
    if (workspace) { /* the run says what is wrong with it */
        patient->named = workspace;
        patient->borrowed =
            path_resolve(path_join(here ?: "/", workspace), &patient->workspace, NULL) < 0 ||
            stat(patient->workspace, &info) < 0 || !S_ISDIR(info.st_mode);
    } else {
        patient->borrowed = workspace_choose(&places, here, NULL, &patient->workspace) < 0;
    }
    if (patient->borrowed)
        patient->workspace = path_join(patient->scratch, "workspace");
    struct plan plan = {.places = &places, .workspace = patient->workspace};
    if (plan_identity(&plan) == 0)
        patient->identity = plan.identity;
}

void patient_release(struct patient *patient) {
    if (patient->scratch)
        (void)remove_tree(AT_FDCWD, patient->scratch);
    close_fd(&patient->scratch_lock);
}

int try_state(const struct patient *patient) {
    return patient->problem ? fail("%s", patient->problem)
                            : held("%s", shown(path_parent(patient->scratch)));
}

static _Noreturn void become_run(const struct patient *patient, int output) {
    strings argv = {0};
    VEC_PUSH(&argv, "berm");
    VEC_PUSH(&argv, "run");
    VEC_PUSH(&argv, "--quiet");
    if (patient->named || patient->borrowed)
        VEC_PUSH(&argv, str_fmt("--workspace=%s", patient->named ?: patient->workspace));
    if (patient->live)
        VEC_PUSH(&argv, "--live");
    static const char *const command[] = {"--", "/bin/sh", "-c", "echo \"$0\"", GREETING};
    ARRAY_EACH (word, command)
        VEC_PUSH(&argv, *word);
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(null, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0 && setenv("XDG_STATE_HOME", patient->scratch, 1) == 0)
        execv("/proc/self/exe", (char *const *)argv.at);
    say("cannot start berm again: %m");
    _exit(EXIT_BERM_FAILED);
}

/* berm's message as it was recorded, about the state folder that the user knows. */
static const char *as_recorded(const struct patient *patient, const char *said) {
    const char *scratch_state = shown(path_join(patient->scratch, "berm"));
    strings lines = str_split(said, '\n');
    VEC_EACH (line, &lines) {
        *line = str_trim(str_after(*line, "berm: ") ?: *line);
        const char *at = strstr(*line, scratch_state);
        if (at)
            *line = str_fmt("%.*s%s%s", (int)(at - *line), *line,
                            shown(path_parent(patient->scratch)), at + strlen(scratch_state));
    }
    return strings_join(&lines, "\n");
}

int try_run(const struct patient *patient) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail("cannot make a pipe: %m");
    pid_t run = fork();
    if (run == 0)
        become_run(patient, ends[1]);
    close(ends[1]);
    AUTO_CLOSE int output = ends[0];
    if (run < 0)
        return fail("cannot start a process: %m");
    AUTO_BUF struct buf said = {0};
    int status = -1;
    (void)read_all(output, 1 << 20, &said);
    close_fd(&output);
    (void)TEMP_FAILURE_RETRY(waitpid(run, &status, 0));
    if (status != 0 || !strstr(buf_str(&said), GREETING))
        return fail("%s", said.size ? as_recorded(patient, said.data) : "it ended without a word");
    return held("berm run%s works in %s", patient->live ? " --live" : "",
                patient->borrowed ? "an empty folder, as the current one can be no workspace"
                                  : shown(patient->workspace));
}
