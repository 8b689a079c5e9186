/* berm's own JSON, and SARIF 2.1.0. Each finding is one line. */
#include <ctype.h>

#include "audit/log/fields.h"
#include "checks/writer.h"

static void start_item(struct buf *out, bool first) {
    buf_add_str(out, first ? "\n" : ",\n");
}

static void add_origin(struct buf *out, struct origin origin) {
    if (origin.file)
        field_word(out, "file", origin.file);
    if (origin.file && origin.line)
        field_number(out, "line", origin.line);
}

static void add_remark(struct buf *list, struct report_remark remark) {
    start_item(list, list->size == 0);
    buf_printf(list, "{\"kind\":\"%s\"", remark.kind);
    field_word(list, "text", remark.text);
    buf_add_byte(list, '}');
}

static void json_begin(struct check_report *report) {
    struct buf *out = &report->out;
    buf_add_str(out, "{\"version\":1");
    field_word(out, "time", report->time);
    field_word(out, "subject", report->options.subject);
    field_word(out, "host", report->host);
    field_word(out, "berm", BERM_VERSION);
    buf_add_str(out, ",\"findings\":[");
}

static void json_finding(struct check_report *report, const char *workload,
                         const struct result *result) {
    struct buf *out = &report->out;
    start_item(out, report->written == 0);
    buf_printf(out, "{\"id\":\"%s\"", checks[result->check].id);
    field_word(out, "status", status_name(result->status));
    field_word(out, "evidence", result->evidence);
    field_word(out, "why", checks[result->check].why);
    field_word(out, "fix", result->fix);
    if (workload)
        field_word(out, "workload", workload);
    add_origin(out, result->origin);
    buf_add_byte(out, '}');
}

static void json_error(struct buf *list, struct origin origin, const char *cause) {
    start_item(list, list->size == 0);
    buf_add_str(list, "{\"cause\":");
    add_json_string(list, cause);
    add_origin(list, origin);
    buf_add_byte(list, '}');
}

static void json_end(struct check_report *report, enum status verdict) {
    struct buf *out = &report->out;
    buf_add_str(out, "\n]");
    if (report->errors)
        buf_printf(out, ",\"errors\":[%s\n]", buf_str(&report->error_list));
    if (report->remark_list.size)
        buf_printf(out, ",\"remarks\":[%s\n]", report->remark_list.data);
    field_word(out, "verdict", status_name(verdict));
    buf_add_str(out, "}\n");
}

const struct writer json_writer = {json_begin, json_finding, json_error, add_remark, json_end};

static void add_message(struct buf *out, const char *name, const char *text) {
    buf_printf(out, ",\"%s\":{\"text\":", name);
    add_json_string(out, text);
    buf_add_byte(out, '}');
}

static void add_location(struct buf *out, struct origin origin) {
    buf_printf(out, ",\"locations\":[{\"physicalLocation\":{\"artifactLocation\":{\"uri\":\"%s",
               origin.file[0] == '/' ? "file://" : "");
    const char *relative = str_after(origin.file, "./");
    for (const char *at = relative ? relative + strspn(relative, "/") : origin.file; *at; at++) {
        if (isalnum((unsigned char)*at) || strchr("/-._~", *at))
            buf_add_byte(out, *at);
        else
            buf_printf(out, "%%%02X", (unsigned char)*at);
    }
    buf_add_str(out, "\"}");
    if (origin.line)
        buf_printf(out, ",\"region\":{\"startLine\":%u}", origin.line);
    buf_add_str(out, "}}]");
}

static void sarif_begin(struct check_report *report) {
    struct buf *out = &report->out;
    buf_add_str(out, "{\"$schema\":\"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/"
                     "schemas/sarif-schema-2.1.0.json\",\"version\":\"2.1.0\",\"runs\":[{\"tool\":"
                     "{\"driver\":{\"name\":\"berm\",\"version\":\"" BERM_VERSION "\",\"rules\":[");
    ARRAY_EACH (check, checks) {
        start_item(out, check == checks);
        buf_printf(out, "{\"id\":\"%s\"", check->id);
        add_message(out, "shortDescription", check->why);
        add_message(out, "help", check->fix[RUNTIME_OTHER]);
        buf_add_byte(out, '}');
    }
    buf_add_str(out, "\n]}},\"results\":[");
}

static void sarif_finding(struct check_report *report, const char *workload,
                          const struct result *result) {
    /* SARIF allows a level only where the kind is "fail". */
    static const char *const kinds[STATUS_COUNT][2] = {
        [STATUS_NOT_APPLICABLE] = {"notApplicable", "none"},
        [STATUS_PASS] = {"pass", "none"},
        [STATUS_ACCEPTED] = {"fail", "note"},
        [STATUS_WARN] = {"fail", "warning"},
        [STATUS_UNKNOWN] = {"open", "none"},
        [STATUS_FAIL] = {"fail", "error"},
    };
    struct buf *out = &report->out;
    start_item(out, report->written == 0);
    buf_printf(out, "{\"ruleId\":\"%s\"", checks[result->check].id);
    field_number(out, "ruleIndex", result->check);
    field_word(out, "kind", kinds[result->status][0]);
    field_word(out, "level", kinds[result->status][1]);
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s%s%s%s%s", workload ? workload : "", workload ? ": " : "",
               result->evidence, *result->fix ? ". Fix: " : "", result->fix);
    add_message(out, "message", buf_str(&text));
    if (result->origin.file) {
        add_location(out, result->origin);
    } else {
        buf_add_str(out, ",\"locations\":[{\"logicalLocations\":[{\"name\":");
        add_json_string(out, workload ? workload : report->options.subject);
        buf_add_str(out, "}]}]");
    }
    if (result->status == STATUS_ACCEPTED)
        buf_add_str(out, ",\"suppressions\":[{\"kind\":\"external\",\"status\":\"accepted\"}]");
    buf_printf(out, ",\"properties\":{\"status\":\"%s\"}}", status_name(result->status));
}

static void sarif_error(struct buf *list, struct origin origin, const char *cause) {
    start_item(list, list->size == 0);
    buf_add_str(list, "{\"level\":\"error\"");
    add_message(list, "message", cause);
    if (origin.file)
        add_location(list, origin);
    buf_add_byte(list, '}');
}

static void sarif_end(struct check_report *report, enum status verdict) {
    struct buf *out = &report->out;
    buf_printf(out, "\n],\"invocations\":[{\"executionSuccessful\":%s",
               report->errors ? "false" : "true");
    field_word(out, "startTimeUtc", report->time);
    field_word(out, "machine", report->host);
    buf_printf(out, ",\"toolExecutionNotifications\":[%s]}],\"properties\":{\"remarks\":[%s]",
               buf_str(&report->error_list), buf_str(&report->remark_list));
    field_word(out, "subject", report->options.subject);
    field_word(out, "verdict", status_name(verdict));
    buf_add_str(out, "}}]}\n");
}

const struct writer sarif_writer = {sarif_begin, sarif_finding, sarif_error, add_remark, sarif_end};
