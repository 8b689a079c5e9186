#include "unit.h"

#include "git/config.h"
#include "git/index.h"
#include "scratch.h"

static const char *value_in(const char *text, const char *key) {
    git_settings settings = {0};
    assert_int_equal(git_config_parse(text, strlen(text), &settings), 0);
    return git_config_get(&settings, key);
}

static int bad_line(const char *text) {
    return git_config_parse(text, strlen(text), &(git_settings){0});
}

TEST(config_values_are_read_as_git_reads_them) {
    assert_string_equal(value_in("[Core]\r\n\tWorkTree = ../a b  # c\r\n", "core.worktree"),
                        "../a b");
    assert_string_equal(value_in("[a \"B\\\"c\"] k=\" x;\"y\\\nz\\t", "a.B\"c.k"), " x;yz\t");
    assert_string_equal(value_in("\xef\xbb\xbf[a]\nk = 1\nk\n", "a.k"), "true");
    assert_null(value_in("; [a]\n# k = 1\n", "a.k"));
}

TEST(a_bad_config_names_its_line) {
    assert_int_equal(bad_line("[a]\nk = \"open\n"), 2);
    assert_int_equal(bad_line("[a]\n\n[b\n"), 3);
    assert_int_equal(bad_line("[a]\nk = \\q\n"), 2);
    assert_int_equal(bad_line(str_fmt("[a \"%02000d\"]\n", 0)), 1);
}

/* A version 2 index that tracks an empty `.env`. */
static void build_index(struct buf *index) {
    static const char zeros[40];
    buf_add(index, "DIRC\0\0\0\2\0\0\0\1", 12);
    buf_add(index, zeros, 40);
    buf_add(index,
            "\xe6\x9d\xe2\x9b\xb2\xd1\xd6\x43\x4b\x8b\x29\xae\x77\x5a\xd8\xc2\xe4\x8c\x53\x91", 20);
    buf_add(index, "\0\4.env\0\0\0\0\0\0", 12);
    buf_add(index, zeros, 20);
}

static struct git_query ask(const char *path, const char *index, size_t size) {
    put_bytes(".git/index", index, size);
    struct git_repo repo = git_repo_at(scratch, scratch);
    struct git_query query = {.path = path};
    git_index_look_up(&repo, &query, 1);
    return query;
}

TEST(the_index_gives_names_and_content) {
    AUTO_BUF struct buf index = {0};
    build_index(&index);
    struct git_query query = ask(".env", index.data, index.size);
    assert_true(git_blob_matches(&query, "", 0));
    assert_false(git_blob_matches(&query, "A=1\n", 4));
    assert_false(ask(".en", index.data, index.size).tracked);
}

TEST(a_damaged_index_tracks_nothing_new) {
    AUTO_BUF struct buf index = {0};
    build_index(&index);
    for (size_t size = 0; size < index.size - 20; size++)
        assert_false(ask(".env", index.data, size).tracked);
    for (size_t at = 0; at < index.size; at++) {
        index.data[at] ^= (char)0xff;
        assert_false(ask(".env.local", index.data, index.size).tracked);
        index.data[at] ^= (char)0xff;
    }
}

TEST(a_git_file_is_believed_only_if_it_is_named_in_return) {
    const char *tree = path_join(scratch, "topic");
    put("main/.git/HEAD", "");
    put("main/.git/objects/x", "");
    put("main/.git/worktrees/t/gitdir", str_fmt("%s/.git\n", tree));
    put("topic/.git", "gitdir: ../main/.git/worktrees/t\r\n");
    assert_string_equal(git_repo_at(tree, tree).common_dir, path_join(scratch, "main/.git"));

    put("other/.git", "gitdir: ../main/.git/worktrees/t\n");
    tree = path_join(scratch, "other");
    assert_null(git_repo_at(tree, tree).common_dir);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(config_values_are_read_as_git_reads_them),
        cmocka_unit_test(a_bad_config_names_its_line),
        scratch_test(the_index_gives_names_and_content),
        scratch_test(a_damaged_index_tracks_nothing_new),
        scratch_test(a_git_file_is_believed_only_if_it_is_named_in_return),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
