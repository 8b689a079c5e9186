/* A report of checks that is written to memory, and then checked itself. */
#pragma once

#include <json.h>
#include <stdlib.h>

#include "fuzz.h"
#include "scan/reading.h"

struct written_report {
    struct check_report *report;
    struct report_options options;
    char *text;
    size_t size;
};

static inline void report_begin(struct written_report *written, enum report_format format) {
    written->options = (struct report_options){
        .format = format, .out = open_memstream(&written->text, &written->size), .subject = "fuzz"};
    REQUIRE(written->options.out);
    written->report = check_report_open(&written->options);
}

/* Whatever the input said, the report is safe on a terminal, and JSON if it should be. */
static inline enum verdict_code report_end(struct written_report *written) {
    enum verdict_code code = check_report_close(written->report);
    fclose(written->options.out);
    REQUIRE(is_safe_to_print(written->text, written->size));
    if (written->options.format != REPORT_TEXT) {
        json_tokener *tokener = json_tokener_new();
        json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
        json_object *top = json_tokener_parse_ex(tokener, written->text, (int)written->size + 1);
        REQUIRE(top);
        json_object_put(top);
        json_tokener_free(tokener);
    }
    free(written->text);
    return code;
}

/* Mostly text, which is the fastest to write. */
static inline enum report_format take_format(struct reader *input) {
    size_t choice = take_choice(input, 16);
    return choice <= REPORT_SARIF ? choice : REPORT_TEXT;
}

/* In a made-up project and home folder. */
static inline struct scan scan_for(struct written_report *written) {
    struct scan scan = {.report = written->report, .cwd = "/home/dev/app", .home = "/home/dev"};
    VEC_PUSH(&scan.roots, scan.cwd);
    return scan;
}
