/* What was refused during a run, and the words for it afterwards. Zero is empty. */
#pragma once

#include "base/str.h"
#include "net/address.h"
#include "net/judge/refusal.h"

enum {
    BLOCKED_MAX = 64, /* hosts remembered */
    BLOCKED_SHOWN = 8,
    BLOCKED_PORTS = 4, /* remembered for each host */
    PROGRAM_NAME_SIZE = 16,
};

struct blocked_host {
    char *host; /* a checked name, or an address */
    size_t short_length;
    bool has_address; /* a refused question has none */
    struct address address;
    struct refusal why;
    uint16_t ports[BLOCKED_PORTS];
    size_t port_count;
    bool has_more_ports;
    char program[PROGRAM_NAME_SIZE];
};

struct blocked {
    struct blocked_host *at;
    size_t count;
    bool has_overflowed;
};

/* `name` may be NULL and `program` empty. */
void blocked_add_connection(struct blocked *blocked, const struct endpoint *to, const char *name,
                            const struct refusal *why, const char *program);
/* `short_length` is that of `name` without its search domain, or 0. */
void blocked_add_question(struct blocked *blocked, const char *name, size_t short_length,
                          const struct refusal *why);
/* A port of the sandbox's own has got a server: the client was only waiting for that. */
void blocked_retract(struct blocked *blocked, const struct endpoint *to);

/* One message for each host, ready for notice(). Kept memory. */
strings blocked_messages(const struct blocked *blocked, enum net_mode mode);
void blocked_free(struct blocked *blocked);
