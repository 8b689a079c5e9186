/* A TLS ClientHello: the verdict must not depend on how TCP or the record layer cut it up. */
#include "stream.h"

static const uint16_t ports[] = {443, 5432};

static struct passage screen_records(uint16_t port, struct reader message, size_t record_size) {
    AUTO_BUF struct buf stream = {0};
    while (message.left > 0) {
        size_t size = message.left < record_size ? message.left : record_size;
        buf_add(&stream, (uint8_t[]){22, 3, 1, (uint8_t)(size >> 8), (uint8_t)size}, 5);
        buf_add(&stream, read_bytes(&message, size), size);
    }
    return screen_stream(port, reader_over(stream.data, stream.size), stream.size);
}

static void require_same(struct passage one, struct passage other) {
    REQUIRE(one.is_refused == other.is_refused);
    REQUIRE(str_eq(buf_str(&one.hosts), buf_str(&other.hosts)));
    buf_free(&one.hosts);
    buf_free(&other.hosts);
}

/* The input is the hello's body. Its header is made here, so that mutations may change its size. */
static void vary_records(uint16_t port, struct reader body, size_t step) {
    AUTO_BUF struct buf hello = {0};
    buf_add(&hello, (uint8_t[]){1, 0, (uint8_t)(body.left >> 8), (uint8_t)body.left}, 4);
    buf_add(&hello, body.at, body.left);
    struct reader message = reader_over(hello.data, hello.size);
    if (hello.size > 4096) /* more would not fit the window in records of one byte */
        return;
    struct passage whole = screen_records(port, message, hello.size);
    if (!whole.is_refused) {
        const char *name = buf_str(&whole.hosts);
        REQUIRE(is_clean_host_name(keep_copy(name, strcspn(name, " "))));
    }
    require_same(whole, screen_records(port, message, step));
}

void fuzz(struct reader input) {
    bool is_body = take_choice(&input, 2);
    uint16_t port = TAKE_ONE_OF(&input, ports);
    size_t step = 1 + take_choice(&input, 128);
    if (is_body)
        vary_records(port, input, step);
    else if (input.left > 0 && input.at[0] >= 20 && input.at[0] <= 24)
        require_same(screen_stream(port, input, input.left),
                     screen_stream(port, input, step + (input.left / 32)));
}
