#include "supervisor/log/start.h"

#include <unistd.h>

#include "audit/baseline/judge.h"
#include "audit/log/copies.h"
#include "audit/log/fields.h"
#include "audit/log/fold.h"
#include "base/diag.h"

static bool is_within_reach(const struct plan *plan, const char *path) {
    const struct view_entry *entry = view_at(&plan->view, path);
    return path_within(path, plan->workspace) || (entry && entry->kind == ENTRY_WRITE);
}

static int copy_to_file(const struct plan *plan, const struct setting *setting) {
    const char *in_home = path_below(setting->value, "~");
    const char *base = setting_is_flag(setting) ? plan->policy->cwd : NULL;
    if (!in_home && !base && setting->value[0] != '/')
        return fail("%s: write the whole path, from / or ~", setting->origin);
    const char *path = path_clean(in_home ? path_join(plan->places->home, in_home)
                                          : path_join(base ? base : "/", setting->value));
    const char *folder = NULL;
    path_links links = {0};
    int error = path_resolve(path_parent(path), &folder, &links);
    if (error == 0) {
        path = path_join(folder, path_name(path));
        bool reached = is_within_reach(plan, path);
        VEC_EACH (link, &links)
            reached = reached || is_within_reach(plan, link->path);
        if (reached)
            return fail("%s: the command could change %s\n"
                        "choose a file outside the workspace and the --write folders",
                        setting->origin, shown(path));
        error = copies_to_file(path);
    }
    return error < 0 ? fail_errno(error, "%s: cannot write %s: %m", setting->origin, shown(path))
                     : 0;
}

int log_create(const struct audited_run *run) {
    const struct plan *plan = run->plan;
    int error = journal_create(plan->places, run->live->id, run->loop);
    if (error < 0)
        return fail_errno(error,
                          "cannot start the run's log in %s: %m\n"
                          "free some space there, or set XDG_STATE_HOME to another disk",
                          shown(logs_folder(plan->places)));
    fold_begin(run->loop);
    const struct setting *file = policy_setting(plan->policy, KEY_LOG_FILE);
    if (file && copy_to_file(plan, file) < 0)
        return -1;
    if (policy_is_on(plan->policy, KEY_SYSLOG) && (error = copies_to_syslog()) < 0)
        return fail_errno(error, "%s: cannot reach /dev/log: %m\nstart syslog, or use --log-file",
                          policy_setting(plan->policy, KEY_SYSLOG)->origin);
    return 0;
}

/* The value of a variable may be a secret that nobody declared. */
static strings policy_words(const struct policy *policy) {
    strings words = {0};
    VEC_EACH (setting, &policy->in_force) {
        const char *value = setting->value;
        if (setting->key == KEY_ENV && strchr(value, '='))
            value = str_fmt("%.*s=***", (int)strcspn(value, "="), value);
        VEC_PUSH(&words, str_fmt("%s %s", keys[setting->key].name, value));
    }
    return words;
}

void log_start(const struct audited_run *run, bool judged) {
    const struct plan *plan = run->plan;
    AUTO_BUF struct buf fields = {0};
    field_number(&fields, "version", LOG_VERSION);
    field_word(&fields, "berm", BERM_VERSION);
    field_number(&fields, "uid", geteuid());
    field_word(&fields, "workspace", plan->workspace);
    field_text(&fields, "cwd", plan->cwd);
    field_words(&fields, "argv", (const char *const *)run->argv, 0);
    field_words(&fields, "policy", policy_words(plan->policy).at, 0);
    field_flag(&fields, "live", plan->live);
    const struct baseline *baseline = judge_baseline();
    field_word(&fields, "baseline", baseline ? "ready" : judged ? "learning" : "none");
    if (baseline) {
        field_number(&fields, "usual_memory", baseline_usual(baseline, MEASURE_MEMORY));
        field_number(&fields, "usual_temporary", baseline_usual(baseline, MEASURE_TEMPORARY));
        field_number(&fields, "usual_ms", baseline_usual(baseline, MEASURE_TIME));
    }
    journal_add("start", &fields);
}
