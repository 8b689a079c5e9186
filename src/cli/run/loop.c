/* berm loop: plan, then edit and validate on one session, which lands only once validate passes. */
#include <stdlib.h>

#include "base/diag.h"
#include "cli/cli.h"
#include "landing/session.h"
#include "landing/settle.h"
#include "policy/mode.h"
#include "supervisor/log/audit.h"
#include "supervisor/phase.h"

enum {
    RETRIES_USUAL = 3,
    RETRIES_MAX = 1000,
    EXIT_NOT_VALIDATED = 1,
    FIRST_FATAL_CODE = 124, /* a limit, a failure to start, or a signal */
};

struct loop_job {
    struct invocation invocation;
    const char *plan, *edit, *validate;
    unsigned long retries;
    bool online;
    struct change_set model; /* names the session */
    struct buf planned, feedback;
    int stopped_by;
};

static int parse(char **args, struct loop_job *job) {
    const char *retries = NULL;
    if (take_value(args, "--plan", &job->plan) < 0 || take_value(args, "--edit", &job->edit) < 0 ||
        take_value(args, "--validate", &job->validate) < 0 ||
        take_value(args, "--retries", &retries) < 0)
        return -1;
    job->online = take_switch(args, "--validate-online");
    struct invocation *invocation = &job->invocation;
    if (invocation_load(args, OPERANDS_ANYWHERE, invocation) < 0 ||
        refuse_operands("loop", &invocation->operands) < 0)
        return -1;
    if (!job->edit || !job->validate || !*str_trim(job->validate))
        return fail("berm loop needs --edit CMD and --validate CMD\nsee: berm loop --help");
    char *end = NULL;
    job->retries = retries ? strtoul(retries, &end, 10) : RETRIES_USUAL;
    if (retries && (end == retries || *end || job->retries > RETRIES_MAX))
        return fail("--retries: '%s' is not a number from 0 to %d", shown(retries), RETRIES_MAX);
    VEC_EACH (flag, &invocation->flags)
        if (flag->key == KEY_LIVE || flag->key == KEY_PHASE)
            return fail("berm loop chooses where writes go by itself\nleave %s out", flag->origin);
    const char *session = policy_value(&invocation->policy, KEY_SESSION);
    job->model = (struct change_set){
        .dir = -1,
        .workspace = invocation->policy.workspace,
        .session = session ? session : str_fmt("loop-%.6s", new_set_id(&invocation->places))};
    return 0;
}

static int run_phase(struct loop_job *job, const char *phase, const char *command) {
    struct policy policy = job->invocation.policy;
    policy.in_force = (settings){0};
    VEC_EACH (setting, &job->invocation.policy.in_force)
        if (setting->key != KEY_LIVE && setting->key != KEY_FAIL_ON)
            VEC_PUSH(&policy.in_force, *setting);
    VEC_PUSH(&policy.in_force, {KEY_SESSION, job->model.session, "berm loop"});
    VEC_PUSH(&policy.in_force, {KEY_PHASE, phase, "berm loop"});
    /* Every edit holds its changes, so `held` is judged at the end. */
    if (fails_on(&job->invocation.policy, "anomaly"))
        VEC_PUSH(&policy.in_force, {KEY_FAIL_ON, "anomaly", "--fail-on"});
    struct phase_job run = {&job->invocation.places, &policy, .command = command};
    if (str_eq(phase, "plan")) {
        run.kept[0] = &job->planned;
    } else if (str_eq(phase, "edit")) {
        VEC_PUSH(&run.files, {"BERM_PLAN", "/run/berm/plan", &job->planned});
        VEC_PUSH(&run.files, {"BERM_FEEDBACK", "/run/berm/feedback", &job->feedback});
    } else {
        buf_drop_front(&job->feedback, job->feedback.size);
        run.kept[0] = run.kept[1] = &job->feedback;
        policy_drop_profile(&policy);
        if (!job->online)
            policy_cut_off(&policy);
    }
    return phase_run(&run, &job->stopped_by);
}

/* Tells one state of the session from the next; 0 if there is none. */
static int64_t session_version(struct loop_job *job) {
    struct change_set session;
    bool found = session_open(&job->invocation.places, &job->model, LOCK_SH, &session) == 0 &&
                 session.dir >= 0;
    set_close(&session);
    return found ? session.began : 0;
}

static bool has_attempt(struct loop_job *job) {
    struct change_set session;
    bool found = session_open(&job->invocation.places, &job->model, LOCK_SH, &session) == 0 &&
                 session.dir >= 0 && !set_is_empty(&session);
    set_close(&session);
    return found;
}

static int give_up(struct loop_job *job, const char *why, int code) {
    const char *name = shown(str_shell_word(job->model.session));
    if (has_attempt(job))
        say("%s, so nothing has landed\nthe last attempt: berm diff %s    take it all the same: "
            "berm apply %s",
            why, name, name);
    else
        say("%s, so nothing has landed", why);
    return job->stopped_by ? 128 + job->stopped_by : code;
}

static int land_validated(struct loop_job *job, int64_t version) {
    const struct policy *policy = &job->invocation.policy;
    const struct places *places = &job->invocation.places;
    struct change_set session;
    if (session_open(places, &job->model, LOCK_SH, &session) < 0)
        return -1;
    set_close(&session);
    if (!session.folder || set_lock(&session, LOCK_EX) < 0 || session.kind != SET_WAITING ||
        session.began != version) {
        set_close(&session);
        return give_up(job, "another berm changed the session meanwhile", EXIT_NOT_VALIDATED);
    }
    bool hold = policy_is_on(policy, KEY_HOLD);
    struct settlement settlement = {.review = {places, &session, .judge = true},
                                    .reach = hold ? LAND_NOTHING : LAND_ORDINARY};
    settlement.review.strict = str_eq(policy_value(policy, KEY_GATE), "strict");
    settings secrets = policy_list(policy, KEY_SECRET);
    VEC_EACH (name, &secrets) {
        const char *value = getenv(name->value);
        if (value && *value) /* or it comes from a config, and only the phases know it */
            VEC_PUSH(&settlement.review.secrets, value);
    }
    settlement.review.all_secrets =
        settlement.review.secrets.count == secrets.count && !policy_value(policy, KEY_SESSION);
    if (settle_and_log(&settlement) < 0)
        return -1;
    if (settlement.left == 0)
        notice("validate passed; applied %zu change%s", settlement.landed,
               settlement.landed == 1 ? "" : "s");
    settlement_tell(&settlement, hold ? "validate passed, and --hold asks for review" : NULL);
    return settlement.left > 0 && fails_on(policy, "held") ? EXIT_FAIL_ON : 0;
}

static int run_loop(struct loop_job *job) {
    int code = job->plan ? run_phase(job, "plan", job->plan) : 0;
    if (code != 0 || job->stopped_by)
        return code < 0 ? -1 : give_up(job, str_fmt("plan ended with %d", code), code);
    for (unsigned long attempt = 1; attempt <= job->retries + 1; attempt++) {
        if ((code = run_phase(job, "edit", job->edit)) < 0)
            return -1;
        if (code >= FIRST_FATAL_CODE || job->stopped_by ||
            (code == EXIT_FAIL_ON && fails_on(&job->invocation.policy, "anomaly")))
            return give_up(job, str_fmt("edit ended with %d", code), code);
        int64_t version = session_version(job);
        if ((code = run_phase(job, "validate", job->validate)) < 0)
            return -1;
        if (code == EXIT_BERM_FAILED || job->stopped_by)
            return give_up(job, str_fmt("validate ended with %d", code), code);
        if (code == 0)
            return land_validated(job, version);
        notice("validate failed with %d, on attempt %lu of %lu", code, attempt, job->retries + 1);
    }
    return give_up(job, "validate never passed", EXIT_NOT_VALIDATED);
}

int command_loop(char **args) {
    struct loop_job job = {0};
    int code = parse(args, &job) < 0 ? -1 : run_loop(&job);
    buf_free(&job.planned);
    buf_free(&job.feedback);
    return code;
}
