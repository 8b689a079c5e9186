/* berm log and berm report. */
#include <stdio.h>

#include "base/diag.h"
#include "cli/logs/inspect.h"
#include "report/html.h"
#include "report/text.h"

enum {
    EXIT_DAMAGED = 1
};

static int stream(const struct places *places, const char *id, bool json, bool follow) {
    struct log_reader reader;
    if (log_open(places, id, &reader) < 0)
        return -1;
    reader.follow = follow;
    struct tree tree = {0};
    while (!ferror(stdout) && log_next(&reader)) {
        if (json)
            puts(reader.line);
        else
            print_event(log_event(&reader), &tree);
    }
    tree_free(&tree);
    reader.quiet = ferror(stdout);
    log_close(&reader);
    if (ferror(stdout))
        return fail("cannot write to stdout");
    return reader.damaged ? EXIT_DAMAGED : 0;
}

int command_log(char **args) {
    const char *json = NULL;
    const char *follow = NULL;
    const struct inspect_option options[] = {
        {"--json", NULL, &json}, {"--follow", NULL, &follow}, {"-f", NULL, &follow}, {0}};
    struct inspection inspection;
    const char *id = NULL;
    if (inspection_load("log", args, options, true, &inspection) < 0 ||
        inspection_run(&inspection, &id) < 0)
        return -1;
    if (json || follow)
        return stream(&inspection.places, id, json != NULL, follow != NULL);
    struct summary summary;
    if (summary_read(&inspection.places, id, &summary) < 0)
        return -1;
    print_summary(&summary);
    summary_free(&summary);
    return summary.damaged ? EXIT_DAMAGED : 0;
}

int command_report(char **args) {
    const char *path = NULL;
    const struct inspect_option options[] = {
        {"-o", "FILE", &path}, {"--output", "FILE", &path}, {0}};
    struct inspection inspection;
    const char *id = NULL;
    struct summary summary;
    if (inspection_load("report", args, options, true, &inspection) < 0)
        return -1;
    if (!path)
        return fail("berm report needs a file to write\nfor example: berm report -o report.html");
    if (inspection_run(&inspection, &id) < 0 || summary_read(&inspection.places, id, &summary) < 0)
        return -1;
    AUTO_BUF struct buf page = {0};
    html_report(&summary, &page);
    summary_free(&summary);
    return write_output(path, &page);
}
