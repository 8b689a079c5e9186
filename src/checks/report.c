#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/shortage.h"
#include "checks/writer.h"

static void flush_out(struct check_report *report) {
    fwrite(buf_str(&report->out), 1, report->out.size, report->options.out);
    buf_drop_front(&report->out, report->out.size);
}

struct check_report *check_report_open(const struct report_options *options) {
    static const struct writer *const writers[] = {
        [REPORT_TEXT] = &text_writer, [REPORT_JSON] = &json_writer, [REPORT_SARIF] = &sarif_writer};
    struct check_report *report = xalloc(sizeof(*report));
    report->options = *options;
    report->writer = writers[options->format];
    time_t now = time(NULL);
    struct tm parts;
    strftime(report->time, sizeof(report->time), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    gethostname(report->host, sizeof(report->host) - 1);
    report->writer->begin(report);
    return report;
}

static void write_finding(struct check_report *report, const char *workload,
                          const struct result *result) {
    report->writer->finding(report, workload, result);
    report->reported |= CHECK_BIT(result->check);
    report->counts[result->status]++;
    report->written++;
    flush_out(report);
}

void check_report_add_results(struct check_report *report, const struct workload *workload,
                              const results *list) {
    check_set to_merge = 0;
    report->workloads++;
    report->examined |= workload->examined;
    VEC_EACH (result, list) {
        if (result->origin.file)
            write_finding(report, workload->name, result);
        else
            to_merge |= CHECK_BIT(result->check);
    }
    /* The worst come first. */
    results merged = {0};
    for (enum check_id id = 0; id < CHECK_COUNT; id++)
        if (to_merge & CHECK_BIT(id))
            VEC_PUSH(&merged, checks_merge(workload, list, id));
    for (int status = STATUS_FAIL; status >= 0; status--)
        VEC_EACH (result, &merged)
            if ((int)result->status == status)
                write_finding(report, workload->name, result);
}

void check_report_add(struct check_report *report, const struct workload *workload) {
    results list = checks_judge(workload);
    claims_apply(report->options.claims, &list);
    check_report_add_results(report, workload, &list);
}

void check_report_error(struct check_report *report, struct origin origin, const char *cause) {
    enum {
        LIST_SIZE_MAX = 1 << 20
    };
    fflush(report->options.out);
    if (origin.file && origin.line)
        say("%s:%u: %s", shown(origin.file), origin.line, cause);
    else if (origin.file)
        say("%s: %s", shown(origin.file), cause);
    else
        say("%s", cause);
    report->errors++;
    if (report->writer->error && report->error_list.size < LIST_SIZE_MAX)
        report->writer->error(&report->error_list, origin, cause);
}

void check_report_remark(struct check_report *report, struct report_remark remark) {
    report->regressed |= str_eq(remark.kind, REMARK_REGRESSION);
    report->writer->remark(&report->remark_list, remark);
}

/* A check that found nothing passes only if all of the input could be read. */
static void write_the_rest(struct check_report *report) {
    for (enum check_id id = 0; id < CHECK_COUNT; id++) {
        if (!(report->examined & ~report->reported & CHECK_BIT(id)))
            continue;
        struct result result = {id, STATUS_PASS, checks[id].clear, "", {0}};
        if (report->errors)
            result = (struct result){id,
                                     STATUS_UNKNOWN,
                                     "nothing was found, but not all input could be read",
                                     "mend the files that could not be read",
                                     {0}};
        write_finding(report, NULL, &result);
    }
    for (enum check_id id = 0; id < CHECK_COUNT; id++)
        if (!(report->reported & CHECK_BIT(id)))
            write_finding(report, NULL,
                          &(struct result){id, STATUS_NOT_APPLICABLE, NOT_EXAMINED, "", {0}});
}

enum verdict_code check_report_close(struct check_report *report) {
    int shortage = shortage_since(0);
    if (shortage < 0)
        check_report_error(report, (struct origin){0},
                           str_fmt("not every file could be read: %s; %s", strerror(-shortage),
                                   shortage_fix(shortage)));
    write_the_rest(report);
    enum status verdict = STATUS_PASS;
    enum verdict_code code = VERDICT_PASS;
    if (report->counts[STATUS_FAIL] || report->regressed) {
        verdict = STATUS_FAIL;
        code = VERDICT_FAIL;
    } else if (report->counts[STATUS_UNKNOWN] || report->errors) {
        verdict = STATUS_UNKNOWN;
        code = VERDICT_UNKNOWN;
    }
    report->writer->end(report, verdict);
    flush_out(report);
    if (fflush(report->options.out) != 0 || ferror(report->options.out)) {
        say("cannot write the report: %m");
        clearerr(report->options.out);
        report->errors++;
    }
    if (report->errors)
        code = VERDICT_BAD_INPUT;
    buf_free(&report->out);
    buf_free(&report->last_unknown);
    buf_free(&report->error_list);
    buf_free(&report->remark_list);
    free(report);
    return code;
}
