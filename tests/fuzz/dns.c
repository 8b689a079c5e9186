/* A question from the sandbox, then the resolver's reply to it. c-ares is the second opinion. */
#include <ares.h>

#include "fuzz.h"
#include "net/dns/wire.h"

enum {
    HEADER_SIZE = 12
};

static void add_address(void *context, const struct address *address, uint32_t ttl) {
    buf_printf(context, "%s %u\n", address_text(address).text, ttl);
}

static void check_alias(void *context, const char *name) {
    (void)context;
    REQUIRE(!*name || is_clean_host_name(name));
}

/* The name that berm judges is the name that a resolver would read. */
static void check_name(const struct dns_question *question, struct reader message) {
    char *name;
    long size;
    REQUIRE(ares_expand_name(message.at + HEADER_SIZE, message.at, (int)message.left, &name,
                             &size) == ARES_SUCCESS);
    REQUIRE(strcasecmp(name, question->name.text) == 0);
    REQUIRE(!*name || is_clean_host_name(question->name.text));
    REQUIRE((size_t)size + 4 == question->section_size);
    ares_free_string(name);
}

static void check_reply(const struct dns_question *question, const struct buf *reply) {
    struct reader header = reader_over(reply->data, reply->size);
    REQUIRE(read_u16(&header) == question->id && read_u16(&header) & 0x8000);
    REQUIRE(reply->size <= question->reply_limit);
    REQUIRE(memcmp(reply->data + HEADER_SIZE, question->section, question->section_size) == 0);
}

/* Forwarding twice changes nothing, and the sandbox gets no address that berm was not shown. */
static void forward(const struct dns_question *question, struct reader reply) {
    AUTO_BUF struct buf once = {0}, twice = {0}, seen = {0}, passed = {0};
    dns_reply_forward(question, reply.at, reply.left, add_address, &seen, &once);
    check_reply(question, &once);
    dns_reply_forward(question, exact_copy(once.data, once.size), once.size, add_address, &passed,
                      &twice);
    REQUIRE(once.size == twice.size && memcmp(once.data, twice.data, once.size) == 0);
    REQUIRE(str_after(buf_str(&seen), buf_str(&passed)));
}

void fuzz(struct reader input) {
    struct reader message = take_part(&input);
    dns_code_of(input.at, input.left);
    dns_visit_aliases(input.at, input.left, check_alias, NULL);

    struct dns_question question;
    enum dns_code code = dns_parse_question(message.at, message.left, &question);
    if (code == DNS_IGNORE)
        return;
    AUTO_BUF struct buf reply = {0};
    dns_reply_code(&question, code, &reply);
    check_reply(&question, &reply);
    if (code != DNS_OK)
        return;
    check_name(&question, message);
    struct address address;
    if (dns_reverse_address(question.name.text, &address)) {
        dns_reply_address(&question, &address, &reply);
        check_reply(&question, &reply);
    }
    forward(&question, input);
}
