#include "unit.h"

#include <time.h>

#include "audit/events.h"
#include "audit/log/fields.h"
#include "audit/log/fold.h"
#include "report/summary.h"
#include "scratch.h"

static struct places places;
static struct summary summary;

static void begin(void) {
    places.state = scratch;
    assert_int_equal(journal_create(&places, "run", NULL), 0);
    fold_begin(NULL);
    journal_add("start", &(struct buf){0});
}

static void end(void) {
    fold_end();
    journal_add("exit", &(struct buf){0});
    assert_int_equal(journal_close(), 0);
}

static void read_back(uint64_t damaged) {
    summary_free(&summary);
    assert_int_equal(summary_read(&places, "run", &summary), 0);
    assert_int_equal(summary.damaged, damaged);
}

static const struct item *item_of(enum list_id id, const char *name) {
    const struct item *item = table_find(&summary.lists[id].items, name);
    assert_non_null(item);
    return item;
}

TEST(a_flood_of_connections_keeps_its_counts_and_bytes) {
    begin();
    struct audit_connection usual = {
        .host = "a.test", .port = 80, .allowed = true, .sent = 2, .received = 3};
    for (int i = 0; i < 20000; i++) {
        audit_connect(&usual);
        audit_close(&usual);
    }
    audit_connect(&(struct audit_connection){.address = "::2", .port = 53, .udp = true});
    end();
    read_back(0);
    assert_in_range(summary.events, 10, 2100);
    const struct item *item = item_of(LIST_DESTINATIONS, "a.test:80");
    assert_int_equal(item->count, 20000);
    assert_int_equal(item->bytes, 40000);
    assert_int_equal(item->received, 60000);
    assert_int_equal(item_of(LIST_BLOCKED, "[::2]:53/udp")->count, 1);
}

TEST(a_flood_of_different_names_is_bounded_and_counted) {
    begin();
    for (int i = 0; i < 100000; i++)
        audit_dns(&(struct audit_dns){.name = str_fmt("n%d.test", i)});
    end();
    assert_in_range(journal_size(), 1, 2 << 20);
    read_back(0);
    assert_int_equal(summary.lists[LIST_LOOKUPS].total, 100000);
}

TEST(held_changes_are_never_folded_and_can_be_settled_later) {
    begin();
    for (int i = 0; i < 50000; i++)
        audit_change(&(struct audit_change){str_fmt("a/%d", i), "added",
                                            i % 100 ? AUDIT_LANDED : AUDIT_HELD,
                                            i % 100 ? NULL : "it runs", NULL});
    end();
    read_back(0);
    assert_in_range(summary.events, 500, 800);
    assert_int_equal(summary.lists[LIST_NOTABLE].items.count, 500);
    assert_int_equal(summary.landed, 49500);

    assert_int_equal(audit_resume(&places, "run"), 0);
    audit_change(&(struct audit_change){"a/100", "added", AUDIT_LANDED, NULL, NULL});
    audit_suspend();
    read_back(0);
    assert_string_equal(item_of(LIST_NOTABLE, "a/100")->word, "landed");
    assert_int_equal(summary.held, 499);
}

TEST(events_that_follow_a_torn_line_are_read) {
    begin();
    end();
    AUTO_BUF struct buf text = {0};
    assert_int_equal(read_file("logs/run", 1 << 20, &text), 0);
    put("logs/run", str_fmt("%s{\"time\":", text.data));
    assert_int_equal(audit_resume(&places, "run"), 0);
    audit_change(&(struct audit_change){"a", "added", AUDIT_LANDED, NULL, NULL});
    audit_suspend();
    read_back(1);
    assert_int_equal(summary.landed, 1);
}

TEST(times_agree_with_the_c_library) {
    for (time_t seconds = 0; seconds < (time_t)86400 * 365 * 140; seconds += 86400 * 3 + 3607) {
        char expected[40];
        struct tm parts;
        assert_true(strftime(expected, sizeof(expected), "%FT%T.007Z", gmtime_r(&seconds, &parts)));
        AUTO_BUF struct buf text = {0};
        add_time(&text, (seconds * 1000) + 7);
        assert_string_equal(text.data, expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_flood_of_connections_keeps_its_counts_and_bytes),
        scratch_test(a_flood_of_different_names_is_bounded_and_counted),
        scratch_test(held_changes_are_never_folded_and_can_be_settled_later),
        scratch_test(events_that_follow_a_torn_line_are_read),
        cmocka_unit_test(times_agree_with_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
