#include "unit.h"

#include "base/buf.h"
#include "base/str.h"
#include "catalog/triggers.h"

static const char *pattern_at(const char *path) {
    const struct trigger *trigger = trigger_find(path).trigger;
    return trigger ? trigger->pattern : "";
}

static const char *example_of(const char *pattern) {
    AUTO_BUF struct buf path = {0};
    for (const char *at = pattern; *at; at++)
        buf_add_byte(&path, *at == '*' ? 'x' : *at >= 'a' && *at <= 'z' ? (char)(*at - 32) : *at);
    buf_add_str(&path, str_ends(pattern, "/") ? "deep/file" : "");
    return buf_keep(&path);
}

TEST(every_row_matches_at_any_depth_and_in_any_case) {
    for (const struct trigger *row = triggers; row->pattern; row++) {
        struct trigger_match match = trigger_find(str_fmt("a/b/%s", example_of(row->pattern)));
        if (!match.trigger || match.trigger->traits != row->traits || match.start != 4)
            fail_msg("%s\n", row->pattern);
    }
    for (const struct trigger *row = git_triggers; row->pattern; row++) {
        const char *path = example_of(row->pattern);
        assert_ptr_equal(trigger_find(str_fmt("a/.GIT/%s", path)).trigger, row);
        assert_ptr_equal(trigger_find(str_fmt(".git/modules/a/b/%s", path)).trigger, row);
        assert_ptr_equal(trigger_in_git_folder(str_fmt("worktrees/w/%s", path)), row);
    }
}

TEST(ordinary_paths_match_nothing) {
    const char *const paths[] = {"src/main.c",
                                 "hooks/use-cart.js",
                                 "config",
                                 "a.envrc",
                                 ".envrc/notes",
                                 ".github/CODEOWNERS",
                                 ".git/hooks/update.sample",
                                 ".git/refs/heads/config",
                                 ".git/modules/hooks/HEAD",
                                 "",
                                 ".",
                                 ".git/modules/m/refs/remotes/origin/main"};
    ARRAY_EACH (path, paths)
        assert_string_equal(pattern_at(*path), "");
}

TEST(spellings_that_a_filesystem_folds_match) {
    assert_string_equal(pattern_at(".v\u017fcode/tasks.json"), ".vscode/");
    assert_string_equal(pattern_at(".g\u200cit/con\ufb01g"), "config");
    assert_string_equal(pattern_at(".hus\u212ay. /pre-commit"), ".husky/");
    assert_string_equal(pattern_at(".envrc\xe2\x80"), "");
}

TEST(the_weightiest_match_wins) {
    assert_string_equal(pattern_at(".claude/package.json"), ".claude/");
    assert_string_equal(pattern_at(".circleci/.envrc"), ".envrc");
    assert_false(trigger_find(".vscode/node_modules/a/.envrc").in_package);
}

TEST(packages_are_known_but_their_git_folders_count) {
    assert_true(trigger_find("node_modules/a/.vscode/tasks.json").in_package);
    assert_true(trigger_find(".venv/lib/python3/site-packages/a/setup.py").in_package);
    assert_false(trigger_find("node_modules/.vscode/tasks.json").in_package);
    assert_false(trigger_find(".venv/lib/python3/site-packages/a.pth").in_package);
    assert_false(trigger_find("node_modules/a/.git/config").in_package);
}

TEST(a_link_can_stand_on_the_way_to_a_trigger) {
    assert_non_null(trigger_below("a/.cargo").trigger);
    assert_non_null(trigger_below(".jj/repo").trigger);
    assert_null(trigger_below("gradle").trigger);
    assert_null(trigger_below(".cargo/bin").trigger);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_matches_at_any_depth_and_in_any_case),
        cmocka_unit_test(ordinary_paths_match_nothing),
        cmocka_unit_test(spellings_that_a_filesystem_folds_match),
        cmocka_unit_test(the_weightiest_match_wins),
        cmocka_unit_test(packages_are_known_but_their_git_folders_count),
        cmocka_unit_test(a_link_can_stand_on_the_way_to_a_trigger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
