#include <stdlib.h>

#include "changes/lines.h"
#include "unit.h"

static void fill(struct buf *text, unsigned lines, unsigned kinds, unsigned *seed) {
    for (unsigned i = 0; i < lines; i++)
        buf_printf(text, "%u\n", (unsigned)rand_r(seed) % kinds);
}

/* Returns the number of edits, having checked that they lead from one text to the other. */
static size_t compare(const struct buf *old, const struct buf *new) {
    AUTO_BUF struct buf before = {0};
    AUTO_BUF struct buf after = {0};
    struct line_edits edits;
    lines_compare(old, new, &edits);
    for (size_t i = 0; i < edits.count; i++) {
        if (edits.at[i].mark != '+')
            buf_add(&before, edits.at[i].text, edits.at[i].size);
        if (edits.at[i].mark != '-')
            buf_add(&after, edits.at[i].text, edits.at[i].size);
    }
    assert_string_equal(buf_str(&before), buf_str(old));
    assert_string_equal(buf_str(&after), buf_str(new));
    size_t in_hunks = 0;
    for (struct hunk hunk = {0}; next_hunk(&edits, &hunk);)
        for (size_t i = hunk.first; i < hunk.end; i++)
            in_hunks += edits.at[i].mark != ' ';
    assert_int_equal(in_hunks, edits.added + edits.removed);
    line_edits_free(&edits);
    return in_hunks;
}

/* For texts whose lines are two bytes each. */
static size_t fewest_edits(const struct buf *old, const struct buf *new) {
    size_t common[16][16] = {{0}};
    size_t rows = old->size / 2;
    size_t columns = new->size / 2;
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++) {
            size_t skip = common[i][j + 1] > common[i + 1][j] ? common[i][j + 1] : common[i + 1][j];
            common[i + 1][j + 1] = old->data[2 * i] == new->data[2 * j] ? common[i][j] + 1 : skip;
        }
    return rows + columns - 2 * common[rows][columns];
}

TEST(small_texts_get_the_fewest_edits) {
    for (unsigned round = 0, seed = 1; round < 500; round++) {
        AUTO_BUF struct buf old = {0};
        AUTO_BUF struct buf new = {0};
        fill(&old, (unsigned)rand_r(&seed) % 15, 3, &seed);
        fill(&new, (unsigned)rand_r(&seed) % 15, 3, &seed);
        assert_int_equal(compare(&old, &new), fewest_edits(&old, &new));
    }
}

TEST(very_different_texts_are_still_compared_correctly) {
    AUTO_BUF struct buf old = {0};
    AUTO_BUF struct buf new = {0};
    unsigned seed = 2;
    fill(&old, 6000, 50, &seed);
    fill(&new, 4000, 50, &seed);
    buf_add_str(&new, "no newline");
    assert_true(compare(&old, &new) > 2000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_texts_get_the_fewest_edits),
        cmocka_unit_test(very_different_texts_are_still_compared_correctly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
