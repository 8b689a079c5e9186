#include "limits/disks.h"
#include "limits/inodes.h"
#include "limits/walk.h"
#include "unit.h"

#include "scratch.h"

enum {
    MB = 1 << 20
};

/* One disk that had `start` MB free and now has `now`. */
static struct disks disk_with(uint64_t start, uint64_t now) {
    const uint64_t size = 100000;
    const struct space files = {0, UINT64_MAX};
    return (struct disks){
        .count = 1,
        .at = {{.start = {{(size - start) * MB, start * MB}, files},
                .now = {{(size - now) * MB, now * MB}, files}}},
    };
}

static bool stops(struct disks *disks, uint64_t sure, uint64_t maybe, uint64_t limit) {
    struct tally tally = {.on = {{.sure = {sure * MB}, .maybe = {maybe * MB}}}};
    return disks_judge(disks, &tally, true, limit * MB).stop;
}

TEST(the_reserve_is_a_tenth_of_what_was_free_and_at_most_2_gb) {
    struct disks disks = disk_with(1000, 101);
    assert_false(stops(&disks, 899, 0, 0));
    disks = disk_with(1000, 99);
    assert_true(stops(&disks, 901, 0, 0));
    disks = disk_with(80000, 2100);
    assert_false(stops(&disks, 77900, 0, 0));
    disks = disk_with(80000, 2000);
    assert_true(stops(&disks, 78000, 0, 0));
}

TEST(a_small_run_is_never_stopped_for_a_full_disk) {
    struct disks disks = disk_with(15, 0);
    assert_false(stops(&disks, 15, 0, 0));
}

TEST(a_disk_that_others_filled_stops_only_a_run_that_goes_on_growing) {
    struct disks disks = disk_with(10000, 500);
    assert_false(stops(&disks, 300, 0, 0));
    assert_false(stops(&disks, 310, 0, 0));
    assert_true(stops(&disks, 320, 0, 0));
}

TEST(changed_files_count_as_far_as_the_disk_has_grown) {
    struct disks disks = disk_with(10000, 9990);
    assert_false(stops(&disks, 5, 5000, 20));
    disks = disk_with(10000, 9900);
    assert_true(stops(&disks, 5, 5000, 20));
    assert_false(stops(&disks, 5, 1, 20));
}

TEST(a_file_is_new_only_once) {
    AUTO_INODES struct inodes set = {0};
    for (uint64_t inode = 1; inode <= 5000; inode++)
        assert_true(inodes_add(&set, 7, inode) && inodes_add(&set, 8, inode));
    for (uint64_t inode = 1; inode <= 5000; inode++)
        assert_false(inodes_add(&set, 7, inode));
    assert_false(inodes_have(&set, 9, 1));
}

TEST(disks_without_an_id_are_told_apart) {
    const struct statfs first = {.f_type = 0x6969, .f_blocks = 1000};
    const struct statfs second = {.f_type = 0x6969, .f_blocks = 2000};
    struct disks disks = {.count = 2, .at = {{.id = disk_id(&first)}, {.id = disk_id(&second)}}};
    assert_ptr_equal(disks_find(&disks, &first), &disks.at[0]);
    assert_ptr_equal(disks_find(&disks, &second), &disks.at[1]);
}

static uint64_t files_counted_after_the_clock_goes_back(bool began_empty) {
    struct disks disks = {0};
    disks_add(&disks,
              (struct watched_folder){scratch, "", FOLDER_LAYER, .began_empty = began_empty});
    disks.began.tv_sec += 3600;
    disks.began_coarse.tv_sec += 3600;
    put("written", "by the run");
    struct tally tally;
    disks_open(&disks);
    assert_true(walk_disks(&(struct walk_order){.disks = &disks}, &tally));
    disks_close(&disks);
    return tally_total(&disks, &tally, FILES);
}

TEST(a_runs_own_layer_counts_whatever_the_clock_says) {
    assert_int_equal(files_counted_after_the_clock_goes_back(false), 0);
    assert_int_equal(files_counted_after_the_clock_goes_back(true), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reserve_is_a_tenth_of_what_was_free_and_at_most_2_gb),
        cmocka_unit_test(a_small_run_is_never_stopped_for_a_full_disk),
        cmocka_unit_test(a_disk_that_others_filled_stops_only_a_run_that_goes_on_growing),
        cmocka_unit_test(changed_files_count_as_far_as_the_disk_has_grown),
        cmocka_unit_test(a_file_is_new_only_once),
        cmocka_unit_test(disks_without_an_id_are_told_apart),
        scratch_test(a_runs_own_layer_counts_whatever_the_clock_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
