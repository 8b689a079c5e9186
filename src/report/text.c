#include "report/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "audit/wording.h"
#include "base/diag.h"
#include "report/concern.h"

enum {
    INDENT_MAX = 40,
    NAME_COLUMN_MAX = 48,
    LINE_MOST = 300
};

static const struct section {
    enum list_id id;
    const char *title;
    size_t most;
} before_tree[] =
    {
        {LIST_ANOMALIES, "Anomalies", 100},
        {LIST_LIMITS, "Limits", 20},
        {LIST_WARNINGS, "Warnings", 20},
},
  after_tree[] = {
      {LIST_BLOCKED, "Blocked", 50},
      {LIST_DESTINATIONS, "Connections", 50},
      {LIST_LOOKUPS, "Lookups", 30},
      {LIST_NOTABLE, "Changes to know of", 100},
      {LIST_CHANGES, "Changes", 15},
      {LIST_STRAY, "Written in grants, or outside the outputs", 30},
      {LIST_WRITES, "Left in private folders", 10},
};

const char *item_remarks(enum list_id id, const struct item *item) {
    strings parts = {0};
    bool network = id == LIST_BLOCKED || id == LIST_DESTINATIONS;
    bool files = id >= LIST_NOTABLE;
    if (item->unusual)
        VEC_PUSH(&parts, "NEW");
    if (id == LIST_LOOKUPS && item->flagged)
        VEC_PUSH(&parts, "refused");
    if (*item->kind)
        VEC_PUSH(&parts, item->kind);
    if (*item->word && id != LIST_WRITES)
        VEC_PUSH(&parts, network ? str_fmt("by %s", item->word) : item->word);
    if (item->count > 1 && (!files || !str_eq(item->word, "undone")))
        VEC_PUSH(&parts, counted(item->count, files ? "file" : "time", NULL));
    if (id == LIST_DESTINATIONS)
        VEC_PUSH(&parts, str_fmt("sent %s, received %s", bytes_text(item->bytes).text,
                                 bytes_text(item->received).text));
    else if (item->bytes > 0)
        VEC_PUSH(&parts, str_dup(bytes_text(item->bytes).text));
    if (*item->detail)
        VEC_PUSH(&parts, id == LIST_ANOMALIES ? str_fmt("from %s", item->detail) : item->detail);
    return strings_join(&parts, ", ");
}

static void print_section(const struct summary *summary, const struct section *section) {
    const struct list *list = &summary->lists[section->id];
    if (list->items.count == 0)
        return;
    printf("\n%s\n", section->title);
    size_t listed = list->items.count < section->most ? list->items.count : section->most;
    size_t width = 0;
    for (size_t i = 0; i < listed; i++) {
        size_t length = strlen(list->items.rows[i]->name);
        width = length > width && length <= NAME_COLUMN_MAX ? length : width;
    }
    uint64_t more = list->total;
    for (size_t i = 0; i < listed; i++) {
        const struct item *item = list->items.rows[i]->value;
        const char *remarks = item_remarks(section->id, item);
        printf("  %-*s%s%s\n", *remarks ? (int)width : 0, list->items.rows[i]->name,
               *remarks ? "  " : "", remarks);
        more -= item->count;
    }
    if (more > 0)
        printf("  and %" PRIu64 " more\n", more);
}

static int indent_of(const struct node *node) {
    return 2 * (int)(node->depth < INDENT_MAX ? node->depth : INDENT_MAX);
}

static void print_tree(const struct tree *tree) {
    if (tree->programs > 0)
        printf("\nPrograms (%" PRIu64 ")\n", tree->programs);
    for (const struct node *node = &tree->root; (node = tree_next(node));) {
        /* berm's own words come first, where a command line cannot imitate them. */
        if (node->count > 1)
            printf("%9" PRIu64 "x", node->count);
        else
            printf("%9" PRIu64 " ", node->pid);
        printf(" %-4s%*s%s\n",
               node->unusual   ? "NEW"
               : node->entered ? "exec"
                               : "",
               indent_of(node) - 1, "", node->label);
    }
}

static void print_figure(const char *name, struct amount_text value, struct amount_text usual,
                         bool has_usual) {
    printf("  %-10s %s", name, value.text);
    printf(has_usual ? " (usual: %s)\n" : "\n", usual.text);
}

void print_summary(const struct summary *summary) {
    const struct logged_run *run = &summary->run;
    enum concern concern;
    printf("Run %s: %s\n", run->id, summary_verdict(summary, &concern));
    printf("  command    %s\n  workspace  %s\n  started    %s\n  status     %s%s%s\n", run->command,
           shown(run->workspace), local_time_text(run->started), run_state(run),
           summary->error ? ": " : "", summary->error ? summary->error : "");
    bool ready = str_eq(summary->baseline, "ready");
    if (run->ended)
        print_figure("time", duration_text(run->ms), duration_text(summary->usual_ms), ready);
    const char *const names[] = {"memory", "temporary"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (summary->peaks[i] > 0)
            print_figure(names[i], bytes_text(summary->peaks[i]), bytes_text(summary->usual[i]),
                         ready);
    if (summary->live)
        printf("  changes    live, so only held ones are logged: %" PRIu64 "\n", summary->held);
    else if (summary->landed || summary->held)
        printf("  changes    %" PRIu64 " landed, %" PRIu64 " held\n", summary->landed,
               summary->held);
    ARRAY_EACH (section, before_tree)
        print_section(summary, section);
    print_tree(&summary->tree);
    ARRAY_EACH (section, after_tree)
        print_section(summary, section);
}

static void add_members(struct buf *line, const struct json_object *event) {
    static const char *const names[] = {"limit",   "action",  "outcome",  "kind",   "name", "path",
                                        "channel", "message", "decision", "reason", "error"};
    ARRAY_EACH (name, names) {
        const char *text = event_text(event, *name);
        if (*text && !(event_is(event, "anomaly") && str_eq(*name, "kind"))) {
            buf_add_str(line, line->size ? " " : "");
            add_brief(line, text, LINE_MOST);
        }
    }
}

void print_event(const struct json_object *event, struct tree *tree) {
    AUTO_BUF struct buf line = {0};
    if (event_is(event, "sample") || event_is(event, "end"))
        return;
    if (event_is(event, "exec"))
        buf_printf(&line, "%*s", indent_of(tree_add(tree, event)) - 2, "");
    if (event_is(event, "exec") || event_is(event, "start")) {
        add_command(&line, event, LINE_MOST);
    } else {
        if (event_is(event, "exit"))
            buf_printf(&line, "%" PRIu64, event_number(event, "code"));
        if ((event_is(event, "connect") || event_is(event, "dns")) && !event_flag(event, "allowed"))
            buf_add_str(&line, event_is(event, "dns") ? "refused" : "blocked ");
        if (event_is(event, "connect") || event_is(event, "close"))
            add_destination(&line, event);
        if (event_is(event, "close"))
            buf_printf(&line, " sent %s, received %s", bytes_text(event_number(event, "sent")).text,
                       bytes_text(event_number(event, "received")).text);
        add_members(&line, event);
    }
    if (event_count(event) > 1)
        buf_printf(&line, " (%" PRIu64 " like this)", event_count(event));
    AUTO_BUF struct buf type = {0};
    add_brief(&type, event_text(event, "type"), 20);
    char clock[16] = "";
    time_t seconds = (time_t)(event_time(event) / 1000);
    struct tm local;
    if (localtime_r(&seconds, &local))
        (void)strftime(clock, sizeof(clock), "%T", &local);
    printf("%s  %-10s %s\n", clock, type.data, buf_str(&line));
}
