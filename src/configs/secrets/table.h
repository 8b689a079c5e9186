/* What a secret looks like, and how each kind of file is written. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum grammar {
    GRAMMAR_INI,  /* `key = rest of the line`, and anything unknown */
    GRAMMAR_GIT,  /* the same, with git's quoting */
    GRAMMAR_YAML, /* values may also follow on deeper lines */
    GRAMMAR_TOML,
    GRAMMAR_JSON,
    GRAMMAR_CODE,
    GRAMMAR_SOURCE, /* code that is no config: a key's name means nothing there */
};

struct syntax {
    const char *pattern; /* matched against the whole path */
    const char *family;  /* the first placeholder's name */
    enum grammar grammar;
    bool logins;  /* a place for logins: a secret's key is enough, whatever the value */
    bool expands; /* the tool replaces ${NAME} itself */
};

const struct syntax *syntax_of(const char *path, const char *text, size_t size);
extern const struct syntax source_syntax;

/* Only quoted values are literal there, and no line can be turned into a comment. */
static inline bool is_code(const struct syntax *syntax) {
    return syntax->grammar == GRAMMAR_JSON || syntax->grammar == GRAMMAR_CODE ||
           syntax->grammar == GRAMMAR_SOURCE;
}

enum key_kind {
    KEY_PLAIN,
    KEY_SECRET,
    KEY_PHRASE, /* a secret that may hold spaces */
    KEY_HEADER, /* "Name: scheme secret" */
    KEY_PROXY,  /* a URL that may lack its scheme */
};

enum key_kind key_kind_of(const char *key, size_t size, const struct syntax *syntax);

/* True for what honest configs put under a secret-sounding key: a version, a rule level, a path. */
bool is_harmless_value(const char *value, enum key_kind key, const struct syntax *syntax);

/* The length of the well-known kind of token that starts at `text`, or 0. `text` ends in a NUL. */
size_t token_shape_length(const char *text);
