/* A claims file is `claims:` and a list of flat mappings. It is read event by event, and anything
 * deeper is refused. */
#include "checks/claims.h"

#include <fnmatch.h>
#include <time.h>
#include <yaml.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/text.h"

enum {
    CLAIMS_SIZE_MAX = 1 << 20
};

#define SHAPE "a claim is a list item with id, reason and expires, below 'claims:'"

struct claims_file {
    yaml_parser_t parser;
    const char *name, *text;
    struct claims *claims;
    /* The current event. */
    yaml_event_type_t type;
    size_t line;
    const char *scalar;
};

/* For a byte that it cannot read, libyaml gives an offset and no line. */
static size_t problem_line(const struct claims_file *file) {
    size_t line = file->parser.problem_mark.line + 1;
    if (file->parser.error == YAML_READER_ERROR)
        for (size_t at = 0; at < file->parser.problem_offset && file->text[at]; at++)
            line += file->text[at] == '\n';
    return line;
}

static int advance(struct claims_file *file) {
    yaml_event_t event;
    if (!yaml_parser_parse(&file->parser, &event))
        return fail("%s:%zu: not valid YAML: %s", file->name, problem_line(file),
                    file->parser.problem ? file->parser.problem : "unreadable");
    file->type = event.type;
    file->line = event.start_mark.line + 1;
    file->scalar = event.type == YAML_SCALAR_EVENT
                       ? str_trim(keep_copy(event.data.scalar.value, event.data.scalar.length))
                       : "";
    yaml_event_delete(&event);
    return 0;
}

static int wrong_shape(const struct claims_file *file) {
    return fail("%s:%zu: not a claim\n" SHAPE, file->name, file->line);
}

static const char *day_of(time_t when) {
    char text[32];
    struct tm parts;
    strftime(text, sizeof(text), "%Y-%m-%d", gmtime_r(&when, &parts));
    return str_dup(text);
}

static bool is_day(const char *text) {
    struct tm parts = {0};
    return strptime(text, "%Y-%m-%d", &parts) && strlen(text) == strlen("2000-01-01") &&
           str_eq(day_of(timegm(&parts)), text);
}

enum field {
    FIELD_ID,
    FIELD_REASON,
    FIELD_EXPIRES,
    FIELD_MATCH,
    FIELD_FILE,
    FIELD_STATUS,
    FIELD_COUNT
};
static const char *const field_names[FIELD_COUNT] = {"id",    "reason", "expires",
                                                     "match", "file",   "status"};

static int add_claim(struct claims_file *file, const char *where, const char **fields) {
    for (size_t field = 0; field < FIELD_COUNT; field++)
        if (fields[field] ? !*fields[field] : field <= FIELD_EXPIRES)
            return fail("%s: the claim has no %s\n" SHAPE, where, field_names[field]);
    int check = check_find(fields[FIELD_ID]);
    if (check < 0) {
        strings ids = {0};
        ARRAY_EACH (row, checks)
            VEC_PUSH(&ids, row->id);
        const char *near = str_nearest(fields[FIELD_ID], &ids);
        return fail(
            "%s: there is no check '%s'\n%s %s", where, shown(fields[FIELD_ID]),
            near ? "did you mean" : "the checks are:", near ? near : strings_join(&ids, " "));
    }
    if (!is_day(fields[FIELD_EXPIRES]))
        return fail("%s: '%s' is not a date\nwrite it as YYYY-MM-DD", where,
                    shown(fields[FIELD_EXPIRES]));
    int status = fields[FIELD_STATUS] ? status_find(fields[FIELD_STATUS]) : STATUS_FAIL;
    if (status < STATUS_WARN)
        return fail("%s: status takes warn, unknown or fail", where);
    VEC_PUSH(&file->claims->list,
             (struct claim){check, fields[FIELD_REASON], fields[FIELD_EXPIRES], fields[FIELD_MATCH],
                            fields[FIELD_FILE], status,
                            strcmp(fields[FIELD_EXPIRES], day_of(time(NULL))) < 0});
    return 0;
}

static int read_claim(struct claims_file *file) {
    const char *where = str_fmt("%s:%zu", file->name, file->line);
    const char *fields[FIELD_COUNT] = {0};
    while (advance(file) == 0) {
        if (file->type == YAML_MAPPING_END_EVENT)
            return add_claim(file, where, fields);
        size_t field = 0;
        while (field < FIELD_COUNT && !str_eq(field_names[field], file->scalar))
            field++;
        if (field == FIELD_COUNT)
            return fail("%s:%zu: unknown key '%s'\na claim takes id, reason, expires, match, file "
                        "and status",
                        file->name, file->line, shown(file->scalar));
        if (fields[field])
            return fail("%s:%zu: %s is set twice\nstart each claim with '- '", file->name,
                        file->line, field_names[field]);
        if (advance(file) < 0)
            return -1;
        if (file->type != YAML_SCALAR_EVENT)
            return fail("%s:%zu: %s takes a single value", file->name, file->line,
                        field_names[field]);
        fields[field] = file->scalar;
    }
    return -1;
}

/* The current event starts the list, or is an empty value. */
static int read_list(struct claims_file *file) {
    if (file->type == YAML_SCALAR_EVENT && !*file->scalar)
        return 0;
    if (file->type != YAML_SEQUENCE_START_EVENT)
        return wrong_shape(file);
    while (advance(file) == 0) {
        if (file->type == YAML_SEQUENCE_END_EVENT)
            return 0;
        if (file->type != YAML_MAPPING_START_EVENT)
            return wrong_shape(file);
        if (read_claim(file) < 0)
            return -1;
    }
    return -1;
}

static int read_top(struct claims_file *file) {
    while (advance(file) == 0) {
        if (file->type == YAML_MAPPING_END_EVENT)
            return 0;
        bool is_version = str_eq(file->scalar, "version");
        if (!is_version && !str_eq(file->scalar, "claims"))
            return wrong_shape(file);
        if (advance(file) < 0 || (!is_version && read_list(file) < 0))
            return -1;
        if (is_version && !str_eq(file->scalar, "1"))
            return fail("%s:%zu: this berm reads claims of version 1 only\nupgrade berm",
                        file->name, file->line);
    }
    return -1;
}

static int read_documents(struct claims_file *file) {
    while (advance(file) == 0) {
        if (file->type == YAML_STREAM_END_EVENT)
            return 0;
        if (file->type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (advance(file) < 0 ||
            (file->type == YAML_MAPPING_START_EVENT ? read_top(file) : read_list(file)) < 0)
            return -1;
    }
    return -1;
}

int claims_load(const char *path, struct claims *claims) {
    struct claims_file file = {.name = shown(path), .claims = claims};
    AUTO_BUF struct buf text = {0};
    int result = read_file(path, CLAIMS_SIZE_MAX, &text);
    if (result == 0)
        result = text_decode(&text);
    if (result < 0)
        return fail_errno(result, "cannot read the claims in %s: %m", file.name);
    if (!yaml_parser_initialize(&file.parser))
        return fail("out of memory while reading %s", file.name);
    file.text = buf_str(&text);
    yaml_parser_set_input_string(&file.parser, (const unsigned char *)file.text, text.size);
    result = read_documents(&file);
    yaml_parser_delete(&file.parser);
    return result;
}

static bool covers(const struct claim *claim, const struct result *result) {
    const char *file = result->origin.file;
    return claim->check == result->check && result->status >= STATUS_WARN &&
           result->status <= claim->status &&
           (!claim->match || strstr(result->evidence, claim->match)) &&
           (!claim->file || (file && fnmatch(claim->file, file, 0) == 0));
}

void claims_apply(const struct claims *claims, results *list) {
    if (!claims)
        return;
    VEC_EACH (result, list) {
        const struct claim *best = NULL;
        VEC_EACH (claim, &claims->list)
            if (covers(claim, result) && (!best || strcmp(claim->expires, best->expires) > 0))
                best = claim;
        if (best && best->expired) {
            result->evidence =
                str_fmt("%s (its claim expired on %s)", result->evidence, best->expires);
        } else if (best) {
            result->status = STATUS_ACCEPTED;
            result->evidence = str_fmt("%s (accepted until %s: %s)", result->evidence,
                                       best->expires, best->reason);
        }
    }
}
