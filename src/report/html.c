#include "report/html.h"

#include <inttypes.h>

#include "audit/wording.h"
#include "base/diag.h"
#include "report/concern.h"
#include "report/text.h"

enum {
    ROWS_OPEN = 12,
    PROGRAMS_OPEN = 60,
    INDENT_MAX = 20
};

const char *html(const char *text) {
    AUTO_BUF struct buf out = {0};
    for (; *text; text++)
        if (strchr("<>&\"'", *text))
            buf_printf(&out, "&#%d;", *text);
        else
            buf_add_byte(&out, *text);
    return buf_keep(&out);
}

double html_span(const struct summary *summary) {
    int64_t span = summary->last_time - summary->run.started;
    return span > 0 ? (double)span : 1;
}

static void add_fact(struct buf *page, const char *name, const char *value, const char *usual) {
    buf_printf(page, "<div><dt>%s</dt><dd>%s", name, html(value));
    if (usual)
        buf_printf(page, " <span class=soft>usual: %s</span>", usual);
    buf_add_str(page, "</dd></div>");
}

static void add_header(const struct summary *summary, struct buf *page) {
    static const char *const tones[] = {"calm", "unknown", "look"};
    const struct logged_run *run = &summary->run;
    enum concern concern;
    const char *verdict = summary_verdict(summary, &concern);
    buf_printf(page,
               "<header class=%s><p class=soft>berm run %s, started %s in <bdi>%s</bdi></p>"
               "<h1>%s</h1><p><code>%s</code></p>",
               tones[concern], html(run->id), local_time_text(run->started),
               html(shown(run->workspace)), html(verdict), html(run->command));
    if (summary->error)
        buf_printf(page, "<p>%s</p>", html(summary->error));
    bool ready = str_eq(summary->baseline, "ready");
    buf_add_str(page, "<dl>");
    add_fact(page, "Status", run_state(run), NULL);
    add_fact(page, "Time", duration_text(run->ended ? run->ms : (uint64_t)html_span(summary)).text,
             ready ? duration_text(summary->usual_ms).text : NULL);
    const char *const names[] = {"Memory", "Temporary files"};
    for (size_t i = 0; i < COUNT(names); i++)
        add_fact(page, names[i], bytes_text(summary->peaks[i]).text,
                 ready ? bytes_text(summary->usual[i]).text : NULL);
    add_fact(page, "Programs", str_fmt("%" PRIu64, summary->tree.programs), NULL);
    add_fact(page, "Changes",
             summary->live
                 ? str_fmt("live, %" PRIu64 " held", summary->held)
                 : str_fmt("%" PRIu64 " landed, %" PRIu64 " held", summary->landed, summary->held),
             NULL);
    buf_add_str(page, "</dl></header>\n");
}

/* False if it is empty. `title` may be NULL. */
static bool add_list(const struct summary *summary, enum list_id id, const char *title,
                     struct buf *page) {
    const struct list *list = &summary->lists[id];
    if (list->items.count == 0)
        return false;
    if (title)
        buf_printf(page, "<h3>%s</h3>", title);
    buf_add_str(page, "<table>");
    size_t open = id == LIST_ANOMALIES || id == LIST_NOTABLE ? PROGRAMS_OPEN : ROWS_OPEN;
    uint64_t left = list->total;
    for (size_t i = 0; i < list->items.count; i++) {
        const struct item *item = list->items.rows[i]->value;
        if (i == open)
            buf_printf(page, "</table><details><summary>%" PRIu64 " more</summary><table>", left);
        left -= item->count;
        const char *remarks = item_remarks(id, item);
        bool flag = id == LIST_ANOMALIES || item->flagged || item->unusual;
        buf_printf(page, "<tr%s><td%s>%s", flag ? " class=flag" : "", *remarks ? "" : " colspan=2",
                   html(list->items.rows[i]->name));
        buf_printf(page, *remarks ? "<td>%s\n" : "%s\n", html(remarks));
    }
    if (left > 0)
        buf_printf(page, "<tr><td colspan=2>and %" PRIu64 " more, in berm log --json", left);
    buf_add_str(page, list->items.count > open ? "</table></details>" : "</table>");
    return true;
}

static void add_anomalies(const struct summary *summary, struct buf *page) {
    buf_add_str(page, "<section><h2>Anomalies</h2>");
    if (!add_list(summary, LIST_ANOMALIES, NULL, page))
        buf_printf(page, "<p class=soft>%s</p>",
                   str_eq(summary->baseline, "ready")
                       ? "None."
                       : "Not judged: this command had no baseline.");
    else if (!summary->decision)
        buf_printf(page,
                   "<p class=soft>If these are expected: <code>berm review --accept %s</code>",
                   html(summary->run.id));
    add_list(summary, LIST_LIMITS, "Limits", page);
    add_list(summary, LIST_WARNINGS, "Warnings", page);
    buf_add_str(page, "</section>\n");
}

static double percent(const struct summary *summary, int64_t time) {
    double part = 100 * (double)(time - summary->run.started) / html_span(summary);
    return part < 0 ? 0 : part > 100 ? 100 : part;
}

static void add_program(const struct summary *summary, const struct node *node, struct buf *page) {
    int64_t end = node->end > node->start ? node->end : node->start;
    const char *remark = node->count > 1 ? str_fmt("%" PRIu64 " times", node->count)
                         : node->end ? str_dup(duration_text((uint64_t)(end - node->start)).text)
                                     : "";
    buf_printf(page,
               "<div class=\"row%s%s\"><div class=name title=\"%s\" style=\"padding-left:%upx\">%s"
               "</div><div class=soft>%s</div><div class=track>"
               "<i style=\"left:%.2f%%;width:%.2f%%\"></i></div></div>\n",
               node->unusual ? " flag" : "", node->count > 1 ? " many" : "", html(node->label),
               14 * ((node->depth < INDENT_MAX ? node->depth : INDENT_MAX) - 1), html(node->label),
               remark, percent(summary, node->start),
               percent(summary, end) - percent(summary, node->start));
}

static void add_timeline(const struct summary *summary, struct buf *page) {
    buf_printf(page,
               "<section><h2>Process timeline</h2><div class=row><div></div><div></div>"
               "<div class=\"axis soft\"><span>0</span><span>%s</span></div></div>\n",
               duration_text((uint64_t)html_span(summary)).text);
    size_t rows = 0;
    for (const struct node *node = &summary->tree.root; (node = tree_next(node)); rows++) {
        if (rows == PROGRAMS_OPEN)
            buf_printf(page, "<details><summary>%zu more</summary>",
                       summary->tree.nodes.count - rows);
        add_program(summary, node, page);
    }
    buf_printf(page, "%s</section>\n",
               rows > PROGRAMS_OPEN ? "</details>"
               : rows == 0          ? "<p class=soft>No program was logged.</p>"
                                    : "");
}

struct part {
    enum list_id id;
    const char *title;
};

static void add_section(const struct summary *summary, const char *title, const struct part *parts,
                        struct buf *page) {
    buf_printf(page, "<section><h2>%s</h2>", title);
    bool any = false;
    for (; parts->title; parts++)
        any = add_list(summary, parts->id, parts->title, page) || any;
    buf_printf(page, "%s</section>\n", any ? "" : "<p class=soft>None was logged.</p>");
}

void html_report(const struct summary *summary, struct buf *page) {
    static const struct part network[] = {{LIST_BLOCKED, "Blocked"},
                                          {LIST_DESTINATIONS, "Connections"},
                                          {LIST_LOOKUPS, "Lookups"},
                                          {0}};
    static const struct part files[] = {{LIST_NOTABLE, "Held, or run by other tools"},
                                        {LIST_CHANGES, "In the workspace"},
                                        {LIST_STRAY, "In grants, or outside the outputs"},
                                        {LIST_WRITES, "Left in private folders"},
                                        {0}};
    buf_printf(page,
               "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
               "<meta http-equiv=Content-Security-Policy "
               "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
               "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n"
               "<title>berm run %s</title>\n<style>\n%s</style>\n",
               html(summary->run.id), html_style);
    add_header(summary, page);
    add_anomalies(summary, page);
    add_timeline(summary, page);
    add_section(summary, "Destinations", network, page);
    add_section(summary, "Changes", files, page);
    buf_add_str(page, "<section><h2>Memory and disk</h2><div class=charts>");
    html_chart(summary, SERIES_MEMORY, page);
    html_chart(summary, SERIES_TEMPORARY, page);
    buf_printf(page,
               "</div></section>\n<footer>%s; %s. Written by berm " BERM_VERSION ".</footer>\n",
               counted(summary->events, "event", NULL),
               summary->damaged ? counted(summary->damaged, "damaged line", NULL)
                                : "the hash chain is unbroken");
}
