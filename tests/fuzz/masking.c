/* Granted secrets in the command's output, and secrets of all kinds in the log's arguments. */
#include <json.h>

#include "audit/log/fields.h"
#include "fuzz.h"
#include "stdio/mask.h"
#include "supervisor/log/scrub.h"

#define CANARY "Zq7Canary4Xv9Kw2Jt5Rb8"

static const char *encoded(const char *secret, size_t encoding) {
    AUTO_BUF struct buf out = {0};
    for (const unsigned char *at = (const unsigned char *)secret; *at; at++)
        if (encoding == 1)
            buf_printf(&out, "%%%02X", *at);
        else if (encoding == 2 && *at < 0x80)
            buf_printf(&out, "\\u%04x", *at);
        else
            buf_add_byte(&out, (char)*at);
    return buf_keep(&out);
}

static void feed(const struct mask *mask, const struct buf *text, size_t step, bool pauses,
                 struct buf *out) {
    struct mask_stream stream = {.mask = mask};
    for (size_t at = 0; at < text->size; at += step) {
        mask_feed(&stream, text->data + at, text->size - at < step ? text->size - at : step, out);
        if (pauses)
            mask_idle(&stream, out);
    }
    mask_end(&stream, out);
}

static bool has(const struct buf *text, const char *part) {
    return memmem(buf_str(text), text->size, part, strlen(part));
}

/* Two secrets, and the texts before and after the first. */
static void mask_output(struct reader input) {
    size_t encoding = take_choice(&input, 3), step = 1 + take_choice(&input, 16);
    const char *secret = as_text(take_part(&input)), *other = as_text(take_part(&input));
    if (!*secret || strchr(secret, '*') || strlen(secret) > 64 || strlen(other) > 64)
        return;
    struct mask mask = {0};
    mask_add(&mask, secret);
    mask_add(&mask, other);
    struct reader before = take_part(&input);
    const char *spelling = encoded(secret, encoding);
    AUTO_BUF struct buf text = {0}, whole = {0}, pieces = {0}, paused = {0};
    buf_add(&text, before.at, before.left);
    buf_add_str(&text, spelling);
    buf_add(&text, input.at, input.left);
    step += text.size / 64;

    mask_text(&mask, text.data, text.size, &whole);
    feed(&mask, &text, step, false, &pieces);
    feed(&mask, &text, step, true, &paused);
    REQUIRE(has(&whole, "***") && !has(&whole, secret) && !has(&whole, spelling));
    REQUIRE(whole.size == pieces.size && memcmp(whole.data, pieces.data, whole.size) == 0);
    /* A pause lets a few bytes and any line ends out, and a very short secret is no more. */
    REQUIRE(strlen(str_trim(secret)) < 4 || strpbrk(secret, "\r\n") || !has(&paused, secret));
}

/* One argument to a line. A secret is planted between the two parts. */
static void scrub_arguments(struct reader input) {
    static const char *const plants[] = {" ghp_" CANARY " ", CANARY, "\n\n-u\nme:" CANARY "\n",
                                         "\n\n-sume:" CANARY "\n", "\n\n--password=" CANARY "\n"};
    size_t plant = take_choice(&input, COUNT(plants));
    const char *before = as_text(take_part(&input)), *after = as_text(input);
    if (strchr(before, *CANARY) || strchr(after, *CANARY))
        return;
    struct mask mask = {0};
    if (plant == 1)
        mask_add(&mask, CANARY);
    scrub_begin(&mask, &(strings){0});
    fields_set_scrubber(scrub);
    strings words = str_split(str_fmt("%s%s%s", before, plants[plant], after), '\n');
    AUTO_BUF struct buf line = {0};
    buf_add_str(&line, "{\"type\":\"exec\"");
    field_words(&line, "argv", words.at, 0);
    buf_add_byte(&line, '}');
    REQUIRE(!has(&line, CANARY) && is_safe_to_print(line.data, line.size) && !has(&line, "\n"));
    json_object *event = json_tokener_parse(line.data),
                *argv = json_object_object_get(event, "argv");
    REQUIRE(argv && json_object_array_length(argv) <= words.count);
    json_object_put(event);
}

void fuzz(struct reader input) {
    size_t is_log = take_choice(&input, 2);
    (is_log ? scrub_arguments : mask_output)(input);
}
