/* Finds the secrets in a text. It reads loosely on purpose: a line that its tool would refuse can
 * still hold a secret. */
#pragma once

#include "base/buf.h"
#include "configs/secrets/table.h"

struct span {
    size_t start, end;
};

struct finding {
    struct span secret;   /* what a placeholder replaces */
    struct span cut;      /* what goes when there is none; it covers `secret` */
    const char *value;    /* the secret as its tool would read it */
    const char *variable; /* instead of a value: the file's own ${variable} */
    char quote;           /* around the secret, or 0 */
    bool in_url;
    bool in_comment;
    bool whole_line;  /* the line sets this and nothing else */
    size_t key_start; /* if so, where */
};
typedef VEC(struct finding) findings;

/* In order, and not overlapping. `text` ends in its only NUL. */
findings scan_secrets(const char *text, const struct syntax *syntax);
