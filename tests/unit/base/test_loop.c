#include "unit.h"

#include <sys/eventfd.h>

#include "base/loop.h"
#include "base/mem.h"

static struct loop loop;
static struct timer timers[4];
static long fired[4];
static size_t calls;

static void note(struct timer *timer) {
    fired[calls++] = timer - timers;
}

TEST(timers_fire_in_order_unless_cancelled) {
    assert_int_equal(loop_open(&loop), 0);
    const int delays[] = {400, 0, 100, 200};
    for (size_t i = 0; i < COUNT(timers); i++) {
        timers[i].expired = note;
        loop_after(&loop, &timers[i], delays[i]);
    }
    loop_cancel(&loop, &timers[2]);
    for (calls = 0; loop.first;)
        assert_int_equal(loop_turn(&loop), 0);
    assert_int_equal(calls, 3);
    assert_memory_equal(fired, ((long[]){1, 3, 0}), 3 * sizeof(long));
    loop_close(&loop);
}

static struct watch watches[2];

static void drop_both(struct watch *watch, uint32_t events) {
    (void)watch;
    assert_int_equal(events, EPOLLIN);
    calls++;
    ARRAY_EACH (each, watches)
        loop_drop(&loop, each);
}

TEST(a_watch_that_a_callback_drops_is_not_called) {
    assert_int_equal(loop_open(&loop), 0);
    ARRAY_EACH (watch, watches) {
        *watch = (struct watch){eventfd(1, 0), drop_both, 0};
        assert_int_equal(loop_watch(&loop, watch, EPOLLIN), 0);
    }
    calls = 0;
    assert_int_equal(loop_turn(&loop), 0);
    assert_int_equal(calls, 1);
    loop_close(&loop);
}

static void drop_itself(struct watch *watch, uint32_t events) {
    assert_int_equal(events, EPOLLIN);
    fired[calls++] = watch - watches;
    loop_drop(&loop, watch);
}

TEST(the_prompt_watch_is_served_first_and_can_be_dropped) {
    assert_int_equal(loop_open(&loop), 0);
    ARRAY_EACH (watch, watches)
        *watch = (struct watch){eventfd(1, 0), drop_itself, 0};
    assert_int_equal(loop_watch(&loop, &watches[0], EPOLLIN), 0);
    assert_int_equal(loop_watch_promptly(&loop, &watches[1]), 0);
    calls = 0;
    assert_int_equal(loop_turn(&loop), 0);
    assert_int_equal(calls, 2);
    assert_memory_equal(fired, ((long[]){1, 0}), 2 * sizeof(long));
    assert_null(loop.prompt);
    loop_close(&loop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_in_order_unless_cancelled),
        cmocka_unit_test(a_watch_that_a_callback_drops_is_not_called),
        cmocka_unit_test(the_prompt_watch_is_served_first_and_can_be_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
