#include "unit.h"

#include "net/dns/names.h"
#include "net/judge/blocked.h"

static struct address parsed(const char *text) {
    struct address address = {0};
    assert_true(address_parse(text, &address));
    return address;
}

static void block(struct blocked *blocked, const char *name, const char *address, uint16_t port,
                  const char *program) {
    struct endpoint to = {parsed(address), port};
    blocked_add_connection(blocked, &to, name,
                           &(struct refusal){.class = address_class(&to.address)}, program);
}

static const char *report(struct blocked *blocked, enum net_mode mode) {
    strings messages = blocked_messages(blocked, mode);
    blocked_free(blocked);
    return strings_join(&messages, "|");
}

TEST(one_host_is_one_message) {
    struct blocked blocked = {0};
    block(&blocked, "db.test", "10.1.2.3", 443, "node");
    block(&blocked, "db.test", "fd00::3", 443, "node");
    block(&blocked, "db.test", "10.1.2.3", 80, "curl");
    assert_string_equal(report(&blocked, NET_PUBLIC),
                        "blocked db.test:443, :80 for node: 10.1.2.3 is a private address\n"
                        "to allow it: --allow-private db.test:443 --allow-private db.test:80");
}

TEST(the_flag_is_one_that_would_work) {
    struct blocked blocked = {0};
    block(&blocked, "cloud.test", "169.254.169.254", 80, "");
    assert_true(str_ends(report(&blocked, NET_PUBLIC), "--allow-private 169.254.169.254:80"));
    block(&blocked, "0x7f.1", "fd00::3", 80, "");
    assert_true(str_ends(report(&blocked, NET_PUBLIC), "--allow-private '[fd00::3]:80'"));
    block(&blocked, NULL, "10.1.2.3", 80, "");
    assert_true(str_ends(report(&blocked, NET_OFF), ": --net public --allow-private 10.1.2.3:80"));
    block(&blocked, NULL, "224.0.0.1", 80, "");
    assert_null(strstr(report(&blocked, NET_PUBLIC), "--"));
}

TEST(a_program_cannot_write_lines_of_its_own) {
    struct blocked blocked = {0};
    block(&blocked, NULL, "224.0.0.1", 80, "a\nberm: \033[2J");
    assert_null(strpbrk(report(&blocked, NET_PUBLIC), "\n\033"));
}

TEST(a_scan_gives_a_short_report) {
    struct blocked blocked = {0};
    for (int host = 0; host < 200; host++)
        for (uint16_t port = 1; port < 20; port++)
            block(&blocked, NULL, str_fmt("10.0.0.%d", host), port, "");
    assert_int_equal(blocked.count, BLOCKED_MAX);
    strings messages = blocked_messages(&blocked, NET_PUBLIC);
    assert_int_equal(messages.count, BLOCKED_SHOWN + 1);
    assert_non_null(strstr(messages.at[0], "10.0.0.0:1, :2, :3, :4 and other ports"));
    assert_string_equal(messages.at[BLOCKED_SHOWN], "blocked over 56 more destinations");
    blocked_free(&blocked);
}

TEST(search_domains_do_not_multiply_a_name) {
    struct blocked blocked = {0};
    blocked_add_question(&blocked, "db.corp.test", 2, &(struct refusal){0});
    blocked_add_question(&blocked, "db", 0, &(struct refusal){0});
    blocked_add_question(&blocked, "git.eu.corp.test", 6, &(struct refusal){0});
    blocked_add_question(&blocked, "git.eu.corp.test.corp.test", 16, &(struct refusal){0});
    assert_string_equal(report(&blocked, NET_OFF),
                        "blocked db, git.eu.corp.test: the network is off\n"
                        "to allow them: --net public");
}

static void add(struct names *names, const char *name, const char *text) {
    struct address address = parsed(text);
    names_add(names, name, &address, 0);
}

TEST(the_oldest_name_makes_room) {
    struct names names = {0};
    struct address first = parsed("10.0.0.0"), second = parsed("10.0.0.1");
    for (int i = 0; i < NAMES_MAX; i++)
        add(&names, "many.test", str_fmt("10.0.%d.%d", i / 256, i % 256));
    add(&names, "many.test", "10.0.0.0");
    add(&names, "last.test", "10.0.0.0");
    assert_int_equal(names.count, NAMES_MAX);
    assert_string_equal(names_find(&names, &first), "last.test");
    assert_null(names_find(&names, &second));
    names_free(&names);
}

TEST(a_fallback_serves_every_name_of_the_address) {
    struct names names = {0};
    struct address shared = parsed("203.0.113.1"), others[4];
    add(&names, "a.test", "203.0.113.1");
    add(&names, "a.test", "2001:db8::1");
    add(&names, "a.test", "203.0.113.2");
    assert_int_equal(names_alternatives(&names, &shared, others, COUNT(others)), 2);
    assert_string_equal(address_text(&others[0]).text, "2001:db8::1");

    add(&names, "b.test", "203.0.113.1");
    add(&names, "b.test", "203.0.113.2");
    add(&names, "b.test", "203.0.113.3");
    assert_int_equal(names_alternatives(&names, &shared, others, COUNT(others)), 1);
    assert_string_equal(address_text(&others[0]).text, "203.0.113.2");
    names_free(&names);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_host_is_one_message),
        cmocka_unit_test(the_flag_is_one_that_would_work),
        cmocka_unit_test(a_program_cannot_write_lines_of_its_own),
        cmocka_unit_test(a_scan_gives_a_short_report),
        cmocka_unit_test(search_domains_do_not_multiply_a_name),
        cmocka_unit_test(the_oldest_name_makes_room),
        cmocka_unit_test(a_fallback_serves_every_name_of_the_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
