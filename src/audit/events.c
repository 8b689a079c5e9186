#include "audit/events.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "audit/baseline/judge.h"
#include "audit/log/fields.h"
#include "audit/log/fold.h"
#include "audit/tally.h"
#include "base/path.h"

enum {
    LIKENESS_SIZE = 400,
    ADDITIONS_MAX = 1000
};

static const struct amounts no_amounts;

static struct changes {
    const char *workspace;
    strings outputs, additions;
    struct tally tally;
} changes;

static const char *or_empty(const char *text) {
    return text ? text : "";
}

void audit_dns(const struct audit_dns *lookup) {
    if (!journal_is_open())
        return;
    AUTO_BUF struct buf fields = {0};
    field_number(&fields, "pid", (uint64_t)lookup->pid);
    field_text(&fields, "name", or_empty(lookup->name));
    field_text(&fields, "query", lookup->query);
    field_flag(&fields, "allowed", lookup->allowed);
    field_text(&fields, "reason", lookup->reason);
    char likeness[LIKENESS_SIZE];
    snprintf(likeness, sizeof(likeness), "%d %s", lookup->allowed, or_empty(lookup->name));
    fold_add(FOLD_DNS, likeness, &fields, no_amounts);
    judge_fact(FACT_LOOKUP, or_empty(lookup->name), lookup->pid);
}

static void add_connection(enum fold_family family, const struct audit_connection *connection) {
    const char *host =
        connection->host && *connection->host ? connection->host : or_empty(connection->address);
    AUTO_BUF struct buf fields = {0};
    field_number(&fields, "pid", (uint64_t)connection->pid);
    field_text(&fields, "program", connection->program);
    field_text(&fields, "host", host);
    field_text(&fields, "address", or_empty(connection->address));
    field_number(&fields, "port", connection->port);
    field_word(&fields, "protocol", connection->udp ? "udp" : "tcp");
    if (family != FOLD_CLOSE)
        field_flag(&fields, "allowed", connection->allowed);
    if (connection->private_address)
        field_flag(&fields, "private", true);
    field_text(&fields, "reason", connection->reason);
    char likeness[LIKENESS_SIZE];
    snprintf(likeness, sizeof(likeness), "%d %u %s", connection->udp, connection->port, host);
    fold_add(family, likeness, &fields, (struct amounts){connection->sent, connection->received});
    if (family == FOLD_CLOSE)
        return;
    char destination[LIKENESS_SIZE];
    bool v6 = strchr(host, ':') != NULL;
    snprintf(destination, sizeof(destination), "%s%s%s:%u%s", v6 ? "[" : "", host, v6 ? "]" : "",
             connection->port, connection->udp ? "/udp" : "");
    judge_fact(FACT_DESTINATION, destination, connection->pid);
}

void audit_connect(const struct audit_connection *connection) {
    if (journal_is_open())
        add_connection(connection->allowed ? FOLD_CONNECT : FOLD_BLOCKED, connection);
}

void audit_close(const struct audit_connection *connection) {
    if (journal_is_open())
        add_connection(FOLD_CLOSE, connection);
}

void audit_malformed(const char *channel, const char *reason) {
    if (!journal_is_open())
        return;
    AUTO_BUF struct buf fields = {0};
    field_text(&fields, "channel", channel);
    field_text(&fields, "reason", reason);
    fold_add(FOLD_MALFORMED, buf_str(&fields), &fields, no_amounts);
}

/* Such as node_modules, /tmp/build or /home/me/.cache/pip. */
int audit_folder_length(const char *path) {
    unsigned depth = path[0] != '/' ? 1 : str_after(path, "/tmp/") ? 2 : 4;
    const char *end = path;
    for (const char *slash; depth > 0 && *end && (slash = strchr(end + 1, '/')); depth--)
        end = slash;
    return (int)(end - path);
}

void audit_write(const struct audit_write *write) {
    if (!journal_is_open())
        return;
    const char *path = or_empty(write->path);
    const char *stray = changes.workspace ? path_below(path, changes.workspace) : NULL;
    if (stray && str_eq(or_empty(write->place), "workspace") && changes.tally.stray++ == 0)
        changes.tally.first_stray = str_dup(*stray ? stray : ".");
    struct amounts amounts = {write->size, 0};
    char likeness[LIKENESS_SIZE];
    snprintf(likeness, sizeof(likeness), "%s %.*s", or_empty(write->place),
             audit_folder_length(path), path);
    if (fold_absorbs(FOLD_WRITE, likeness, amounts))
        return;
    AUTO_BUF struct buf fields = {0};
    field_text(&fields, "path", path);
    field_word(&fields, "place", write->place);
    if (write->folder)
        field_flag(&fields, "folder", true);
    fold_add(FOLD_WRITE, likeness, &fields, amounts);
}

void tally_begin(const char *workspace, strings outputs) {
    changes = (struct changes){.workspace = workspace, .outputs = outputs};
}

bool is_output(const char *relative) {
    VEC_EACH (pattern, &changes.outputs)
        if (str_eq(*pattern, ".") || path_within(relative, *pattern) ||
            fnmatch(*pattern, relative, FNM_LEADING_DIR) == 0)
            return true;
    return changes.outputs.count == 0;
}

static bool leads_to_output(const char *relative) {
    VEC_EACH (pattern, &changes.outputs)
        if (path_within(*pattern, relative))
            return true;
    return false;
}

strings tally_additions(void) {
    return changes.additions;
}

struct tally tally_end(void) {
    struct tally tally = changes.tally;
    changes = (struct changes){0};
    return tally;
}

/* A path in a --write grant is absolute. */
static void count_change(const char *path, const char *kind, enum audit_outcome outcome) {
    changes.tally.landed += outcome == AUDIT_LANDED;
    changes.tally.held += outcome == AUDIT_HELD || outcome == AUDIT_CONFLICT;
    if (path[0] == '/' || is_output(path))
        return;
    AUTO_BUF struct buf whole = {0};
    buf_printf(&whole, "%s/%s", changes.workspace, path);
    if (outcome == AUDIT_LANDED && str_eq(kind, "added") && changes.additions.count < ADDITIONS_MAX)
        VEC_PUSH(&changes.additions, buf_keep(&whole));
    else if (outcome == AUDIT_LANDED || !leads_to_output(path))
        audit_write(&(struct audit_write){.path = whole.data, .place = "workspace"});
}

void audit_change(const struct audit_change *change) {
    audit_changes(change, 0);
}

void audit_changes(const struct audit_change *change, uint64_t others) {
    static const char *const outcomes[] = {"landed", "held", "conflict", "discarded", "undone"};
    if (!journal_is_open())
        return;
    const char *path = or_empty(change->path);
    if (!change->sha256)
        count_change(path, or_empty(change->kind), change->outcome);
    struct amounts more = {.first = others};
    changes.tally.landed += change->outcome == AUDIT_LANDED ? others : 0;
    bool ordinary =
        !change->reason && change->outcome != AUDIT_HELD && change->outcome != AUDIT_CONFLICT;
    char likeness[LIKENESS_SIZE];
    snprintf(likeness, sizeof(likeness), "%d %s %.*s", change->outcome, or_empty(change->kind),
             audit_folder_length(path), path);
    if (ordinary && fold_absorbs(FOLD_CHANGE, likeness, more))
        return;
    AUTO_BUF struct buf fields = {0};
    field_text(&fields, "path", path);
    field_word(&fields, "kind", change->kind);
    field_word(&fields, "outcome", outcomes[change->outcome]);
    field_text(&fields, "reason", change->reason);
    field_word(&fields, "sha256", change->sha256);
    if (ordinary)
        fold_add(FOLD_CHANGE, likeness, &fields, more);
    else
        journal_add("change", &fields);
}

void audit_limit(const struct audit_limit *limit) {
    if (!journal_is_open())
        return;
    AUTO_BUF struct buf fields = {0};
    field_word(&fields, "limit", limit->limit);
    field_word(&fields, "action", limit->action);
    AUTO_BUF struct buf likeness = {0};
    buf_add(&likeness, fields.data, fields.size);
    field_text(&fields, "message", limit->message);
    if (limit->value)
        field_number(&fields, "value", limit->value);
    if (limit->max)
        field_number(&fields, "max", limit->max);
    if (limit->pid)
        field_number(&fields, "pid", (uint64_t)limit->pid);
    fold_add(FOLD_LIMIT, buf_str(&likeness), &fields, no_amounts);
}

void audit_gap(const char *what, const char *why) {
    AUTO_BUF struct buf fields = {0};
    field_text(&fields, "what", what);
    field_text(&fields, "reason", why);
    journal_add("gap", &fields);
}

int audit_resume(const struct places *places, const char *id) {
    int error = journal_reopen(places, id);
    if (error == 0)
        fold_begin(NULL);
    return error;
}

void audit_suspend(void) {
    fold_end();
    (void)journal_close();
}
