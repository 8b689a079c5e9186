#include "unit.h"

#include <string.h>

#include "net/dns/wire.h"

/* clang-format off */
#define ASKS(additions) "\x12\x34\x01\x00" "\0\1" "\0\0" "\0\0" "\0" additions
#define REPLIES(answers) "\xaa\xbb\x81\x80" "\0\1" "\0" answers "\0\0" "\0\0"
#define NAME "\2Db\4TEST\0"
#define A_IN "\0\1\0\1"
#define OPT_1232 "\0" "\0\x29" "\x04\xd0" "\0\0\0\0" "\0\0"
#define RECORD(type, data) "\xc0\x0c" "\0" type "\0\1" "\0\0\0\x3c" "\0" data
#define ADDRESS RECORD("\1", "\4" "\12\1\2\3")
#define ALIAS RECORD("\5", "\4" "\1x\xc0\x0f")
#define BYTES(literal) literal, sizeof(literal) - 1
/* clang-format on */

static struct dns_question question;

/* On the heap and of the exact size, so that a sanitizer sees any overrun. */
static void *exact_copy(const void *data, size_t size) {
    return memcpy(xalloc(size ? size : 1), data, size);
}

static enum dns_code parse(const void *data, size_t size) {
    AUTO_FREE void *copy = exact_copy(data, size);
    return dns_parse_question(copy, size, &question);
}

static void count_address(void *context, const struct address *address, uint32_t ttl) {
    (void)ttl;
    assert_int_equal(address_family(address), AF_INET);
    ++*(size_t *)context;
}

static size_t forward(const void *data, size_t size, struct buf *out) {
    AUTO_FREE void *copy = exact_copy(data, size);
    size_t addresses = 0;
    dns_reply_forward(&question, copy, size, count_address, &addresses, out);
    return addresses;
}

static int code_of(const struct buf *reply) {
    return reply->data[3] & 0xf;
}

TEST(a_question_is_lower_cased_and_echoed_as_it_came) {
    assert_int_equal(parse(BYTES(ASKS("\1") NAME A_IN OPT_1232)), DNS_OK);
    assert_string_equal(question.name.text, "db.test");
    assert_int_equal(question.reply_limit, 1232);
    AUTO_BUF struct buf reply = {0};
    dns_reply_code(&question, DNS_NO_SUCH_NAME, &reply);
    assert_memory_equal(reply.data, "\x12\x34\x81\x83\0\1\0\0\0\0\0\1" NAME A_IN, 25);
}

static void note_alias(void *context, const char *name) {
    buf_printf(context, "%s ", name);
}

static const char *aliases(const void *data, size_t size) {
    AUTO_FREE void *copy = exact_copy(data, size);
    AUTO_BUF struct buf names = {0};
    dns_visit_aliases(copy, size, note_alias, &names);
    return buf_keep(&names);
}

TEST(aliases_are_read_through_pointers_that_end) {
    const char whole[] = REPLIES("\2") NAME A_IN ALIAS ADDRESS;
    assert_string_equal(aliases(BYTES(whole)), "x.test ");
    for (size_t size = 0; size < sizeof(REPLIES("\2") NAME A_IN ALIAS) - 1; size++)
        assert_string_equal(aliases(whole, size), "");
    assert_string_equal(aliases(BYTES(REPLIES("\1") NAME A_IN RECORD("\5", "\4\1!\xc0\x0f"))),
                        "_.test ");
    assert_string_equal(aliases(BYTES(REPLIES("\1") NAME A_IN RECORD("\5", "\2\xc0\x25"))), "");
    assert_string_equal(aliases(BYTES(REPLIES("\1") NAME A_IN RECORD("\5", "\2\xc0\xff"))), "");
}

TEST(a_cut_question_never_parses) {
    const char whole[] = ASKS("\1") NAME A_IN OPT_1232;
    for (size_t size = 0; size < sizeof(whole) - 1; size++)
        assert_int_equal(parse(whole, size), size < 12 ? DNS_IGNORE : DNS_MALFORMED);
}

TEST(odd_questions_are_not_forwarded) {
    assert_int_equal(parse(BYTES(REPLIES("\0") NAME A_IN)), DNS_IGNORE);
    assert_int_equal(parse(BYTES(ASKS("\0") "\xc0\x0c" A_IN)), DNS_MALFORMED);
    assert_int_equal(parse(BYTES("\0\0\1\0\0\2\0\0\0\0\0\0" NAME A_IN NAME A_IN)), DNS_MALFORMED);
    /* An update, a zone transfer, ANY, and the CHAOS class. */
    assert_int_equal(parse(BYTES("\0\0\x28\0\0\1\0\0\0\0\0\0" NAME A_IN)), DNS_NOT_IMPLEMENTED);
    assert_int_equal(parse(BYTES(ASKS("\0") NAME "\0\xfc\0\1")), DNS_NOT_IMPLEMENTED);
    assert_int_equal(parse(BYTES(ASKS("\0") NAME "\0\xff\0\1")), DNS_NOT_IMPLEMENTED);
    assert_int_equal(parse(BYTES(ASKS("\0") NAME "\0\x10\0\3")), DNS_NOT_IMPLEMENTED);
}

TEST(a_label_cannot_pose_as_another_name) {
    assert_int_equal(parse(BYTES(ASKS("\0") "\7db.test\0" A_IN)), DNS_NO_SUCH_NAME);
    assert_int_equal(parse(BYTES(ASKS("\0") "\2db\5test\0\4evil\0" A_IN)), DNS_NO_SUCH_NAME);
    assert_int_equal(parse(BYTES(ASKS("\0") "\3db\\\4test\0" A_IN)), DNS_NO_SUCH_NAME);
}

TEST(an_overlong_name_is_malformed) {
    AUTO_BUF struct buf query = {0};
    buf_add(&query, BYTES(ASKS("\0")));
    for (int i = 0; i < 128; i++)
        buf_add_str(&query, "\1a");
    buf_add(&query, BYTES("\0" A_IN));
    assert_int_equal(parse(query.data, query.size), DNS_MALFORMED);
}

TEST(a_reply_keeps_its_records_and_shows_its_addresses) {
    parse(BYTES(ASKS("\0") NAME A_IN));
    AUTO_BUF struct buf reply = {0};
    assert_int_equal(forward(BYTES(REPLIES("\2") "\2db\4test\0" A_IN ALIAS ADDRESS), &reply), 1);
    const char expected[] = "\x12\x34\x81\x80\0\1\0\2\0\0\0\0" NAME A_IN ALIAS ADDRESS;
    assert_int_equal(reply.size, sizeof(expected) - 1);
    assert_memory_equal(reply.data, expected, reply.size);
}

TEST(a_cut_or_foreign_reply_teaches_nothing) {
    parse(BYTES(ASKS("\0") NAME A_IN));
    AUTO_BUF struct buf reply = {0};
    const char whole[] = REPLIES("\2") NAME A_IN ADDRESS ADDRESS;
    for (size_t size = 0; size < sizeof(whole) - 1; size++) {
        assert_int_equal(forward(whole, size, &reply), 0);
        assert_int_equal(code_of(&reply), DNS_FAILED);
    }
    assert_int_equal(forward(BYTES(REPLIES("\1") "\2xx\4test\0" A_IN ADDRESS), &reply), 0);
    assert_int_equal(code_of(&reply), DNS_FAILED);
}

TEST(a_large_reply_is_cut_at_a_record) {
    parse(BYTES(ASKS("\0") NAME A_IN));
    AUTO_BUF struct buf large = {0}, reply = {0};
    buf_add(&large, BYTES(REPLIES("\x40") NAME A_IN));
    for (int i = 0; i < 0x40; i++)
        buf_add(&large, BYTES(ADDRESS));
    assert_int_equal(forward(large.data, large.size, &reply), 0x40);
    assert_true(reply.data[2] & 2);
    assert_int_equal(reply.data[7], 30);
    assert_int_equal(reply.size, 25 + (30 * 16));
}

TEST(every_one_byte_change_gives_a_bounded_reply) {
    char query[] = ASKS("\1") NAME A_IN OPT_1232;
    char answer[] = REPLIES("\2") NAME A_IN ALIAS ADDRESS;
    AUTO_BUF struct buf reply = {0};
    for (size_t i = 0; i < 256 * (sizeof(query) + sizeof(answer)); i++) {
        size_t at = i / 256;
        char *byte = at < sizeof(query) ? &query[at] : &answer[at - sizeof(query)];
        char original = *byte;
        *byte = (char)i;
        enum dns_code code = parse(BYTES(query));
        if (code == DNS_OK)
            assert_in_range(forward(BYTES(answer), &reply), 0, 2);
        else if (code != DNS_IGNORE)
            dns_reply_code(&question, code, &reply);
        assert_in_range(reply.size, 12, question.reply_limit);
        *byte = original;
    }
}

TEST(reverse_names_give_their_address) {
    const char *const cases[][2] = {
        {"3.2.1.10.in-addr.arpa", "10.1.2.3"},
        {"168.192.in-addr.arpa", "192.168.0.0"},
        {"7.0-25.2.1.10.in-addr.arpa", "10.1.2.0"},
        {"999.in-addr.arpa", "0.0.0.0"},
        {"in-addr.arpa", "0.0.0.0"},
        {"8.b.d.0.1.0.0.2.ip6.arpa", "2001:db8::"},
    };
    struct address address;
    ARRAY_EACH (each, cases) {
        assert_true(dns_reverse_address((*each)[0], &address));
        assert_string_equal(address_text(&address).text, (*each)[1]);
    }
    assert_false(dns_reverse_address("xin-addr.arpa", &address));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_question_is_lower_cased_and_echoed_as_it_came),
        cmocka_unit_test(aliases_are_read_through_pointers_that_end),
        cmocka_unit_test(a_cut_question_never_parses),
        cmocka_unit_test(odd_questions_are_not_forwarded),
        cmocka_unit_test(a_label_cannot_pose_as_another_name),
        cmocka_unit_test(an_overlong_name_is_malformed),
        cmocka_unit_test(a_reply_keeps_its_records_and_shows_its_addresses),
        cmocka_unit_test(a_cut_or_foreign_reply_teaches_nothing),
        cmocka_unit_test(a_large_reply_is_cut_at_a_record),
        cmocka_unit_test(every_one_byte_change_gives_a_bounded_reply),
        cmocka_unit_test(reverse_names_give_their_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
