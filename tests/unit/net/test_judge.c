/* Only private addresses appear here, so the judge never looks at this machine's routes. */
#include "unit.h"

#include "base/str.h"
#include "net/judge/judge.h"

static struct net_policy policy;
static struct judge judge;

static void add_rules(net_rules *rules, const char *texts) {
    strings list = str_split(texts, ' ');
    VEC_EACH (text, &list) {
        struct net_rule rule;
        assert_int_equal(net_rule_parse(*text, &rule), 0);
        VEC_PUSH(rules, rule);
    }
}

static void begin(const char *opened, const char *denied) {
    policy = (struct net_policy){.mode = NET_ALLOWLIST};
    add_rules(&policy.allow_private, opened);
    add_rules(&policy.deny, denied);
    judge_init(&judge, &policy);
    judge.is_loaded = true; /* nor at its /etc/hosts */
}

static int end(void **state) {
    (void)state;
    judge_free(&judge);
    return 0;
}

static struct address parsed(const char *text) {
    struct address address = {0};
    assert_true(address_parse(text, &address));
    return address;
}

static void answer(const char *name, const char *text, int64_t stale_at) {
    struct address address = parsed(text);
    names_replace(&judge.names, name, address_family(&address));
    names_add(&judge.names, name, &address, stale_at);
}

static struct verdict verdict_on(const char *text, uint16_t port) {
    return judge_connection(&judge, &(struct endpoint){parsed(text), port});
}

static bool is_open(const char *text) {
    return verdict_on(text, 80).action == VERDICT_RELAY;
}

TEST(an_address_closes_once_it_is_both_stale_and_replaced) {
    begin("db.test", "");
    answer("db.test", "10.0.0.1", 0);
    answer("db.test", "fd00::1", 0);
    assert_true(is_open("10.0.0.1"));
    answer("db.test", "10.0.0.2", NEVER_STALE - 1);
    assert_false(is_open("10.0.0.1"));
    answer("db.test", "10.0.0.1", 0);
    assert_true(is_open("10.0.0.1") && is_open("10.0.0.2") && is_open("fd00::1"));
}

TEST(a_full_table_closes_the_oldest_address_but_not_the_hosts_files) {
    begin("fixed.test db.test", "");
    answer("fixed.test", "10.9.0.1", NEVER_STALE);
    answer("db.test", "10.9.0.2", 0);
    for (int i = 0; i < NAMES_MAX - 1; i++)
        answer("flood.test", str_fmt("10.0.%d.%d", i / 256, i % 256), 0);
    assert_true(is_open("10.9.0.1"));
    assert_false(is_open("10.9.0.2") || is_open("10.0.0.1"));
}

TEST(only_an_address_rule_spares_a_connection_the_screen) {
    begin("db.test 10.0.0.0/24:443", "");
    answer("db.test", "10.0.0.1", 0);
    assert_int_equal(verdict_on("10.0.0.1", 80).screening, SCREEN_LISTED);
    assert_int_equal(verdict_on("10.0.0.1", 443).screening, SCREEN_NOTHING);
}

TEST(a_denied_name_marks_the_address_that_it_shares) {
    begin("db.test 10.0.0.2", "old.test:22");
    answer("db.test", "10.0.0.1", 0);
    answer("old.test", "10.0.0.1", 0);
    answer("old.test", "10.0.0.2", 0);
    judge.names.at[1].is_replaced = false;
    assert_non_null(verdict_on("10.0.0.1", 22).shared_with);
    assert_null(verdict_on("10.0.0.1", 80).shared_with);
    assert_int_equal(verdict_on("10.0.0.2", 22).refusal.cause, CAUSE_DENIED);
}

TEST(each_name_keeps_its_stand_in_until_the_table_is_full) {
    begin("", "");
    struct address first, again;
    assert_true(stand_ins_give(&judge.stand_ins, "a.test", NULL, AF_INET, &first));
    for (int i = 1; i < STAND_INS_MAX; i++) {
        judge.stand_ins.at = xrealloc(judge.stand_ins.at, (size_t)i + 1, sizeof(struct stand_in));
        judge.stand_ins.at[judge.stand_ins.count++] =
            (struct stand_in){.name = xstrdup("other.test")};
    }
    assert_false(stand_ins_give(&judge.stand_ins, "b.test", NULL, AF_INET, &again));
    assert_true(stand_ins_give(&judge.stand_ins, "a.test", NULL, AF_INET, &again));
    assert_true(address_eq(&first, &again));
    assert_string_equal(stand_ins_find(&judge.stand_ins, &first)->name, "a.test");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(an_address_closes_once_it_is_both_stale_and_replaced, end),
        cmocka_unit_test_teardown(a_full_table_closes_the_oldest_address_but_not_the_hosts_files,
                                  end),
        cmocka_unit_test_teardown(only_an_address_rule_spares_a_connection_the_screen, end),
        cmocka_unit_test_teardown(a_denied_name_marks_the_address_that_it_shares, end),
        cmocka_unit_test_teardown(each_name_keeps_its_stand_in_until_the_table_is_full, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
