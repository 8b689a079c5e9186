/* The state of one search for secrets, shared by its parts. */
#pragma once

#include "base/str.h"
#include "base/text.h"
#include "configs/secrets/scan.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define NAME_CHARS "abcdefghijklmnopqrstuvwxyz_" CAPITALS DIGITS
#define LINE_ENDS "\r\n"
#define URL_ENDS " \t\r\n\"`<>\\"

struct scanner {
    const char *text;
    const struct syntax *syntax;
    const char *line;    /* where this line starts */
    const char *content; /* ...and its first word, past any comment mark */
    bool is_inner;       /* of a piece that another scan passes over */
    bool in_comment;
    bool in_aliases;  /* git's [alias], where the user makes up the keys */
    bool after_curl;  /* on this line */
    const char *done; /* the end of the last finding */
    findings found;
    size_t work; /* bytes read ahead so far */
};

/* A value as written, without its quotes. */
struct value {
    const char *start, *end;
    char quote;
};

static inline bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

/* Pasted text brings no-break and zero-width spaces, which tools trim like any other. */
static inline const char *skip_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \t\f\v");
        uint32_t code = 0;
        size_t length = *at & 0x80 ? utf8_next(at, strnlen(at, 4), &code) : 0;
        bool blank = code == 0xa0 || (code >= 0x2000 && code <= 0x200f) || code == 0x202f ||
                     code == 0x3000 || code == 0xfeff;
        if (!length || !blank)
            return at;
        at += length;
    }
}

static inline const char *line_end(const char *at) {
    return at + strcspn(at, LINE_ENDS);
}

/* values.c */

/* `start` is NULL if there is none. `leads`: its key is the line's own. */
struct value value_at(const struct scanner *scanner, const char *at, bool leads);
/* Leaves "Name:" and "Bearer" in place, so that the placeholder stands for the token alone. */
const char *value_past_scheme(const char *at, const char *end, enum key_kind key);
/* The value without escapes, or without the comment that follows a bare one. */
const char *value_as_read(const struct scanner *scanner, struct value value);
