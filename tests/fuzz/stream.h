/* Drives the network screen as the relay does. */
#pragma once

#include "fuzz.h"
#include "net/address.h"
#include "net/screen/screen.h"

struct passage {
    struct buf hosts; /* a line for each hello or request */
    size_t passed;    /* bytes let through */
    bool is_refused, is_other;
};

static inline void note_hosts(struct passage *passage, const struct sighting *seen) {
    ARRAY_EACH (host, seen->hosts) {
        struct address address;
        REQUIRE(!host->text[0] || is_clean_host_name(host->text) ||
                address_parse(host->text, &address));
        buf_printf(&passage->hosts, "%s%c", host->text, host == seen->hosts ? ' ' : '\n');
    }
}

/* The bytes arrive `step` at a time. */
static inline struct passage screen_stream(uint16_t port, struct reader stream, size_t step) {
    struct screen screen = screen_for_port(port);
    struct passage passage = {0};
    for (size_t arrived = step; passage.passed < stream.left;) {
        size_t end = arrived < stream.left ? arrived : stream.left;
        if (end <= passage.passed) {
            arrived = passage.passed + step;
            continue;
        }
        size_t size = end - passage.passed, wanted = screen_wants(&screen);
        size = size < wanted ? size : wanted;
        struct sighting seen = screen_look(&screen, exact_copy(stream.at + passage.passed, size),
                                           size, passage.passed + size == stream.left);
        if (seen.kind == SEEN_TOO_LITTLE) {
            REQUIRE(end < stream.left);
            arrived += step;
            continue;
        }
        if (seen.kind == SEEN_MALFORMED || seen.kind == SEEN_NAMELESS) {
            REQUIRE(seen.problem);
            passage.is_refused = true;
            break;
        }
        REQUIRE(seen.size > 0);
        if (seen.kind == SEEN_HELLO || seen.kind == SEEN_REQUEST)
            note_hosts(&passage, &seen);
        passage.is_other |= seen.kind == SEEN_OTHER;
        size_t left = stream.left - passage.passed;
        passage.passed += seen.size < left ? seen.size : left;
    }
    return passage;
}
