#include "unit.h"

#include "plan/view/view.h"

static void add(struct view *view, enum entry_kind kind, enum entry_origin origin,
                const char *path) {
    view_add(view, (struct view_entry){
                       .kind = kind, .origin = origin, .path = path, .source.st_mode = S_IFDIR});
}

static const char *finished(struct view *view) {
    strings paths = {0};
    view_finish(view);
    VEC_EACH (entry, &view->entries)
        VEC_PUSH(&paths, entry->path);
    return strings_join(&paths, " ");
}

TEST(the_later_origin_wins_in_either_order) {
    struct view view = {0};
    add(&view, ENTRY_HIDDEN, FROM_PROTECTION, "/a");
    add(&view, ENTRY_WRITE, FROM_GRANT, "/a");
    add(&view, ENTRY_HIDDEN, FROM_SECRET, "/b");
    add(&view, ENTRY_READ, FROM_GRANT, "/b");
    add(&view, ENTRY_LINK, FROM_PROTECTION, "/b");
    assert_false(view_shows_host(&view, "/a/file"));
    assert_true(view_shows_host(&view, "/b/file"));
    assert_null(view_at(&view, "/ab"));
}

TEST(entries_without_effect_are_dropped_and_parents_come_first) {
    struct view view = {0};
    add(&view, ENTRY_READ, FROM_TOOLCHAIN, "/usr/lib");
    add(&view, ENTRY_WRITE, FROM_GRANT, "/usr/src");
    add(&view, ENTRY_LINK, FROM_SYSTEM, "/usr/link");
    add(&view, ENTRY_HIDDEN, FROM_CREDENTIAL, "/home/.ssh");
    add(&view, ENTRY_READ, FROM_SYSTEM, "/usr");
    add(&view, ENTRY_PRIVATE, FROM_SANDBOX, "/home");
    assert_string_equal(finished(&view), "/home /usr /usr/src");
}

TEST(only_the_users_hide_beats_a_grant_below_it) {
    struct view view = {0};
    add(&view, ENTRY_READ, FROM_GRANT, "/h");
    add(&view, ENTRY_HIDDEN, FROM_CREDENTIAL, "/h/.ssh");
    add(&view, ENTRY_READ, FROM_GRANT, "/h/.ssh/key");
    add(&view, ENTRY_HIDDEN, FROM_PROTECTION, "/h/x");
    add(&view, ENTRY_READ, FROM_GRANT, "/h/x/y");
    assert_string_equal(finished(&view), "/h /h/.ssh /h/.ssh/key /h/x");
}

TEST(the_parents_of_a_cover_are_pinned_deepest_first) {
    struct view view = {0};
    add(&view, ENTRY_WRITE, FROM_WORKSPACE, "/w");
    add(&view, ENTRY_HIDDEN, FROM_SECRET, "/w/.env");
    add(&view, ENTRY_HIDDEN, FROM_SECRET, "/w/a/b/.env");
    view_pin(&view, "/elsewhere/link");
    view_finish(&view);
    assert_string_equal(strings_join(&view.entries.at[0].pins, " "), "/w/a/b /w/a");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_later_origin_wins_in_either_order),
        cmocka_unit_test(entries_without_effect_are_dropped_and_parents_come_first),
        cmocka_unit_test(only_the_users_hide_beats_a_grant_below_it),
        cmocka_unit_test(the_parents_of_a_cover_are_pinned_deepest_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
