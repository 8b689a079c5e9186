/* Takes secrets out of config files. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/str.h"

struct removed_secret {
    const char *name;  /* its placeholder is ${name} */
    const char *value; /* what a granted placeholder stands for: $name if set, else the original */
    const char *file;
    const char *original;
};

/* One per run, so that names are unique. Zero it and set `granted`. */
struct redactor {
    strings granted; /* names given to --secret */
    strings passed;  /* optional: other variables that are set inside, such as those of --env */
    VEC(struct removed_secret) removed;
    strings reserved; /* variables that the files themselves use, which no placeholder may reuse */
};

/* Appends `text` to `out` with its secrets replaced, choosing the syntax by `path`. Returns true if
 * it changed anything, which includes turning off a login whose own ${VARIABLE} is unset inside.
 * `out` holds a secret's value only if that secret was granted and the tool cannot
 * expand the placeholder itself; `*filled` then becomes true. */
bool redact(struct redactor *redactor, const char *path, const char *text, size_t size,
            struct buf *out, bool *filled);

/* The same for a file that is written like the one named `like`, as an included git config is. */
bool redact_as(struct redactor *redactor, const char *path, const char *like, const char *text,
               size_t size, struct buf *out, bool *filled);

/* The same for source code, which loses only known shapes of token, private keys and URL logins. */
bool redact_source(struct redactor *redactor, const char *path, const char *text, size_t size,
                   struct buf *out, bool *filled);

/* True if `text` spells out a secret. It takes no name, so it suits files that stay as they are. */
bool holds_secret(const char *path, const char *text, size_t size);

/* Files inside the workspace that are worth passing to redact(), by name: `.npmrc` and the like. */
bool redact_wants(const char *name);
