/* The members of one event, as JSON. Each starts with a comma. What comes out is safe on a
 * terminal: control characters are escaped, and a byte that is not UTF-8 is spelled \xNN. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

#define FIELD_CUT "[cut]"

enum {
    FIELD_TEXT_MAX = 4096
};

/* Appends `words[index]` to `out` without its secrets. The words before it tell what it is. */
typedef void scrubber(const char *const *words, size_t index, struct buf *out);
void fields_set_scrubber(scrubber *scrub);
/* Scrubs first and then cuts, so that no half of a secret is left. */
void add_scrubbed(struct buf *out, const char *const *words, size_t index);

void add_json_string(struct buf *out, const char *text);

/* Scrubbed. Left out if NULL. */
void field_text(struct buf *out, const char *name, const char *text);
/* For berm's own words, and text that is scrubbed already. */
void field_word(struct buf *out, const char *name, const char *word);
void field_number(struct buf *out, const char *name, uint64_t number);
void field_flag(struct buf *out, const char *name, bool flag);
/* Scrubbed. A very long list is cut, and NAME_cut counts the words that are missing. */
void field_words(struct buf *out, const char *name, const char *const *words, size_t missing);

/* Milliseconds since 1970, and the same in RFC 3339. */
int64_t wall_ms(void);
void add_time(struct buf *out, int64_t milliseconds);
