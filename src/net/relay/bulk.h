/* While a large transfer runs, the supervisor waits for its turn on a CPU instead of taking it from
 * the sender or the receiver at every packet. It then finds more to move each time. */
#pragma once

#include "base/loop.h"

/* Zero is idle. */
struct bulk {
    struct loop *loop;
    struct timer check;
    bool has_moved, is_yielding;
};

/* Bytes of a large transfer have just moved. */
void bulk_note(struct bulk *bulk, struct loop *loop);
void bulk_end(struct bulk *bulk);
