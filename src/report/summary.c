#include "report/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "audit/events.h"
#include "base/diag.h"

enum {
    ITEMS_MAX = 1000,
    NAME_MOST = 300,
    NAMED_PER_FOLDER = 3,
    NAMED_SIZE_MAX = 80,
};

static const char *const series_names[SERIES] = {"memory", "temporary", "disk"};

/* Never NULL: what does not fit is counted, and goes to an item that nobody reads. */
static struct item *note(struct summary *summary, enum list_id id, const char *name,
                         uint64_t count) {
    static struct item unlisted;
    struct list *list = &summary->lists[id];
    AUTO_BUF struct buf brief = {0};
    add_brief(&brief, name, NAME_MOST);
    struct item *item = table_claim(&list->items, brief.data, sizeof(*item), ITEMS_MAX);
    list->total += count;
    list->unlisted += item ? 0 : count;
    item = item ? item : &unlisted;
    item->count += count;
    return item;
}

static void set_text(char *field, size_t size, const char *text) {
    AUTO_BUF struct buf brief = {0};
    for (size_t most = size - sizeof("..."); *text && (brief.size == 0 || brief.size >= size);
         most /= 2) {
        buf_resize(&brief, 0);
        add_brief(&brief, text, most);
    }
    if (brief.size > 0)
        memcpy(field, brief.data, brief.size + 1);
}
#define SET_TEXT(field, text) set_text(field, sizeof(field), text)

static void take_start(struct summary *summary, const struct json_object *event) {
    if (summary->events > 1)
        return;
    run_take_start(&summary->run, event);
    summary->baseline = shown(event_text(event, "baseline"));
    summary->usual[SERIES_MEMORY] = event_number(event, "usual_memory");
    summary->usual[SERIES_TEMPORARY] = event_number(event, "usual_temporary");
    summary->live = event_flag(event, "live");
    summary->usual_ms = event_number(event, "usual_ms");
}

static void raise_values(uint64_t values[SERIES], const struct json_object *event) {
    for (size_t i = 0; i < SERIES; i++) {
        uint64_t value = event_number(event, series_names[i]);
        values[i] = value > values[i] ? value : values[i];
    }
}

static void take_exit(struct summary *summary, const struct json_object *event) {
    if (!summary->error && *event_text(event, "error"))
        summary->error = shown(event_text(event, "error"));
    run_take_exit(&summary->run, event);
    raise_values(summary->peaks, event);
    summary->cpu_ms = event_number(event, "cpu_ms");
}

static void take_exec(struct summary *summary, const struct json_object *event) {
    (void)tree_add(&summary->tree, event);
}

static void take_end(struct summary *summary, const struct json_object *event) {
    tree_end(&summary->tree, event_number(event, "pid"), event_time(event));
}

static void take_dns(struct summary *summary, const struct json_object *event) {
    const char *name = event_flag(event, "mixed") ? "(others)" : event_text(event, "name");
    struct item *item = note(summary, LIST_LOOKUPS, name, event_count(event));
    item->flagged = !event_flag(event, "allowed");
    SET_TEXT(item->detail, event_text(event, "reason"));
}

static void take_connection(struct summary *summary, const struct json_object *event) {
    bool opening = event_is(event, "connect");
    bool blocked = opening && !event_flag(event, "allowed");
    AUTO_BUF struct buf name = {0};
    if (event_flag(event, "mixed"))
        buf_add_str(&name, "(others)");
    else
        add_destination(&name, event);
    struct item *item = note(summary, blocked ? LIST_BLOCKED : LIST_DESTINATIONS, name.data,
                             opening ? event_count(event) : 0);
    item->flagged = blocked;
    item->private_address = item->private_address || event_flag(event, "private");
    item->bytes += event_number(event, "sent");
    item->received += event_number(event, "received");
    SET_TEXT(item->word, event_text(event, "program"));
    SET_TEXT(item->detail, event_text(event, "reason"));
}

static size_t path_depth(const char *path) {
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* A cache's thousand files must not bury the one beside it: after a few, a folder stands for them,
 * as it does for a folded event. */
static void add_path(struct summary *summary, const struct json_object *event, bool by_name,
                     struct buf *name) {
    const char *path = event_text(event, "path");
    int length = audit_folder_length(path);
    if (event_flag(event, "mixed")) {
        buf_add_str(name, "(others)");
        return;
    }
    buf_printf(name, "%.*s/...", length > 0 ? length : 1, length > 0 ? path : ".");
    size_t *named = table_claim(&summary->folders, name->data, sizeof(*named), ITEMS_MAX);
    /* The top of the workspace, of home and of /tmp is where a stray file matters most. */
    bool is_top = path_depth(path) < (path[0] != '/' ? 1 : str_after(path, "/tmp/") ? 3 : 4);
    bool is_crowded =
        named && !is_top && (*named >= NAMED_PER_FOLDER || strlen(path) > NAMED_SIZE_MAX);
    if (event_count(event) > 1 || (is_crowded && !by_name))
        return;
    if (named && !by_name)
        ++*named;
    buf_resize(name, 0);
    buf_printf(name, "%s%s", path, event_flag(event, "folder") ? "/" : "");
}

static void take_write(struct summary *summary, const struct json_object *event) {
    const char *place = event_text(event, "place");
    bool lasts = str_eq(place, "grant") || str_eq(place, "workspace");
    AUTO_BUF struct buf name = {0};
    add_path(summary, event, false, &name);
    struct item *item =
        note(summary, lasts ? LIST_STRAY : LIST_WRITES, name.data, event_count(event));
    item->bytes += event_number(event, "size");
    SET_TEXT(item->word, place);
}

static uint64_t less(uint64_t amount, uint64_t part) {
    return part < amount ? amount - part : 0;
}

static void count_change(struct summary *summary, const char *outcome, bool held, uint64_t count) {
    if (str_eq(outcome, "undone"))
        summary->landed = less(summary->landed, count);
    else if (summary->run.ended) /* it was held until now */
        summary->held = less(summary->held, count);
    summary->held += held ? count : 0;
    summary->landed += str_eq(outcome, "landed") ? count : 0;
}

static void discard_held(struct summary *summary) {
    summary->held = 0;
    TABLE_EACH (row, &summary->lists[LIST_NOTABLE].items) {
        struct item *item = row->value;
        if (item->flagged)
            SET_TEXT(item->word, "discarded");
        item->flagged = false;
    }
}

static void take_change(struct summary *summary, const struct json_object *event) {
    const char *outcome = event_text(event, "outcome");
    const char *path = event_text(event, "path");
    if (str_eq(outcome, "discarded") && str_eq(path, ".")) {
        discard_held(summary);
        return;
    }
    bool held = str_eq(outcome, "held") || str_eq(outcome, "conflict");
    bool is_remark = json_object_object_get_ex(event, "sha256", NULL);
    AUTO_BUF struct buf name = {0};
    AUTO_BUF struct buf listed = {0};
    enum list_id id = held || *event_text(event, "reason") ? LIST_NOTABLE : LIST_CHANGES;
    add_path(summary, event, *event_text(event, "reason") != '\0', &name);
    add_brief(&listed, path, NAME_MOST);
    struct item *item = table_find(&summary->lists[LIST_NOTABLE].items, listed.data);
    bool held_again = held && item && item->flagged && summary->live && !summary->run.ended;
    if (!is_remark && !held_again)
        count_change(summary, outcome, held, event_count(event) + event_number(event, "more"));
    /* What is settled later was listed when the run ended, by its name or by its folder. */
    for (enum list_id old = LIST_NOTABLE; summary->run.ended && !item && old <= LIST_CHANGES; old++)
        if (!(item = table_find(&summary->lists[old].items, listed.data)))
            item = table_find(&summary->lists[old].items, name.data);
    if (!item)
        item = note(summary, id, name.data, event_count(event));
    item->flagged = held;
    SET_TEXT(item->word, outcome);
    if (!is_remark && !summary->run.ended)
        SET_TEXT(item->kind, !*item->kind || str_eq(item->kind, event_text(event, "kind"))
                                 ? event_text(event, "kind")
                                 : "changed");
    SET_TEXT(item->detail, event_text(event, "reason"));
    buf_resize(&name, 0);
    buf_add(&name, path, strcspn(path, "/"));
    if (name.size > 0)
        (void)note(summary, LIST_CHANGED_TOPS, event_flag(event, "mixed") ? "." : name.data, 1);
}

static void take_limit(struct summary *summary, const struct json_object *event) {
    const char *message = event_text(event, "message");
    const char *rest = strchrnul(message, '\n');
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s %s: %.*s", event_text(event, "limit"), event_text(event, "action"),
               (int)(rest - message), message);
    struct item *item = note(summary, LIST_LIMITS, text.data, event_count(event));
    rest += strspn(rest, "\n ");
    buf_resize(&text, 0);
    buf_add(&text, rest, strcspn(rest, "\n"));
    SET_TEXT(item->detail, text.data);
    bool stopped = item->flagged = str_eq(event_text(event, "action"), "stopped");
    summary->stopped = summary->stopped || stopped;
}

static void take_anomaly(struct summary *summary, const struct json_object *event) {
    struct item *item = note(summary, LIST_ANOMALIES, event_text(event, "message"), 1);
    struct node *node = process_find(&summary->tree, event_number(event, "pid"));
    if (node && str_eq(event_text(event, "kind"), "program")) {
        node->unusual = true;
        node = node->parent;
    }
    if (node && node->label)
        SET_TEXT(item->detail, node->label);
    for (enum list_id id = LIST_BLOCKED; id <= LIST_LOOKUPS; id++)
        if ((item = table_find(&summary->lists[id].items, event_text(event, "value"))))
            item->unusual = true;
}

static void take_warning(struct summary *summary, const struct json_object *event) {
    AUTO_BUF struct buf name = {0};
    if (event_is(event, "credential"))
        buf_printf(&name, "a program was given %s (%s), which is hidden", event_text(event, "path"),
                   event_text(event, "what"));
    else if (event_is(event, "malformed"))
        buf_printf(&name, "malformed %s input: %s", event_text(event, "channel"),
                   event_text(event, "reason"));
    else
        buf_add_str(&name, event_text(event, "reason"));
    summary->has_gap = summary->has_gap || event_is(event, "gap");
    note(summary, LIST_WARNINGS, name.data, event_count(event))->flagged = !event_is(event, "gap");
}

static void take_review(struct summary *summary, const struct json_object *event) {
    summary->decision =
        str_eq(event_text(event, "decision"), "accepted") ? "accepted" : "dismissed";
}

static void halve_samples(struct summary *summary) {
    for (size_t i = 0; i < SAMPLES_MAX / 2; i++) {
        struct sample merged = summary->samples[2 * i];
        const uint64_t *other = summary->samples[(2 * i) + 1].values;
        for (size_t series = 0; series < SERIES; series++)
            if (other[series] > merged.values[series])
                merged.values[series] = other[series];
        summary->samples[i] = merged;
    }
    summary->sample_count = SAMPLES_MAX / 2;
    summary->stride *= 2;
}

static void take_sample(struct summary *summary, const struct json_object *event) {
    if (summary->sample_count == 0 || ++summary->merged >= summary->stride) {
        if (summary->sample_count == SAMPLES_MAX)
            halve_samples(summary);
        summary->samples[summary->sample_count++] = (struct sample){.time = event_time(event)};
        summary->merged = 0;
    }
    raise_values(summary->samples[summary->sample_count - 1].values, event);
    raise_values(summary->peaks, event);
}

static const struct {
    const char *type;
    void (*take)(struct summary *summary, const struct json_object *event);
} takers[] = {
    {"exec", take_exec},          {"end", take_end},          {"dns", take_dns},
    {"connect", take_connection}, {"close", take_connection}, {"write", take_write},
    {"change", take_change},      {"limit", take_limit},      {"anomaly", take_anomaly},
    {"sample", take_sample},      {"gap", take_warning},      {"malformed", take_warning},
    {"credential", take_warning}, {"review", take_review},    {"start", take_start},
    {"exit", take_exit},
};

int summary_read(const struct places *places, const char *id, struct summary *summary) {
    struct log_reader reader;
    if (log_open(places, id, &reader) < 0)
        return -1;
    *summary = (struct summary){
        .run = {.id = id, .workspace = "?", .command = "?", .running = log_is_running(reader.fd)},
        .baseline = "none",
        .stride = 1};
    while (log_next(&reader)) {
        const struct json_object *event = log_event(&reader);
        const char *type = event_text(event, "type");
        if (!summary->run.ended && event_time(event) > summary->last_time)
            summary->last_time = event_time(event);
        if (summary->events++ == 0)
            summary->run.started = summary->last_time;
        ARRAY_EACH (taker, takers)
            if (str_eq(taker->type, type)) {
                taker->take(summary, event);
                break;
            }
    }
    summary->damaged = reader.damaged;
    log_close(&reader);
    return 0;
}

void summary_free(struct summary *summary) {
    tree_free(&summary->tree);
    table_free(&summary->folders);
    ARRAY_EACH (list, summary->lists)
        table_free(&list->items);
}

const char *counted(uint64_t count, const char *one, const char *several) {
    return str_fmt("%" PRIu64 " %s%s", count, count == 1 || !several ? one : several,
                   count == 1 || several ? "" : "s");
}
