/* Takes secrets out of text for the log: granted ones in every spelling that the mask knows,
 * well-known shapes of token, logins in URLs, and whatever follows a name like `--password`. */
#pragma once

#include "base/buf.h"
#include "base/str.h"
#include "stdio/mask.h"

void scrub_begin(const struct mask *mask, const strings *secrets);
/* Appends one of a command's arguments. Those before it tell what it is. */
void scrub(const char *const *words, size_t index, struct buf *out);
