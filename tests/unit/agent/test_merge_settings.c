#include <stdlib.h>

#include "agent/merge.h"
#include "configs/secrets/agent_redact.h"
#include "unit.h"

static struct buf text_of(const char *text) {
    return (struct buf){(char *)text, strlen(text), 0};
}

static const char *merged(const char *name, const char *base, const char *other, const char *winner,
                          bool *clean) {
    struct buf sides[] = {text_of(base), text_of(other), text_of(winner)};
    AUTO_BUF struct buf out = {0};
    *clean = merge_settings(name, &sides[0], &sides[1], &sides[2], &out);
    AUTO_JSON json_object *object = json_object_in(out.data, out.size);
    return object ? str_dup(json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN))
                  : buf_keep(&out);
}

TEST(both_sides_count_until_they_clash) {
    static const struct {
        const char *name, *base, *other, *winner, *result;
        bool clean;
    } cases[] = {
        {"a.md", "a\nb\n", "a\nB\n", "A\nb\n", "A\nB\n", true},
        {"a.md", "a", "a\no\n", "a\nw", "a\nw\no\n", true},
        {"a.md", "a\nb\nc\n", "a\nO\nc\nd\n", "a\nW\nc\n", "a\nW\nc\nd\n", false},
        {"a.md", "a\nb\n", "a\no\nb\n", "", "", false},
        {"a.toml", "", "x = 1\n", "x = 2\n", "x = 2\n", false},
        {"a.json", "{\"a\":1}", "{\"a\":null}", "{\"a\":1,\"b\":2}", "{\"a\":null,\"b\":2}", true},
        {"a.json", "{\"a\":1}", "{}", "{\"a\":2}", "{\"a\":2}", false},
        {"a.json", "{\"a\":1}", "{\"a\":{\"o\":1}}", "{\"a\":{\"w\":1}}",
         "{\"a\":{\"w\":1,\"o\":1}}", true},
        {"a.json", "{\"a\":1}", "{\"a\":[1]}", "{\"a\":[2]}", "{\"a\":[2]}", false},
        {"a.json", "{\"a\":[1,2]}", "{\"a\":[2,3]}", "{\"a\":[1,4]}", "{\"a\":[4,3]}", true},
        {"a.json", "{}", "{\"cut", "{\"a\":1}", "{\"a\":1}", false},
    };
    ARRAY_EACH (row, cases) {
        bool clean = false;
        assert_string_equal(merged(row->name, row->base, row->other, row->winner, &clean),
                            row->result);
        assert_int_equal(clean, row->clean);
    }
}

/* Drops some of the ten numbered lines, and adds lines that start with `mark`. */
static const char *edited(char mark, unsigned *seed) {
    AUTO_BUF struct buf text = {0};
    for (int line = 0; line < 10; line++) {
        if (mark && rand_r(seed) % 5 == 0)
            buf_printf(&text, "%c%d\n", mark, line);
        if (!mark || rand_r(seed) % 5 != 0)
            buf_printf(&text, "=%d\n", line);
    }
    return buf_keep(&text);
}

TEST(a_clean_merge_loses_no_line) {
    for (unsigned round = 0, seed = 1; round < 2000; round++) {
        const char *other = edited('o', &seed), *winner = edited('w', &seed);
        bool clean = false;
        const char *result = merged("a.md", edited(0, &seed), other, winner, &clean);
        for (int line = 0; line < 10; line++) {
            const char *old = str_fmt("=%d", line), *wins = str_fmt("w%d", line),
                       *others = str_fmt("o%d", line);
            assert_int_equal(!strstr(result, wins), !strstr(winner, wins));
            assert_true(strstr(winner, old) || !strstr(result, old));
            assert_true(!clean || !strstr(result, others) == !strstr(other, others));
            assert_true(!clean ||
                        !strstr(result, old) == !(strstr(other, old) && strstr(winner, old)));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_sides_count_until_they_clash),
        cmocka_unit_test(a_clean_merge_loses_no_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
