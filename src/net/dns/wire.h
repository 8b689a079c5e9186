/* DNS messages: questions from the sandbox, and replies to them. */
#pragma once

#include "base/buf.h"
#include "net/address.h"
#include "net/hostname.h"

enum dns_code {
    DNS_IGNORE = -1, /* not a question: no reply at all */
    DNS_OK = 0,
    DNS_MALFORMED = 1,
    DNS_FAILED = 2,
    DNS_NO_SUCH_NAME = 3,
    DNS_NOT_IMPLEMENTED = 4,
};

enum {
    DNS_TYPE_A = 1,
    DNS_TYPE_AAAA = 28,
    DNS_TYPE_SVCB = 64,
    DNS_TYPE_HTTPS = 65,
    DNS_CLASS_IN = 1,
    DNS_MESSAGE_MAX = 65535,
};

struct dns_question {
    uint16_t id, flags, type;
    struct hostname name; /* empty for the root */
    bool has_edns;
    size_t reply_limit; /* over UDP; a stream raises it */
    /* The section as it came, since some clients check the letter case. */
    uint8_t section[HOSTNAME_MAX + 2 + 4];
    size_t section_size;
};

typedef void dns_address_visitor(void *context, const struct address *address, uint32_t ttl);
typedef void dns_alias_visitor(void *context, const char *name);

/* Anything but DNS_OK is the code to reply with. */
enum dns_code dns_parse_question(const void *data, size_t size, struct dns_question *question);

/* True for a reverse name. `address` is then the first address of the range that it names. */
bool dns_reverse_address(const char *name, struct address *address);

/* The code of a resolver's reply. */
enum dns_code dns_code_of(const void *reply, size_t size);
/* Shows the names to which the CNAME records of a resolver's reply lead. */
void dns_visit_aliases(const void *reply, size_t size, dns_alias_visitor *visit, void *context);

/* These three replace the content of `out`. */
void dns_reply_code(const struct dns_question *question, enum dns_code code, struct buf *out);
void dns_reply_address(const struct dns_question *question, const struct address *address,
                       struct buf *out);
/* Passes on a resolver's reply, cut to the limit, and shows `visit` the addresses that answer the
 * question. A malformed reply becomes DNS_FAILED, and shows none. */
void dns_reply_forward(const struct dns_question *question, const void *reply, size_t size,
                       dns_address_visitor *visit, void *context, struct buf *out);
