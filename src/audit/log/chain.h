/* Each line of a log ends with ,"hash":"HEX"} where HEX is the SHA-256 of the previous line's HEX
 * (nothing, for the first line) followed by this line up to that comma. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

enum {
    CHAIN_HEX = 64,
    CHAIN_TAIL = sizeof(",\"hash\":\"\"}") - 1 + CHAIN_HEX
};

/* Zero is the start of a log. */
struct chain {
    char last[CHAIN_HEX + 1];
};

/* Ends the line that begins at `start` in `out`, line feed and all. */
void chain_seal(struct chain *chain, struct buf *out, size_t start);
/* True if `line`, without its line feed, is the next one. Either way the chain goes on from the
 * hash that it states, so that one damaged line does not condemn all later ones. */
bool chain_follow(struct chain *chain, const char *line, size_t size);
