#include "net/relay/dial.h"

#include <errno.h>
#include <poll.h>

enum {
    PATIENCE_MS = 250 /* as in RFC 8305 */
};

static void on_attempt(struct watch *watch, uint32_t events);

/* 0 once connected. */
static int outcome(int socket) {
    struct pollfd ready = {.fd = socket, .events = POLLOUT};
    if (poll(&ready, 1, 0) <= 0)
        return -EINPROGRESS;
    if (!(ready.revents & POLLERR))
        return 0;
    /* Only a connection that was made can have data: its reset is for the relay to pass on. */
    char byte;
    ssize_t peeked = recv(socket, &byte, 1, MSG_PEEK);
    return peeked >= 0 ? 0 : -errno;
}

static int begin(struct attempt *attempt, const struct endpoint *to) {
    union socket_address address;
    socklen_t size = endpoint_to_socket_address(to, &address);
    AUTO_CLOSE int fd =
        socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno == EAFNOSUPPORT ? -ENETUNREACH : -errno;
    if (connect(fd, &address.any, size) < 0 && errno != EINPROGRESS)
        return -errno;
    int error = outcome(fd);
    if (error != -EINPROGRESS)
        return error < 0 ? error : take_fd(&fd);
    attempt->watch.fd = take_fd(&fd);
    error = loop_watch(attempt->dial->loop, &attempt->watch, EPOLLOUT);
    if (error < 0)
        close_fd(&attempt->watch.fd);
    return error < 0 ? error : -EINPROGRESS;
}

void dial_cancel(struct dial *dial) {
    loop_cancel(dial->loop, &dial->patience);
    ARRAY_EACH (attempt, dial->attempts)
        loop_drop(dial->loop, &attempt->watch);
}

static void finish(struct dial *dial, int result) {
    dial_cancel(dial);
    dial->done(dial, result);
}

static void try_another(struct dial *dial) {
    if (dial->may_fall_back && !dial->has_others) {
        dial->has_others = true;
        dial->other_count = names_alternatives(&dial->judge->names, &dial->to.address, dial->others,
                                               COUNT(dial->others));
    }
    while (dial->others_tried < dial->other_count) {
        struct endpoint other = {dial->others[dial->others_tried++], dial->to.port};
        struct verdict verdict = judge_connection(dial->judge, &other);
        if (verdict.action != VERDICT_RELAY || verdict.inside_first || verdict.proxy ||
            verdict.is_stand_in || verdict.shared_with || verdict.screening > dial->screening)
            continue;
        int result = begin(&dial->attempts[dial->others_tried], &other);
        if (result >= 0) {
            finish(dial, result);
            return;
        }
        if (result == -EINPROGRESS) {
            loop_after(dial->loop, &dial->patience, PATIENCE_MS);
            return;
        }
    }
    ARRAY_EACH (attempt, dial->attempts)
        if (attempt->watch.fd >= 0)
            return;
    finish(dial, dial->error);
}

static void on_attempt(struct watch *watch, uint32_t events) {
    (void)events;
    struct dial *dial = CONTAINER_OF(watch, struct attempt, watch)->dial;
    int error = outcome(watch->fd);
    if (error == 0) {
        loop_watch(dial->loop, watch, 0);
        finish(dial, take_fd(&watch->fd));
    } else if (error != -EINPROGRESS) {
        loop_drop(dial->loop, watch);
        dial->error = error;
        try_another(dial);
    }
}

static void on_patience(struct timer *timer) {
    try_another(CONTAINER_OF(timer, struct dial, patience));
}

int dial_start(struct dial *dial) {
    ARRAY_EACH (attempt, dial->attempts)
        *attempt = (struct attempt){{.fd = -1, .ready = on_attempt}, dial};
    dial->patience.expired = on_patience;
    int result = begin(&dial->attempts[0], &dial->to);
    if (result == -EINPROGRESS && dial->may_fall_back)
        loop_after(dial->loop, &dial->patience, PATIENCE_MS);
    return result;
}
