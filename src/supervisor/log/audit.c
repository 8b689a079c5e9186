#include "supervisor/log/audit.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/baseline/judge.h"
#include "audit/log/copies.h"
#include "audit/log/fields.h"
#include "audit/log/fold.h"
#include "audit/log/retention.h"
#include "audit/programs/lineage.h"
#include "audit/programs/programs.h"
#include "audit/tally.h"
#include "audit/usage.h"
#include "base/diag.h"
#include "catalog/credentials.h"
#include "supervisor/log/scrub.h"
#include "supervisor/log/start.h"
#include "supervisor/log/writes.h"

static struct audited_run run;
static struct progress {
    bool judged, has_outputs;
    bool ran, attended; /* `attended`: a person typed, so its time says nothing */
    int64_t started, ended;
    struct timespec started_by_files;
} progress;

static const struct setting *fail_on_setting(const struct policy *policy, const char *what) {
    const struct setting *found = NULL;
    VEC_EACH (setting, &policy->in_force) {
        strings words = setting->key == KEY_FAIL_ON ? str_split(setting->value, ',') : (strings){0};
        found = strings_have(&words, what) ? setting : found;
    }
    return found;
}

bool fails_on(const struct policy *policy, const char *what) {
    return fail_on_setting(policy, what) != NULL;
}

/* An untrusted file may name outputs where there were none, but may not add to the user's. */
static strings outputs_of(const struct policy *policy) {
    strings trusted = {0};
    strings all = {0};
    settings list = policy_list(policy, KEY_OUTPUTS);
    VEC_EACH (setting, &list) {
        bool untrusted = policy->local.path && !policy->local.trusted &&
                         str_after(setting->origin, shown(policy->local.path));
        VEC_EACH (parent, &policy->parent_files)
            untrusted = untrusted || str_after(setting->origin, shown(*parent));
        VEC_PUSH(&all, setting->value);
        if (!untrusted)
            VEC_PUSH(&trusted, setting->value);
    }
    return trusted.count > 0 ? trusted : all;
}

static const char *hidden_credential(const char *word) {
    if (word[0] != '/' || (!strstr(word, "/.") && !str_after(word, "/etc/")))
        return NULL;
    struct places inside = *run.plan->places;
    inside.home = run.plan->home;
    const char *what = credential_of_place(&inside, word);
    const struct view_entry *entry = what ? view_at(&run.plan->view, word) : NULL;
    return entry_is_host(entry) || (entry && entry->kind == ENTRY_FILE) ? NULL : what;
}

/* Where execvp will find it. */
static const char *program_path(const struct plan *plan, const char *name) {
    if (strchr(name, '/')) {
        while (str_after(name, "./"))
            name += 2;
        return path_join(plan->cwd, name);
    }
    strings folders = {0};
    VEC_EACH (variable, &plan->environment)
        if (str_after(*variable, "PATH="))
            folders = str_split(*variable + strlen("PATH="), ':');
    VEC_EACH (folder, &folders) {
        const char *path = path_join(path_join(plan->cwd, *folder), name);
        const char *real = NULL;
        struct stat info;
        if (stat(path, &info) == 0 && S_ISREG(info.st_mode) && (info.st_mode & 0111) &&
            (view_shows_host(&plan->view, path) ||
             (path_resolve(path, &real, NULL) == 0 && view_shows_host(&plan->view, real))))
            return path;
    }
    return name;
}

/* What a person types into a shell has no usual. */
static bool is_interactive_shell(void) {
    const char *name = path_name(run.argv[0]);
    return !run.argv[1] && str_ends(name, "sh") && !strchr(name, '.') && isatty(STDIN_FILENO);
}

static int begin_judging(const struct plan *plan) {
    const char *given = policy_value(plan->policy, KEY_BASELINE);
    progress.judged = given || fails_on(plan->policy, "anomaly") || !is_interactive_shell();
    if (!progress.judged)
        return 0;
    return judge_begin(&(struct judge_setup){plan->places, run.live->id, plan->workspace,
                                             path_relative(plan->cwd, plan->workspace), plan->home,
                                             (const char *const *)run.argv, given});
}

static int lacks_baseline(const struct setting *fail_on, size_t runs_known) {
    const char *given = policy_value(run.plan->policy, KEY_BASELINE);
    if (given)
        return fail("%s anomaly: %s has no baseline for this command\n"
                    "run it %d times where the baseline is made, then: berm baseline -o FILE",
                    fail_on->origin, shown(given), LEARNING_RUNS);
    return fail("%s anomaly: there is no baseline to judge this command by: it has had %zu of %d "
                "runs\n%s, or give an exported baseline: --baseline FILE",
                fail_on->origin, runs_known, LEARNING_RUNS,
                setting_is_flag(fail_on) ? "run it without this flag first" : "run it again");
}

int audit_begin(const struct audited_run *given) {
    run = *given;
    progress = (struct progress){0};
    const struct plan *plan = run.plan;
    strings secrets = {0};
    VEC_EACH (secret, &plan->secrets)
        VEC_PUSH(&secrets, secret->value);
    scrub_begin(run.mask, &secrets);
    fields_set_scrubber(scrub);
    int result = log_create(&run) < 0 ? -1 : begin_judging(plan);
    log_start(&run, progress.judged);
    if (result < 0)
        return -1;
    /* A file's setting cannot be left out for the first runs, so those go ahead and learn. */
    const struct setting *fail_on = fail_on_setting(plan->policy, "anomaly");
    if (fail_on && !judge_baseline() &&
        (setting_is_flag(fail_on) || policy_setting(plan->policy, KEY_BASELINE)))
        return lacks_baseline(fail_on, judge_runs_known());
    strings outputs = outputs_of(plan->policy);
    progress.has_outputs = outputs.count > 0;
    tally_begin(plan->workspace, outputs);
    programs_begin(&(struct programs_setup){run.loop, run.sandbox->init,
                                            !policy_is_on(plan->policy, KEY_ALLOW_NESTED),
                                            hidden_credential});
    programs_expect(program_path(plan, run.argv[0]), (const char *const *)run.argv, false);
    return 0;
}

int audit_ready(bool heard) {
    const struct policy *policy = run.plan->policy;
    if (!(run.plan->reported & CALLS_EXEC)) {
        audit_gap("exec",
                  str_fmt("the log is reduced: programs are not logged with %s",
                          policy_is_on(policy, KEY_NOTIFY) ? "--audit basic" : "--notify=false"));
    } else if (!heard) {
        audit_gap("exec", "the log is reduced: something around berm holds the only seccomp "
                          "listener, so programs are not logged");
        if (fails_on(policy, "anomaly"))
            return fail("cannot watch for new programs: something around berm holds the only "
                        "seccomp listener\nto judge everything else: --audit basic");
    }
    progress.started = now_ms();
    clock_gettime(CLOCK_REALTIME_COARSE, &progress.started_by_files);
    return 0;
}

void audit_hear(const struct notified *call) {
    programs_hear(call);
}

void audit_entered(const char *const *argv) {
    if (argv && argv[0])
        programs_expect(program_path(run.plan, argv[0]), argv, true);
}

void audit_command_ended(const struct attendant *attendant) {
    progress.ran = true;
    progress.ended = now_ms();
    progress.attended = attendant->terminal.typed.room > 0;
    (void)programs_end();
}

void audit_left(int dir, const char *name, const char *path) {
    if (progress.ran)
        writes_left(run.plan, dir, name, path);
}

static int exit_code(int result, const struct outcome *outcome) {
    return result < 0 ? EXIT_BERM_FAILED : outcome_code(outcome);
}

static void tell(const struct verdict *verdict, const struct tally *tally, bool fails) {
    const char *id = run.live->id;
    if (tally->stray > 0)
        notice("%" PRIu64 " write%s outside the policy's outputs, such as %s\nlook: berm log %s",
               tally->stray, tally->stray == 1 ? "" : "s", shown(tally->first_stray), id);
    if (verdict->anomalies == 0)
        return;
    const char *given = policy_value(run.plan->policy, KEY_BASELINE);
    size_t more = verdict->anomalies - verdict->messages.count;
    (fails ? say : notice)("unusual for this command:\n%s%s\n"
                           "look: berm log %s    accept: berm review --accept %s%s",
                           strings_join(&verdict->messages, "\n"),
                           more ? str_fmt("\nand %zu more", more) : "", id, id,
                           given ? str_fmt(" --baseline %s", shown(str_shell_word(given))) : "");
}

static void log_exit(int result, const struct outcome *outcome, struct buf *fields) {
    field_number(fields, "code", (uint64_t)exit_code(result, outcome));
    if (result < 0)
        field_text(fields, "error", diag_message());
    else if (outcome->exec_error)
        field_word(fields, "error", strerror(outcome->exec_error));
    else if (WIFSIGNALED(outcome->status))
        field_number(fields, "signal", (uint64_t)WTERMSIG(outcome->status));
    journal_add("exit", fields);
    uint64_t size = journal_size();
    int error = journal_close();
    if (error < 0)
        say("some of this run's log could not be written: %s\nfree some space in %s",
            strerror(-error), shown(run.plan->places->state));
    copies_end();
    if (pruning_is_due(run.live->id, size))
        (void)logs_prune(run.plan->places);
}

int audit_end(int result, struct outcome *outcome) {
    if (!journal_is_open())
        return result;
    const struct policy *policy = run.plan->policy;
    struct program_counts programs = programs_end();
    lineage_end();
    if (progress.ran)
        writes_find(run.plan, progress.started_by_files, progress.has_outputs && run.plan->live);
    struct audit_usage peaks = usage_end();
    struct tally tally = tally_end();
    fold_end();
    uint64_t ms = progress.ran ? (uint64_t)(progress.ended - progress.started) : 0;
    int code = exit_code(result, outcome);
    bool unjudged = !judge_baseline();
    size_t runs_known = judge_runs_known();
    /* 124 and above are a limit's, berm's own, or a signal's. */
    bool complete = progress.ran && (code < 124 || code > 128 + SIGRTMAX);
    struct verdict verdict =
        judge_end(&(struct judge_ending){{peaks.memory, peaks.temporary, ms},
                                         !progress.attended && (complete || code == 124),
                                         complete});
    const struct setting *on_anomaly = fail_on_setting(policy, "anomaly");
    tell(&verdict, &tally, on_anomaly != NULL);

    AUTO_BUF struct buf fields = {0};
    const char *failed_on = tally.held > 0 && fails_on(policy, "held") ? "held"
                            : verdict.anomalies > 0 && on_anomaly      ? "anomaly"
                                                                       : NULL;
    if (code == 0 && failed_on) {
        say("exiting with %d, because of --fail-on %s", EXIT_FAIL_ON, failed_on);
        outcome->status = W_EXITCODE(EXIT_FAIL_ON, 0);
        field_word(&fields, "failed_on", failed_on);
    } else if (code == 0 && on_anomaly && unjudged) {
        result = lacks_baseline(on_anomaly, runs_known + 1);
    }
    field_number(&fields, "ms", ms);
    field_number(&fields, "memory", peaks.memory);
    field_number(&fields, "temporary", peaks.temporary);
    field_number(&fields, "disk", peaks.disk);
    field_number(&fields, "cpu_ms", peaks.cpu_ms);
    field_number(&fields, "programs", programs.started);
    field_number(&fields, "missed", programs.missed);
    field_number(&fields, "anomalies", verdict.anomalies);
    field_number(&fields, "landed", tally.landed);
    field_number(&fields, "held", tally.held);
    log_exit(result, outcome, &fields);
    return result;
}
