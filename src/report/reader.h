/* Reads a log a line at a time, in constant memory. Damage is reported and passed over. */
#pragma once

#include <json.h>
#include <stdint.h>

#include "audit/log/chain.h"
#include "base/str.h"
#include "catalog/places.h"

struct log_reader {
    const char *id;
    int fd;
    bool follow; /* waits for more while the run lasts */
    bool quiet;
    struct buf input;
    size_t taken; /* of `input` */
    struct chain chain;
    struct json_tokener *tokener;
    uint64_t lines, damaged;
    bool ended; /* it has had its exit event */

    /* The current event. Its line has no line feed and no control character. */
    const char *line;
    size_t size;
    struct json_object *event;
};

/* Calls fail(). */
int log_open(const struct places *places, const char *id, struct log_reader *reader);
bool log_next(struct log_reader *reader);
/* The current line, parsed. NULL if that fails, which the functions below take for empty. */
struct json_object *log_event(struct log_reader *reader);
bool log_is_running(int fd);
/* Says what was amiss. */
void log_close(struct log_reader *reader);

/* Missing members, and those of another type, are "", 0 and false. */
const char *event_text(const struct json_object *event, const char *name);
uint64_t event_number(const struct json_object *event, const char *name);
bool event_flag(const struct json_object *event, const char *name);
bool event_is(const struct json_object *event, const char *type);
/* How many events it stands for. */
uint64_t event_count(const struct json_object *event);
/* Milliseconds since 1970, or 0. */
int64_t event_time(const struct json_object *event);
/* Kept memory. */
strings event_words(const struct json_object *event, const char *name);

/* These append text that is safe to print, and at most about `most` bytes of it. */
void add_brief(struct buf *out, const char *text, size_t most);
void add_command(struct buf *out, const struct json_object *event, size_t most);
/* HOST:PORT, with /udp where that applies. */
void add_destination(struct buf *out, const struct json_object *event);
