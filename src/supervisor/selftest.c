/* The test has a workspace and a state folder of its own, so it leaves no run, log or baseline. It
 * takes the keys that shape the boundary. Grants are checked in every run, by sandbox/boundary.c.
 */
#include "supervisor/selftest.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "checks/checks.h"
#include "state/state.h"
#include "supervisor/supervisor.h"
#include "verify/trial/trial.h"

enum {
    TIMEOUT_MS = 120000
};

/* A test with --live says nothing about the gate, so it stands only for other such runs. */
#define WITHOUT_GATE "live\n"

static const struct record_type passed_record = {"selftest", 1};

static const enum key_id taken_keys[] = {KEY_READ,  KEY_HIDE,  KEY_ENV,           KEY_NET,
                                         KEY_ALLOW, KEY_DENY,  KEY_ALLOW_PRIVATE, KEY_NOTIFY,
                                         KEY_LIVE,  KEY_AUDIT, KEY_ALLOW_NESTED};

struct selftest {
    struct places places;
    struct policy policy;
};

static bool is_under_test;

static void add_identity(struct buf *stamp, const char *name, const char *path) {
    struct stat info = {0};
    (void)stat(path, &info);
    buf_printf(stamp, "%s %ju %jd %jd.%09ld\n", name, (uintmax_t)info.st_ino,
               (intmax_t)info.st_size, (intmax_t)info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
}

static void make_stamp(const struct plan *plan, struct buf *stamp) {
    struct utsname system = {0};
    uname(&system);
    buf_printf(stamp, "kernel %s %s\n", system.release, system.version);
    add_identity(stamp, "berm", "/proc/self/exe");
    const char *policies[] = {SYSTEM_POLICY, user_policy_path(plan->places)};
    ARRAY_EACH (path, policies)
        if (strings_have(&plan->policy->files, *path))
            add_identity(stamp, "policy", *path);
}

static bool has_passed(const struct plan *plan, const struct buf *stamp) {
    AUTO_BUF struct buf stored = {0};
    if (record_read(plan->places->state, &passed_record, &stored) < 0)
        return false;
    const char *rest = str_after(buf_str(&stored), stamp->data);
    return rest && (!*rest || (plan->live && str_eq(rest, WITHOUT_GATE)));
}

/* In a child, whose folder is the scratch repository. */
static void start_sandbox(void *context, const char *probe) {
    struct selftest *test = context;
    struct plan plan;
    struct outcome outcome;
    is_under_test = true;
    diag_set_quiet(true);
    test->policy.workspace = test->policy.cwd = path_parent(probe);
    if (plan_make(&test->places, &test->policy, PLAN_TO_RUN, &plan) < 0 ||
        supervise(&plan, (char *const *)(const char *[]){probe, NULL}, &outcome) < 0) {
        say("%s", diag_message());
        _exit(EXIT_BERM_FAILED);
    }
    if (outcome.exec_error)
        say("%s: %s", shown(probe), strerror(outcome.exec_error));
    _exit(outcome.status != 0 || outcome.exec_error);
}

static struct policy policy_to_test(const struct plan *plan) {
    struct policy policy = {0};
    VEC_EACH (setting, &plan->policy->in_force) {
        struct setting copy = *setting;
        /* The test must not write to the user's folders, nor ask package managers for presets. */
        if (copy.key == KEY_WRITE)
            copy.key = KEY_READ;
        if (copy.key == KEY_ALLOW && copy.value[0] == '@')
            copy.value = keys[KEY_ALLOW].tightest;
        ARRAY_EACH (key, taken_keys)
            if (copy.key == *key)
                VEC_PUSH(&policy.in_force, copy);
    }
    if (plan->live)
        VEC_PUSH(&policy.in_force, (struct setting){KEY_LIVE, "true", "--live"});
    return policy;
}

/* Returns a trial_outcome, with what got through in `holes`. */
static int try_once(const struct plan *plan, bool in_state, strings *holes) {
    const char *folder = path_join(plan->places->state, "selftest.scratch");
    struct selftest test = {*plan->places, policy_to_test(plan)};
    test.places.state = test.places.state_as_spelled = path_join(folder, "state");
    int error = remove_tree(AT_FDCWD, folder) ?: make_folders(test.places.state, S_IRWXU);
    if (error < 0)
        return fail_errno(error, "cannot make %s: %m", shown(folder));
    struct stat workspace = {0};
    (void)stat(plan->workspace, &workspace);
    struct workload workload = {.runtime = RUNTIME_BERM};
    int outcome = trial_run(
        &(struct trial_job){.timeout_ms = TIMEOUT_MS,
                            .start = start_sandbox,
                            .context = &test,
                            .folder = in_state ? folder : NULL,
                            .hidden_folder = test.places.state,
                            .loopback_only = policy_list(plan->policy, KEY_ALLOW_PRIVATE).count > 0,
                            .owner = workspace.st_uid,
                            .group = workspace.st_gid},
        &workload);
    (void)remove_tree(AT_FDCWD, folder);
    *holes = (strings){0};
    results found = checks_judge(&workload);
    VEC_EACH (result, &found)
        if (result->status == STATUS_FAIL &&
            !(plan->live && result->check == CHECK_WRITABLE_TRIGGER))
            strings_add_once(holes, str_fmt("%s: %s", checks[result->check].id, result->evidence));
    return outcome;
}

static int run_selftest(struct plan *plan, struct buf *stamp) {
    strings holes = {0};
    int outcome = try_once(plan, true, &holes);
    /* The state folder may be noexec, or too small for the probe. */
    bool in_state = outcome == TRIAL_DONE || outcome == TRIAL_BROKEN || holes.count > 0;
    if (!in_state)
        outcome = try_once(plan, false, &holes);
    /* The decoy's free port may have been the very one that a rule opens. */
    if (holes.count > 0 && policy_list(plan->policy, KEY_ALLOW_PRIVATE).count > 0)
        outcome = try_once(plan, in_state, &holes);
    if (holes.count > 0 || outcome == TRIAL_BROKEN)
        return fail("the sandbox failed its self-test, so nothing was run\n%s\n"
                    "please report this, with the output of: uname -a; berm verify -- berm run",
                    holes.count ? strings_join(&holes, "\n") : str_dup(diag_message()));
    /* The run is refused later, so that it can first say why no sandbox can be built here. */
    if (outcome != TRIAL_DONE) {
        const char *why = str_dup(diag_message());
        plan->untested = strstr(why, "berm: ") ? strstr(why, "berm: ") + strlen("berm: ") : why;
        return 0;
    }
    buf_add_str(stamp, plan->live ? WITHOUT_GATE : "");
    (void)record_write(plan->places->state, &passed_record, stamp);
    return 0;
}

int selftest_if_due(struct plan *plan) {
    if (is_under_test)
        return 0;
    AUTO_BUF struct buf stamp = {0};
    make_stamp(plan, &stamp);
    if (has_passed(plan, &stamp))
        return 0;
    /* Of many runs that start at once, one tests and the others wait. */
    AUTO_CLOSE int lock = open(path_join(plan->places->state, "selftest.lock"),
                               O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0) {
        plan->untested = str_fmt("cannot take its lock in %s: %m", shown(plan->places->state));
        return 0;
    }
    int result = has_passed(plan, &stamp) ? 0 : run_selftest(plan, &stamp);
    (void)flock(lock, LOCK_UN);
    return result;
}
