/* Plain HTTP requests: the hosts that berm sees must not depend on how the bytes arrive. */
#include "stream.h"

static const uint16_t ports[] = {80, 3000};

void fuzz(struct reader input) {
    uint16_t port = TAKE_ONE_OF(&input, ports);
    size_t step = 1 + take_choice(&input, 64) + (input.left / 64);
    struct passage whole = screen_stream(port, input, input.left);
    struct passage pieces = screen_stream(port, input, step);
    /* Half a line of an unknown protocol has to pass, and is refused if it ends like a request. */
    if (!pieces.is_other && !whole.is_other) {
        REQUIRE(whole.is_refused == pieces.is_refused && whole.passed == pieces.passed);
        REQUIRE(str_eq(buf_str(&whole.hosts), buf_str(&pieces.hosts)));
    } else if (!pieces.is_refused) {
        REQUIRE(str_after(buf_str(&pieces.hosts), buf_str(&whole.hosts)));
    }
    buf_free(&whole.hosts);
    buf_free(&pieces.hosts);
}
