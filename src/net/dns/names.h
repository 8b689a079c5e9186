/* Which addresses the host's resolver and /etc/hosts gave for which names. The sandbox chooses what
 * is asked, so a pair counts only as far as a rule allows its name. Zero is empty. */
#pragma once

#include "net/address.h"

enum {
    NAMES_MAX = 4096 /* pairs of name and address; the oldest make room */
};

#define NEVER_STALE INT64_MAX /* such a pair does not make room either */

struct named_address {
    struct address address;
    char *name;
    int64_t stale_at;
    bool is_replaced; /* a newer answer left it out */
};

struct names {
    struct named_address *at; /* oldest first */
    size_t count;
};

typedef void name_visitor(void *context, const char *name, const struct address *address);

void names_add(struct names *names, const char *name, const struct address *address,
               int64_t stale_at);
/* A new answer is about to be added. */
void names_replace(struct names *names, const char *name, int family);
/* Clients keep addresses for longer than they should, so a pair holds until it is both stale and
 * replaced. */
static inline bool pair_holds(const struct named_address *pair, int64_t now) {
    return !pair->is_replaced || now < pair->stale_at;
}
/* The name that most recently gave this address, or NULL. Valid until the next names_add. */
const char *names_find(const struct names *names, const struct address *address);
/* Other addresses that serve every name which this one serves, those of the other family first. */
size_t names_alternatives(const struct names *names, const struct address *address,
                          struct address *out, size_t room);
void names_free(struct names *names);

/* Shows each name and address of a file such as /etc/hosts, a line's main name last. */
void hosts_file_visit(const char *path, name_visitor *visit, void *context);
