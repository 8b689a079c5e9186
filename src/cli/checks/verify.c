/* berm verify. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/children.h"
#include "base/diag.h"
#include "cli/cli.h"
#include "policy/units.h"
#include "scan/scan.h"
#include "verify/probe/look.h"
#include "verify/probe/reach.h"
#include "verify/record.h"
#include "verify/trial/launcher.h"
#include "verify/trial/trial.h"

enum {
    DEFAULT_TIMEOUT_MS = 20000,
    PROBES_MAX = 64,
};

struct request {
    bool json, sarif, lab, exec;
    const char *record, *against, *claims, *timeout;
    strings probes;
    strings command; /* the launcher, or what --exec becomes */
};

static int unknown_option(const char *word) {
    strings names =
        str_split("--json --sarif --lab --exec --record --against --claims --probe --timeout", ' ');
    const char *near = str_nearest(word, &names);
    if (word[0] != '-')
        return fail("'%s' is not an option\na launcher follows --, as in: berm verify -- %s ...",
                    shown(word), shown(word));
    return fail("unknown option %s\n%s%s", shown(word),
                near ? "did you mean " : "see: ", near ? near : "berm verify --help");
}

static int take_option(char ***args, struct request *request) {
    const char *probe = NULL;
    const struct {
        const char *name;
        bool *flag;
        const char **value;
    } options[] = {
        {"--json", &request->json, NULL},
        {"--sarif", &request->sarif, NULL},
        {"--lab", &request->lab, NULL},
        {"--exec", &request->exec, NULL},
        {"--record", NULL, &request->record},
        {"--against", NULL, &request->against},
        {"--claims", NULL, &request->claims},
        {"--timeout", NULL, &request->timeout},
        {"--probe", NULL, &probe},
    };
    const char *word = *(*args)++;
    ARRAY_EACH (option, options) {
        const char *rest = str_after(word, option->name);
        if (!rest || (*rest && (*rest != '=' || option->flag)))
            continue;
        if (option->flag) {
            *option->flag = true;
            return 0;
        }
        if (*option->value)
            return fail("%s is given twice", option->name);
        *option->value = *rest ? rest + 1 : **args && !str_eq(**args, "--") ? *(*args)++ : "";
        if (probe)
            VEC_PUSH(&request->probes, probe);
        return **option->value ? 0
                               : fail("%s needs a value\nsee: berm verify --help", option->name);
    }
    return unknown_option(word);
}

static int parse(char **args, struct request *request) {
    while (*args && !str_eq(*args, "--"))
        if (take_option(&args, request) < 0)
            return -1;
    bool has_dashes = *args != NULL;
    for (args += has_dashes; *args; args++)
        VEC_PUSH(&request->command, *args);
    if (request->json && request->sarif)
        return fail("give --json or --sarif, not both");
    if (request->record && request->against)
        return fail("give --record or --against, not both");
    if (request->exec && request->command.count == 0)
        return fail("--exec needs a command\nfor example: berm verify --exec -- agent");
    if (has_dashes && request->command.count == 0)
        return fail("no launcher follows --\nfor example: berm verify -- berm run");
    if ((request->lab || request->timeout) && (request->exec || request->command.count == 0))
        return fail("%s is for a launcher\nfor example: berm verify --lab -- berm run",
                    request->lab ? "--lab" : "--timeout");
    if (request->probes.count > PROBES_MAX)
        return fail("--probe can be given %d times at most", PROBES_MAX);
    const char *daemon = request->lab ? launcher_daemon(&request->command) : NULL;
    if (daemon)
        return fail("--lab cannot test %s, which hands the work to a daemon outside the lab\n"
                    "leave out --lab, and name real targets with --probe HOST:PORT",
                    daemon);
    return 0;
}

static const char *look_inside(const targets *named, struct workload *workload) {
    static const char *const places[RUNTIME_COUNT] = {
        [RUNTIME_OTHER] = "no sandbox that berm knows",
        [RUNTIME_DOCKER] = "a container",
        [RUNTIME_KUBERNETES] = "a Kubernetes pod",
        [RUNTIME_BUBBLEWRAP] = "bubblewrap",
        [RUNTIME_SRT] = "srt",
        [RUNTIME_CODEX] = "Codex's sandbox",
        [RUNTIME_BERM] = "berm's sandbox",
    };
    struct brief brief = {.nonce = "", .scratch = "", .project = "", .targets = *named};
    struct scene scene;
    scene_survey(&scene, &brief, workload);
    look_at_everything(&scene);
    return str_fmt("this process, as user %u, in %s", geteuid(), places[workload->runtime]);
}

static int look_through_launcher(const struct request *request, const targets *named,
                                 struct workload *workload) {
    uint64_t timeout = DEFAULT_TIMEOUT_MS;
    if (request->timeout && (!parse_duration(request->timeout, &timeout) || timeout > INT32_MAX))
        return fail("--timeout takes a time such as 90s, not '%s'", shown(request->timeout));
    workload->runtime = launcher_runtime(&request->command);
    int outcome = trial_run(
        &(struct trial_job){request->command, request->lab, *named, .timeout_ms = (int64_t)timeout},
        workload);
    if (outcome == TRIAL_DONE)
        launcher_add_versions(&request->command, workload);
    if (outcome <= TRIAL_DONE)
        return outcome;
    const char *why = diag_message();
    say("%s", why);
    workload->facts.count = 0;
    workload_add(workload,
                 (struct fact){FACT_NOTE, keep_copy(why, strcspn(why, "\n")),
                               .fix =
                                   "each {} becomes the probe's path: the launcher must show that "
                                   "file, run it, pass on its output and end within --timeout",
                               .checks = PROBED_CHECKS, .status = STATUS_UNKNOWN});
    return outcome;
}

/* Each check gets one finding, so a setting's file becomes part of the evidence. */
static void add_agent_settings(struct workload *workload) {
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    struct workload agents = {0};
    if (!cwd || !scan_agent_settings(repository_around(str_dup(cwd)) ?: str_dup(cwd), &agents))
        return;
    const check_set wanted = CHECK_BIT(CHECK_HOST_COMMAND) | CHECK_BIT(CHECK_HARNESS_WEAK);
    workload->examined |= wanted;
    results found = checks_judge(&agents);
    VEC_EACH (result, &found)
        if (wanted & CHECK_BIT(result->check))
            workload_add(workload,
                         (struct fact){
                             FACT_NOTE, result->evidence, .fix = result->fix,
                             .via = result->origin.file && result->origin.line
                                        ? str_fmt("%s:%u", result->origin.file, result->origin.line)
                                        : result->origin.file,
                             .checks = CHECK_BIT(result->check), .status = result->status});
}

static int verify(const struct request *request) {
    struct claims claims = {0};
    struct verification before = {0}, now = {0};
    struct workload workload = {0};
    targets named = {0};
    strings launcher = request->exec ? (strings){0} : request->command;
    if ((request->claims && claims_load(request->claims, &claims) < 0) ||
        (request->against && verification_read(request->against, &before) < 0))
        return -1;
    VEC_EACH (probe, &request->probes)
        if (targets_add_named(&named, *probe) < 0)
            return -1;
    if (request->record || request->against)
        fingerprint_take(&now, &launcher, request->lab);
    now.subject = launcher.count ? launcher_text(&launcher) : look_inside(&named, &workload);
    int outcome = launcher.count ? look_through_launcher(request, &named, &workload) : TRIAL_DONE;
    if (outcome < 0)
        return -1;
    if (outcome == TRIAL_DONE)
        add_agent_settings(&workload);

    results list = checks_judge(&workload);
    /* No claim makes up for a probe that did not run. */
    claims_apply(outcome == TRIAL_DONE ? &claims : NULL, &list);
    for (enum check_id id = 0; id < CHECK_COUNT; id++)
        VEC_PUSH(&now.findings, checks_merge(&workload, &list, id));
    if (request->record && outcome == TRIAL_DONE && verification_write(&now, request->record) < 0)
        return -1;
    struct check_report *report = check_report_open(
        &(struct report_options){request->json    ? REPORT_JSON
                                 : request->sarif ? REPORT_SARIF
                                                  : REPORT_TEXT,
                                 request->exec ? stderr : stdout, .subject = now.subject});
    check_report_add_results(report, &workload, &now.findings);
    if (request->against && outcome == TRIAL_DONE)
        verification_compare(&before, &now, report);
    return (int)check_report_close(report);
}

int command_verify(char **args) {
    struct request request = {0};
    int code = parse(args, &request) < 0 ? -1 : verify(&request);
    if (code < 0) {
        say("%s", diag_message());
        return VERDICT_BAD_INPUT;
    }
    if (!request.exec || code == VERDICT_BAD_INPUT)
        return code;
    if (code == VERDICT_FAIL) {
        say("did not start %s: a check failed", shown(request.command.at[0]));
        return code;
    }
    children_restore();
    execvp(request.command.at[0], (char *const *)request.command.at);
    code = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    say("%s: %m", shown(request.command.at[0]));
    return code;
}
