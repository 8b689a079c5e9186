#include "unit.h"

#include "base/str.h"
#include "git/index_file.h"
#include "git/staged.h"

static const char zeros[40];

static void add_u32(struct buf *out, uint32_t number) {
    for (int shift = 24; shift >= 0; shift -= 8)
        buf_add_byte(out, (char)(number >> shift));
}

/* An index whose one entry is `d/file`, with `extension` after it. */
static void build(struct buf *index, uint32_t time, const char *content, const char *extension,
                  const struct buf *body) {
    buf_resize(index, 0);
    buf_add(index, "DIRC\0\0\0\2\0\0\0\1", 12);
    add_u32(index, time);
    buf_add(index, zeros, 20);
    add_u32(index, 0100644);
    buf_add(index, zeros, 12);
    buf_add(index, git_id_of("blob", content, strlen(content), 20).bytes, 20);
    buf_add(index, "\0\6d/file\0\0\0\0", 12);
    if (extension) {
        buf_add_str(index, extension);
        add_u32(index, (uint32_t)body->size);
        buf_add(index, body->data, body->size);
    }
    buf_add(index, zeros, 20);
}

/* A cache that is out of date for the top folder, and says that `d` has `content` in `file`. */
static void build_trees(struct buf *body, const char *content) {
    AUTO_BUF struct buf tree = {0};
    buf_add(&tree, "100644 file", 12);
    buf_add(&tree, git_id_of("blob", content, strlen(content), 20).bytes, 20);
    buf_printf(body, "%c-1 1\nd%c1 0\n", 0, 0);
    buf_add(body, git_id_of("tree", tree.data, tree.size, 20).bytes, 20);
}

static const char *digest(const struct buf *index) {
    struct git_id id;
    assert_true(git_index_digest(index->data, index->size, &id));
    return str_dup(git_id_hex(&id, 32).text);
}

static int no_shared(void *context, const char *name, struct buf *out) {
    (void)context, (void)name, (void)out;
    return -1;
}

static bool loads(const struct buf *index) {
    AUTO_STAGED struct staged staged = {0};
    return staged_load(&(struct staged_source){index, 20, no_shared, NULL, false}, &staged);
}

TEST(the_digest_leaves_out_stat_data_and_caches) {
    AUTO_BUF struct buf index = {0};
    AUTO_BUF struct buf body = {0};
    build_trees(&body, "a");
    build(&index, 1, "a", NULL, NULL);
    const char *plain = digest(&index);
    build(&index, 2, "a", "TREE", &body);
    assert_string_equal(digest(&index), plain);
    build(&index, 1, "b", NULL, NULL);
    assert_string_not_equal(digest(&index), plain);
    build(&index, 1, "a", "REUC", &body);
    assert_string_not_equal(digest(&index), plain);
}

TEST(a_cached_tree_must_match_the_entries) {
    AUTO_BUF struct buf index = {0};
    AUTO_BUF struct buf body = {0};
    build_trees(&body, "a");
    build(&index, 1, "a", "TREE", &body);
    assert_true(loads(&index));
    build(&index, 1, "b", "TREE", &body);
    assert_false(loads(&index));
}

TEST(a_table_of_offsets_must_match_the_entries) {
    for (uint32_t offset = 12; offset <= 13; offset++) {
        AUTO_BUF struct buf index = {0};
        AUTO_BUF struct buf body = {0};
        add_u32(&body, 1);
        add_u32(&body, offset);
        add_u32(&body, 1);
        build(&index, 1, "a", "IEOT", &body);
        assert_int_equal(loads(&index), offset == 12);
    }
}

TEST(damage_is_survived) {
    AUTO_BUF struct buf index = {0};
    AUTO_BUF struct buf body = {0};
    build_trees(&body, "a");
    const char *const extensions[] = {"TREE", "REUC", "link", "IEOT", "EOIE"};
    ARRAY_EACH (extension, extensions) {
        build(&index, 1, "a", *extension, &body);
        for (size_t at = 0; at < index.size; at++) {
            index.data[at] ^= 0x55;
            (void)loads(&index);
            (void)git_index_digest(index.data, index.size, &(struct git_id){0});
            index.data[at] ^= 0x55;
        }
        index.size--;
        assert_false(loads(&index));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_digest_leaves_out_stat_data_and_caches),
        cmocka_unit_test(a_cached_tree_must_match_the_entries),
        cmocka_unit_test(a_table_of_offsets_must_match_the_entries),
        cmocka_unit_test(damage_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
