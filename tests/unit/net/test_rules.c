#include "base/diag.h"
#include "unit.h"

#include "net/dns/resolv_conf.h"
#include "net/hostname.h"
#include "net/rules.h"

TEST(rules_are_normalised) {
    const struct {
        const char *text, *host;
        uint16_t port;
    } cases[] = {
        {"db.test", "db.test", 0},
        {"10.0.0.0/8:22", "10.0.0.0/8", 22},
        {"FD00::/8", "fd00::/8", 0},
        {"[fd00::/8]:22", "fd00::/8", 22},
        {"::ffff:10.0.0.0/104", "10.0.0.0/8", 0},
        {"@npm", "npm", 0},
        {"DB.Test.:5432", "db.test", 5432},
        {"my_db-1", "my_db-1", 0},
        {"localhost:65535", "localhost", 65535},
        {"10.1.2.3:1", "10.1.2.3", 1},
        {"FD00:0::3", "fd00::3", 0},
        {"[fd00::3]", "fd00::3", 0},
        {"[::1]:5432", "::1", 5432},
        {"[::ffff:10.1.2.3]:80", "10.1.2.3", 80},
        {"169.254.169.254:80", "169.254.169.254", 80},
    };
    ARRAY_EACH (expected, cases) {
        struct net_rule rule;
        assert_int_equal(net_opening_parse(expected->text, &rule), 0);
        assert_string_equal(rule.text, expected->text);
        assert_string_equal(rule.host, expected->host);
        assert_int_equal(rule.port, expected->port);
    }
}

TEST(bad_rules_are_named_with_the_cause) {
    const char *const cases[][2] = {
        {"", "not a host name"},
        {":80", "not a host name"},
        {"a..b", "not a host name"},
        {"a b", "not a host name"},
        {"user@db.test", "not a host name"},
        {"127.1:80", "not a host name"},
        {"0x7f000001:80", "not a host name"},
        {"10.1.2.300", "not a host name"},
        {"[db.test]:80", "not a host name"},
        {"[::1", "not a host name"},
        {"[::1]80", "not a host name"},
        {"db.test:", "bad port"},
        {"db.test:0", "bad port"},
        {"db.test:65536", "bad port"},
        {"db.test:+80", "bad port"},
        {"db.test:18446744073709551696", "bad port"},
        {"http://db.test", "is a URL"},
        {"*.test", "not one host"},
        {"*", "not one host"},
        {"a*.test", "first labels"},
        {"*.*.test", "first labels"},
        {"*.", "not a host name"},
        {"b\xc3\xbc.test", "xn--"},
        {"db.test/path", "no path"},
        {"10.0.0.0/", "prefix length"},
        {"10.0.0.0/33", "prefix length"},
        {"::ffff:10.0.0.0/8", "prefix length"},
        {"10.1.2.3/8", "did you mean 10.0.0.0/8?"},
        {"127.0.0.0/8", "needs a port"},
        {"@", "not a preset"},
        {"@npm:443", "not a preset"},
        {"localhost", "needs a port"},
        {"127.0.0.1", "needs a port"},
        {"::1", "needs a port"},
        {"0.0.0.0:80", "cannot be allowed"},
        {"224.0.0.1", "cannot be allowed"},
        {"64:ff9b::a9fe:a9fe", "cannot be allowed"},
    };
    ARRAY_EACH (each, cases) {
        struct net_rule rule;
        if (net_opening_parse((*each)[0], &rule) >= 0 || !strstr(diag_message(), (*each)[1]) ||
            !strstr(diag_message(), str_fmt("'%s'", (*each)[0])))
            fail_msg("%s: %s\n", (*each)[0], diag_message());
    }
}

TEST(names_have_length_limits) {
    char text[HOSTNAME_MAX + 1];
    struct hostname name;
    memset(text, 'a', sizeof(text));
    assert_true(hostname_parse(text, LABEL_MAX, &name));
    assert_false(hostname_parse(text, LABEL_MAX + 1, &name));
    for (size_t at = LABEL_MAX; at < HOSTNAME_MAX; at += LABEL_MAX + 1)
        text[at] = '.';
    assert_true(hostname_parse(text, HOSTNAME_MAX, &name));
    assert_false(hostname_parse(text, HOSTNAME_MAX + 1, &name));
    assert_false(hostname_parse("a\0b", 3, &name));
}

TEST(a_domain_matches_whole_labels) {
    assert_true(hostname_within("corp.test", "corp.test"));
    assert_true(hostname_within("db.corp.test", "corp.test"));
    assert_false(hostname_within("evilcorp.test", "corp.test"));
}

TEST(resolver_settings_keep_the_last_search_line) {
    struct resolv_conf conf = resolv_conf_parse("domain old.test\n# search no.test\n"
                                                "search\tCorp.test. . lab.corp.test ; x.test\r\n"
                                                "options rotate ndots:99");
    assert_string_equal(strings_join(&conf.search, " "), "corp.test lab.corp.test");
    assert_int_equal(conf.ndots, 15);
    assert_int_equal(resolv_conf_short_length(&conf, "db.lab.corp.test"), 2);
    assert_int_equal(resolv_conf_short_length(&conf, "corp.test"), 0);
    assert_int_equal(resolv_conf_parse("").ndots, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_are_normalised),
        cmocka_unit_test(bad_rules_are_named_with_the_cause),
        cmocka_unit_test(names_have_length_limits),
        cmocka_unit_test(a_domain_matches_whole_labels),
        cmocka_unit_test(resolver_settings_keep_the_last_search_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
