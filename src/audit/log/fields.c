#include "audit/log/fields.h"

#include <string.h>
#include <time.h>

#include "base/text.h"

enum {
    WORDS_SIZE_MAX = 32 << 10,
    DAY_MS = 24 * 3600 * 1000
};

static scrubber *active_scrubber;

void fields_set_scrubber(scrubber *scrub) {
    active_scrubber = scrub;
}

void add_scrubbed(struct buf *out, const char *const *words, size_t index) {
    size_t start = out->size;
    if (active_scrubber)
        active_scrubber(words, index, out);
    else
        buf_add_str(out, words[index]);
    if (out->size - start > FIELD_TEXT_MAX) {
        buf_resize(out, start + FIELD_TEXT_MAX);
        buf_add_str(out, FIELD_CUT);
    }
}

static bool is_plain(char byte) {
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

void add_json_string(struct buf *out, const char *text) {
    buf_add_byte(out, '"');
    for (const char *end = text + strlen(text); text < end;) {
        size_t length = 0;
        while (is_plain(text[length]))
            length++;
        buf_add(out, text, length);
        if ((text += length) == end)
            break;
        uint32_t code = 0;
        length = utf8_next(text, (size_t)(end - text), &code);
        if (length == 0)
            buf_printf(out, "\\\\x%02x", (unsigned char)*text);
        else if (code == '"' || code == '\\')
            buf_printf(out, "\\%c", *text);
        else if (code < 0xa0 || (code >= 0x2000 && code < 0x2070))
            buf_printf(out, "\\u%04x", code);
        else
            buf_add(out, text, length);
        text += length ? length : 1;
    }
    buf_add_byte(out, '"');
}

static void add_name(struct buf *out, const char *name) {
    buf_add_str(out, ",\"");
    buf_add_str(out, name);
    buf_add_str(out, "\":");
}

static void add_digits(struct buf *out, uint64_t number, size_t least) {
    char digits[20];
    size_t count = 0;
    for (; number > 0 || count < least; number /= 10)
        digits[sizeof(digits) - ++count] = (char)('0' + (number % 10));
    buf_add(out, digits + sizeof(digits) - count, count);
}

void field_word(struct buf *out, const char *name, const char *word) {
    if (!word)
        return;
    add_name(out, name);
    add_json_string(out, word);
}

void field_text(struct buf *out, const char *name, const char *text) {
    if (!text)
        return;
    AUTO_BUF struct buf clean = {0};
    add_scrubbed(&clean, &text, 0);
    field_word(out, name, buf_str(&clean));
}

void field_number(struct buf *out, const char *name, uint64_t number) {
    add_name(out, name);
    add_digits(out, number, 1);
}

void field_flag(struct buf *out, const char *name, bool flag) {
    add_name(out, name);
    buf_add_str(out, flag ? "true" : "false");
}

void field_words(struct buf *out, const char *name, const char *const *words, size_t missing) {
    add_name(out, name);
    buf_add_byte(out, '[');
    size_t start = out->size;
    AUTO_BUF struct buf clean = {0};
    for (size_t i = 0; words && words[i]; i++) {
        if (out->size - start > WORDS_SIZE_MAX) {
            missing++;
            continue;
        }
        buf_resize(&clean, 0);
        add_scrubbed(&clean, words, i);
        buf_add_str(out, i > 0 ? "," : "");
        add_json_string(out, buf_str(&clean));
    }
    buf_add_byte(out, ']');
    if (missing > 0)
        buf_printf(out, ",\"%s_cut\":%zu", name, missing);
}

int64_t wall_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return ((int64_t)now.tv_sec * 1000) + (now.tv_nsec / 1000000);
}

static unsigned days_in(unsigned year, unsigned month) {
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* gmtime would read the time zone's file, on every run. */
void add_time(struct buf *out, int64_t milliseconds) {
    uint64_t days = (uint64_t)milliseconds / DAY_MS;
    uint64_t rest = (uint64_t)milliseconds % DAY_MS;
    unsigned year = 1970;
    unsigned month = 0;
    for (unsigned length; days >= (length = 337 + days_in(year, 1)) && year < 9999; year++)
        days -= length;
    for (; month < 11 && days >= days_in(year, month); month++)
        days -= days_in(year, month);
    const struct {
        uint64_t value;
        size_t digits;
        char after;
    } parts[] = {{year, 4, '-'},           {month + 1, 2, '-'},         {days + 1, 2, 'T'},
                 {rest / 3600000, 2, ':'}, {rest / 60000 % 60, 2, ':'}, {rest / 1000 % 60, 2, '.'},
                 {rest % 1000, 3, 'Z'}};
    ARRAY_EACH (part, parts) {
        add_digits(out, part->value, part->digits);
        buf_add_byte(out, part->after);
    }
}
