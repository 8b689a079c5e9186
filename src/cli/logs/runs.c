/* berm runs. */
#include <stdio.h>

#include "audit/baseline/review.h"
#include "audit/log/fields.h"
#include "base/diag.h"
#include "changes/set.h"
#include "cli/logs/inspect.h"
#include "report/runs.h"

enum {
    RECENT = 20
};

struct listed_run {
    const struct logged_run *run;
    bool changes, anomalies; /* waiting */
};

static void print_json(const struct listed_run *listed) {
    const struct logged_run *run = listed->run;
    AUTO_BUF struct buf line = {0};
    buf_add_str(&line, "{\"time\":\"");
    add_time(&line, run->started);
    buf_add_byte(&line, '"');
    field_word(&line, "id", run->id);
    field_word(&line, "workspace", run->workspace);
    field_word(&line, "command", run->command);
    field_flag(&line, "running", run->running);
    if (run->ended) {
        field_number(&line, "code", run->code);
        field_number(&line, "ms", run->ms);
    }
    field_flag(&line, "changes_waiting", listed->changes);
    field_flag(&line, "anomalies_waiting", listed->anomalies);
    printf("%s}\n", line.data);
}

static const char *state_of(const struct listed_run *listed) {
    return str_fmt("%s%s%s", run_state(listed->run), listed->changes ? ", changes held" : "",
                   listed->anomalies ? ", anomalies" : "");
}

int command_runs(char **args) {
    const char *all = NULL;
    const char *running = NULL;
    const char *json = NULL;
    const char *workspace = NULL;
    const struct inspect_option options[] = {
        {"--all", NULL, &all}, {"--running", NULL, &running}, {"--json", NULL, &json}, {0}};
    struct inspection inspection;
    if (inspection_load("runs", args, options, false, &inspection) < 0 ||
        (inspection.workspace_option && inspection_workspace(&inspection, &workspace) < 0))
        return -1;
    logged_runs runs = runs_logged(&inspection.places);
    VEC(struct listed_run) newest_first = {0};
    size_t left_out = 0;
    int width = 0;
    for (size_t i = runs.count; i-- > 0;) {
        const struct logged_run *run = &runs.at[i];
        if ((workspace && !run_was_in(run, workspace)) || (running && !run->running))
            continue;
        struct listed_run listed = {run, run->ended && set_is_waiting(&inspection.places, run->id),
                                    review_waits(&inspection.places, run->id)};
        if (!all && !json && newest_first.count >= RECENT && !run->running && !listed.changes &&
            !listed.anomalies) {
            left_out++;
            continue;
        }
        VEC_PUSH(&newest_first, listed);
        int length = (int)strlen(state_of(&listed));
        width = length > width ? length : width;
    }
    if (left_out > 0)
        say("%zu older runs are listed by: berm runs --all", left_out);
    for (size_t i = newest_first.count; i-- > 0;) {
        const struct listed_run *listed = &newest_first.at[i];
        if (json)
            print_json(listed);
        else
            printf("%s  %s  %-*s  %s  %s\n", listed->run->id, local_time_text(listed->run->started),
                   width, state_of(listed), shown(listed->run->workspace), listed->run->command);
    }
    return 0;
}
