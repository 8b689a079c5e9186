/* berm review and berm baseline. */
#include "audit/baseline/review.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "audit/log/fields.h"
#include "base/diag.h"
#include "base/fs.h"
#include "cli/logs/inspect.h"
#include "report/summary.h"

enum {
    EXIT_WAITING = 1
};

static int find_review(const reviews *all, const char *prefix, const struct review **found) {
    strings ids = {0};
    VEC_EACH (review, all)
        if (str_after(review->id, prefix)) {
            VEC_PUSH(&ids, shown(review->id));
            *found = review;
        }
    if (ids.count > 1)
        return fail("'%s' fits several runs: %s\ngive more of the ID", shown(prefix),
                    strings_join(&ids, ", "));
    if (ids.count == 0)
        return fail("no run with the ID '%s' has anomalies waiting\nsee: berm review --all",
                    shown(prefix));
    if ((*found)->running)
        return fail("run %s is still going on, and may add anomalies\nwait until it has ended",
                    ids.at[0]);
    return 0;
}

static int decide(const struct places *places, const char *prefix, bool accept, const char *given) {
    reviews all = reviews_waiting(places);
    const struct review *review = NULL;
    if (find_review(&all, prefix, &review) < 0)
        return -1;
    strings cleared = {0};
    if ((accept ? review_accept(places, review, given, &all, &cleared)
                : review_dismiss(places, review)) < 0)
        return -1;
    strings messages = {0};
    VEC_EACH (anomaly, &review->anomalies)
        VEC_PUSH(&messages, anomaly->message);
    say("%s\n%s", accept ? "accepted as usual:" : "dismissed; these will be flagged again:",
        strings_join(&messages, "\n"));
    if (cleared.count > 0)
        say("that also clears: %s", strings_join(&cleared, ", "));
    return 0;
}

static void print_review(const struct review *review) {
    const struct baseline *lines = &review->lines;
    printf("%s  %s  %s  %s\n", shown(review->id), local_time_text((int64_t)review->time * 1000),
           shown(lines->command ? lines->workspace : "?"),
           shown(lines->command ? lines->command : "?"));
    VEC_EACH (anomaly, &review->anomalies)
        printf("    %s\n", shown(anomaly->message));
}

static void add_review_json(const struct review *review, struct buf *out) {
    VEC_EACH (anomaly, &review->anomalies) {
        buf_add_str(out, out->size ? ",{\"time\":\"" : "{\"time\":\"");
        add_time(out, (int64_t)review->time * 1000);
        buf_add_byte(out, '"');
        field_word(out, "run", review->id);
        field_word(out, "workspace", review->lines.workspace);
        field_word(out, "command", review->lines.command);
        field_word(out, "kind", anomaly->kind);
        field_word(out, "value", anomaly->value);
        if (!anomaly->value) {
            field_number(out, "value", anomaly->figure);
            field_number(out, "usual", anomaly->usual);
        }
        field_word(out, "message", anomaly->message);
        buf_add_byte(out, '}');
    }
}

/* `workspace` may be NULL. */
static int list_reviews(const struct places *places, const char *workspace, bool json) {
    reviews all = reviews_waiting(places);
    AUTO_BUF struct buf objects = {0};
    const char *last = NULL;
    size_t elsewhere = 0;
    VEC_EACH (review, &all) {
        if (workspace && review->lines.command && *review->lines.workspace &&
            !str_eq(review->lines.workspace, spelled(workspace))) {
            elsewhere++;
            continue;
        }
        last = shown(review->id);
        if (json)
            add_review_json(review, &objects);
        else
            print_review(review);
    }
    if (json)
        printf("{\"version\":1,\"anomalies\":[%s]}\n", buf_str(&objects));
    else if (last)
        printf("\nlook: berm log %s    accept: berm review --accept %s\n", last, last);
    else
        printf("nothing awaits review\n");
    (void)fflush(stdout);
    if (elsewhere > 0)
        say("other workspaces have %s to review: berm review --all",
            counted(elsewhere, "run", NULL));
    return last ? EXIT_WAITING : 0;
}

int command_review(char **args) {
    const char *accept = NULL;
    const char *dismiss = NULL;
    const char *json = NULL;
    const char *all = NULL;
    const char *given = NULL;
    const struct inspect_option options[] = {
        {"--accept", "ID", &accept}, {"--dismiss", "ID", &dismiss}, {"--baseline", "FILE", &given},
        {"--json", NULL, &json},     {"--all", NULL, &all},         {0}};
    struct inspection inspection;
    if (inspection_load("review", args, options, false, &inspection) < 0)
        return -1;
    if (accept && dismiss)
        return fail("give either --accept or --dismiss");
    if (given && !accept)
        return fail("--baseline names the file that --accept adds to\nadd: --accept ID");
    if (accept || dismiss)
        return decide(&inspection.places, accept ? accept : dismiss, accept != NULL, given);
    const char *workspace = NULL;
    if (!all && inspection_workspace(&inspection, &workspace) < 0 && inspection.workspace_option)
        return -1;
    return list_reviews(&inspection.places, workspace, json != NULL);
}

static int by_command(const void *a, const void *b) {
    const struct baseline *first = a;
    const struct baseline *second = b;
    int order = strcmp(first->command, second->command);
    return order ? order : strcmp(first->folder, second->folder);
}

static baselines baselines_of(const struct places *places, const char *workspace) {
    baselines found = {0};
    AUTO_CLOSEDIR DIR *dir = opendir(baselines_folder(places));
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        const char *path = path_join(baselines_folder(places), entry->d_name);
        AUTO_BUF struct buf text = {0};
        baselines list = {0};
        if (read_file_no_links(AT_FDCWD, path, BASELINE_FILE_MAX, &text) == 0 &&
            baselines_parse(path, &text, &list) >= 0 && list.count == 1 &&
            str_eq(list.at[0].workspace, spelled(workspace)))
            VEC_PUSH(&found, list.at[0]);
        else
            baselines_free(&list);
    }
    if (found.at)
        qsort(found.at, found.count, sizeof(*found.at), by_command);
    return found;
}

static int export_baselines(const baselines *list, const char *workspace, const char *path) {
    AUTO_BUF struct buf text = {0};
    baselines_export(list, &text);
    if (text.size == 0)
        return fail("no command has a baseline in %s yet\nrun one %d times first", shown(workspace),
                    LEARNING_RUNS);
    return write_output(path, &text);
}

int command_baseline(char **args) {
    const char *path = NULL;
    const char *forget = NULL;
    const struct inspect_option options[] = {
        {"-o", "FILE", &path}, {"--output", "FILE", &path}, {"--forget", NULL, &forget}, {0}};
    struct inspection inspection;
    const char *workspace = NULL;
    if (inspection_load("baseline", args, options, false, &inspection) < 0 ||
        inspection_workspace(&inspection, &workspace) < 0)
        return -1;
    baselines list = baselines_of(&inspection.places, workspace);
    int result = forget ? 0 : export_baselines(&list, workspace, path);
    for (size_t i = 0; forget && i < list.count; i++)
        if (unlink(baseline_path(&inspection.places, &list.at[i])) < 0 && errno != ENOENT)
            result = fail("cannot remove a baseline from %s: %m", shown(inspection.places.state));
    if (forget && result == 0)
        say("forgot %s of %s", counted(list.count, "baseline", NULL), shown(workspace));
    baselines_free(&list);
    return result;
}
