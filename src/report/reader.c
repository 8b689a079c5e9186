#include "report/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "audit/log/journal.h"
#include "base/diag.h"
#include "base/fs.h"

enum {
    CHUNK = 64 << 10,
    LINE_MOST = 1 << 20,
    DAMAGE_NAMED_MAX = 5,
    FOLLOW_PAUSE_US = 100 * 1000,
};
#define NUMBER_MOST (INT64_C(1) << 56) /* leaves room to add and multiply */

int log_open(const struct places *places, const char *id, struct log_reader *reader) {
    *reader = (struct log_reader){.id = id};
    reader->fd = open_no_links(AT_FDCWD, log_path(places, id), O_RDONLY, 0);
    if (reader->fd < 0)
        return fail_errno(reader->fd, "cannot read the log of run %s: %m", shown(id));
    reader->tokener = json_tokener_new();
    json_tokener_set_flags(reader->tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    return 0;
}

bool log_is_running(int fd) {
    bool running = flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    (void)flock(fd, LOCK_UN);
    return running;
}

static void report_damage(struct log_reader *reader, const char *what) {
    if (reader->damaged++ >= DAMAGE_NAMED_MAX || reader->quiet)
        return;
    (void)fflush(stdout);
    say("the log of run %s is damaged: line %" PRIu64 " %s", shown(reader->id), reader->lines,
        what);
}

/* False at the end. `*running` says whether more may come. */
static bool read_more(struct log_reader *reader, bool *running) {
    struct buf *input = &reader->input;
    buf_drop_front(input, reader->taken);
    reader->taken = 0;
    for (bool last_try = false;;) {
        ssize_t got = read(reader->fd, buf_reserve(input, CHUNK), CHUNK);
        buf_resize(input, input->size + (got > 0 ? (size_t)got : 0));
        if (got < 0)
            report_damage(reader, "is the last that the disk gives");
        if (got != 0 || last_try)
            return got > 0;
        *running = log_is_running(reader->fd);
        last_try = !*running || !reader->follow || fflush(stdout) != 0;
        if (!last_try)
            usleep(FOLLOW_PAUSE_US);
    }
}

static bool next_line(struct log_reader *reader) {
    struct buf *input = &reader->input;
    for (bool running = false, overlong = false;;) {
        size_t left = input->size - reader->taken;
        char *start = left ? input->data + reader->taken : NULL;
        char *end = left ? memchr(start, '\n', left) : NULL;
        if (end) {
            reader->taken += (size_t)(end - start) + 1;
            reader->lines++;
            end -= end > start && end[-1] == '\r';
            *end = '\0';
            reader->line = overlong ? "?" : start;
            reader->size = overlong ? 1 : (size_t)(end - start);
            return true;
        }
        if (left > LINE_MOST) {
            overlong = true;
            reader->taken = input->size;
        }
        if (read_more(reader, &running))
            continue;
        if (running || (input->size == 0 && !overlong))
            return false;
        buf_add_byte(input, '\n'); /* torn, unless only its line feed is missing */
    }
}

static bool has_controls(const char *line, size_t size) {
    bool found = false;
    for (const unsigned char *at = (const unsigned char *)line; size > 0; at++, size--)
        found |= *at < ' ' || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0);
    return found;
}

struct json_object *log_event(struct log_reader *reader) {
    if (!reader->event) {
        json_tokener_reset(reader->tokener);
        reader->event = json_tokener_parse_ex(reader->tokener, reader->line, (int)reader->size + 1);
    }
    return reader->event;
}

bool log_next(struct log_reader *reader) {
    for (;;) {
        json_object_put(reader->event);
        reader->event = NULL;
        if (!next_line(reader))
            return false;
        if (reader->size == 0)
            continue;
        bool follows = chain_follow(&reader->chain, reader->line, reader->size);
        if (has_controls(reader->line, reader->size) ||
            (!follows && !*event_text(log_event(reader), "type"))) {
            report_damage(reader, "is torn or garbled, and was passed over");
            continue;
        }
        if (!follows)
            report_damage(reader, "breaks the hash chain: it was changed, or lines before it are "
                                  "missing");
        if (reader->lines == 1 && event_number(log_event(reader), "version") > LOG_VERSION)
            report_damage(reader, "is from a later berm, so the rest may be misread");
        reader->ended = reader->ended || strstr(reader->line, "Z\",\"type\":\"exit\"");
        return true;
    }
}

void log_close(struct log_reader *reader) {
    (void)fflush(stdout);
    if (!reader->quiet && reader->damaged > DAMAGE_NAMED_MAX)
        say("%" PRIu64 " of its lines are damaged in all", reader->damaged);
    if (!reader->quiet && !reader->ended && !log_is_running(reader->fd))
        say("the log of run %s is incomplete: berm was killed, or the end was cut off",
            shown(reader->id));
    json_object_put(reader->event);
    json_tokener_free(reader->tokener);
    buf_free(&reader->input);
    close_fd(&reader->fd);
}

static struct json_object *member(const struct json_object *event, const char *name,
                                  enum json_type type) {
    struct json_object *value = NULL;
    return json_object_object_get_ex(event, name, &value) && json_object_is_type(value, type)
               ? value
               : NULL;
}

static const char *text_of(struct json_object *value) {
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

const char *event_text(const struct json_object *event, const char *name) {
    return text_of(member(event, name, json_type_string));
}

uint64_t event_number(const struct json_object *event, const char *name) {
    int64_t number = json_object_get_int64(member(event, name, json_type_int));
    return number < 0 || number > NUMBER_MOST ? 0 : (uint64_t)number;
}

bool event_flag(const struct json_object *event, const char *name) {
    return json_object_get_boolean(member(event, name, json_type_boolean));
}

bool event_is(const struct json_object *event, const char *type) {
    return str_eq(event_text(event, "type"), type);
}

uint64_t event_count(const struct json_object *event) {
    uint64_t count = event_number(event, "count");
    return count > 0 ? count : 1;
}

int64_t event_time(const struct json_object *event) {
    struct tm parts = {0};
    const char *rest = strptime(event_text(event, "time"), "%Y-%m-%dT%H:%M:%S.", &parts);
    return rest ? ((int64_t)timegm(&parts) * 1000) + (strtol(rest, NULL, 10) % 1000) : 0;
}

strings event_words(const struct json_object *event, const char *name) {
    strings words = {0};
    const struct json_object *list = member(event, name, json_type_array);
    for (size_t i = 0; list && i < json_object_array_length(list); i++)
        VEC_PUSH(&words, str_dup(text_of(json_object_array_get_idx(list, i))));
    return words;
}

void add_brief(struct buf *out, const char *text, size_t most) {
    size_t size = strnlen(text, most);
    while (size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    buf_add_shown(out, text, size, "");
    buf_add_str(out, text[size] ? "..." : "");
}

/* A program may call itself anything, so the first word comes from its path if there is one. */
void add_command(struct buf *out, const struct json_object *event, size_t most) {
    const struct json_object *list = member(event, "argv", json_type_array);
    size_t count = list ? json_object_array_length(list) : 0;
    const char *path = event_text(event, "path");
    const char *slash = strrchr(path, '/');
    size_t end = out->size + most;
    size_t i = 0;
    for (; (i < count || i == 0) && out->size < end; i++) {
        const char *word = i < count ? text_of(json_object_array_get_idx(list, i)) : "";
        if (i == 0 && *path)
            word = slash && slash[1] ? slash + 1 : path;
        bool plain = *word && !strpbrk(word, " \t\n\"'\\|&;<>()$`");
        const char *quote = plain ? "" : strchr(word, '\'') ? "\"" : "'";
        size_t room = end - out->size;
        buf_printf(out, "%s%s", i > 0 ? " " : "", quote);
        add_brief(out, word, room);
        buf_add_str(out, quote);
    }
    if (i < count || event_number(event, "argv_cut"))
        buf_add_str(out, " ...");
}

void add_destination(struct buf *out, const struct json_object *event) {
    const char *host = event_text(event, "host");
    bool v6 = strchr(host, ':') != NULL;
    buf_add_str(out, v6 ? "[" : "");
    add_brief(out, host, 256);
    buf_printf(out, "%s:%" PRIu64 "%s", v6 ? "]" : "", event_number(event, "port"),
               str_eq(event_text(event, "protocol"), "udp") ? "/udp" : "");
}
