#include "unit.h"

#include "audit/baseline/judge.h"

#define MB (UINT64_C(1) << 20)

static uint64_t temporary_bound(const char *lines) {
    struct baseline baseline = {0};
    strings each = str_split(lines, '\n');
    VEC_EACH (line, &each)
        assert_true(baseline_take(&baseline, *line));
    return baseline_bound(&baseline, MEASURE_TEMPORARY);
}

TEST(the_bound_follows_the_median_and_spares_what_was_learnt) {
    const char *usual = "run 0 5242880 0\nrun 0 5242880 0\n";
    assert_in_range(temporary_bound(usual), 20 * MB, 100 * MB);
    assert_int_equal(temporary_bound(str_fmt("%srun 0 50000000 0", usual)), temporary_bound(usual));
    assert_in_range(temporary_bound(str_fmt("%smost temporary 524288000", usual)), 600 * MB,
                    1000 * MB);
}

TEST(bad_figures_are_damage) {
    static const char *const lines[] = {
        "run 1 2",  "run 1 2 3 4", "run -1 2 3", "run 1 2 99999999999999999999999",
        "most x 1", "most time",   "programs",
    };
    ARRAY_EACH (line, lines)
        assert_false(baseline_take(&(struct baseline){0}, *line));
}

TEST(a_program_has_one_name_in_every_run_and_on_every_machine) {
    static const char *const cases[][2] = {
        {"/usr/bin/python3.11", "/usr/bin/python3.11"},
        {"/usr/bin/sha256sum", "/usr/bin/sha256sum"},
        {"/home/me/shop/node_modules/.bin/tsc", "./node_modules/.bin/tsc"},
        {"/home/me/shop/target/debug/deps/shop-0f3a9c1d2e4b5a67", "./target/debug/deps/shop-*"},
        {"/home/me/.npm/_npx/b388654678d519d9/x", "~/.npm/_npx/*/x"},
        {"/home/me/.cache/uv/builds-v0/.tmpXq3ZkT/bin/python",
         "~/.cache/uv/builds-v0/tmp*/bin/python"},
        {"/tmp/go-build123456/b001/shop.test", "/tmp/**/shop.test"},
        {"/tmp/tmp.Xq3ZkT", "/tmp/**/tmp*"},
        {"/tmp/../usr/bin/curl", "/tmp/../usr/bin/curl"},
    };
    ARRAY_EACH (row, cases) {
        AUTO_BUF struct buf name = {0};
        add_program_name(&name, (*row)[0], "/home/me/shop", "/home/me");
        assert_string_equal(name.data, (*row)[1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bound_follows_the_median_and_spares_what_was_learnt),
        cmocka_unit_test(bad_figures_are_damage),
        cmocka_unit_test(a_program_has_one_name_in_every_run_and_on_every_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
