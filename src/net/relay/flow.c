#include "net/relay/flow.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/mem.h"

enum {
    COPY_SIZE = 64 * 1024, /* and a flow shorter than this is not worth a pipe */
    PIPE_SIZE = 512 * 1024,
    STEPS_PER_TURN = 16,
};

static bool borrow_pipe(struct flow *flow, struct pipe_pool *pool) {
    if (pool->spare_count > 0) {
        memcpy(flow->pipe, pool->spare[--pool->spare_count], sizeof(flow->pipe));
    } else {
        if (pool->lent_count == PIPES_MAX || pipe2(flow->pipe, O_NONBLOCK | O_CLOEXEC) < 0)
            return false;
        (void)fcntl(flow->pipe[0], F_SETPIPE_SZ, PIPE_SIZE);
    }
    pool->lent_count++;
    return true;
}

static void return_empty_pipe(struct flow *flow, struct pipe_pool *pool) {
    memcpy(pool->spare[pool->spare_count++], flow->pipe, sizeof(flow->pipe));
    pool->lent_count--;
}

void pipe_pool_close_spares(struct pipe_pool *pool) {
    while (pool->spare_count > 0) {
        int *ends = pool->spare[--pool->spare_count];
        close_fd(&ends[0]);
        close_fd(&ends[1]);
    }
}

void flow_stop(struct flow *flow, struct pipe_pool *pool) {
    flow->is_over = true;
    buf_free(&flow->inserted);
    if (flow->piped == 0)
        return;
    flow->piped = 0; /* a pipe with bytes in it must never serve another connection */
    close_fd(&flow->pipe[0]);
    close_fd(&flow->pipe[1]);
    pool->lent_count--;
}

void flow_end_failed(struct flow_end *end, int error) {
    if (!end->error)
        end->error = error;
    end->can_read = true; /* what arrived before the failure is still there */
}

static void note_errno(struct flow_end *end, bool *can) {
    if (errno == EAGAIN)
        *can = false;
    else if (errno != EINTR)
        flow_end_failed(end, -errno);
}

/* EPIPE means that the peer had closed in good order before it reset. After any other failure the
 * stream is cut short, and must not look complete. */
static void pass_end_on(struct flow *flow) {
    flow->is_over = true;
    if ((!flow->from->error || flow->from->error == -EPIPE) &&
        shutdown(flow->to->socket, SHUT_WR) < 0)
        flow_end_failed(flow->to, -ECONNRESET);
}

static char peeked[COPY_SIZE];

size_t flow_peek(struct flow *flow, size_t most, const char **bytes) {
    ssize_t size = recv(flow->from->socket, peeked, most < COPY_SIZE ? most : COPY_SIZE, MSG_PEEK);
    if (size < 0)
        note_errno(flow->from, &flow->from->can_read);
    else if (size == 0)
        pass_end_on(flow);
    *bytes = peeked;
    return size < 0 ? 0 : (size_t)size;
}

void flow_skip(struct flow *flow, size_t size) {
    if (recv(flow->from->socket, peeked, size, MSG_TRUNC) == (ssize_t)size) {
        flow->allowance -= size;
        flow->moved += size;
    } else {
        flow_end_failed(flow->from, -EIO);
        flow->is_over = true;
    }
}

/* Takes only as much as the other side accepted. */
static void copy(struct flow *flow) {
    const char *bytes;
    size_t size =
        flow_peek(flow, flow->allowance < COPY_SIZE ? flow->allowance : COPY_SIZE, &bytes);
    ssize_t sent = size ? send(flow->to->socket, bytes, size, MSG_NOSIGNAL) : 0;
    if (sent < 0)
        note_errno(flow->to, &flow->to->can_write);
    else if (sent > 0)
        flow_skip(flow, (size_t)sent);
}

static void send_inserted(struct flow *flow) {
    ssize_t sent =
        send(flow->to->socket, flow->inserted.data, flow->inserted.size, MSG_NOSIGNAL | MSG_MORE);
    if (sent < 0)
        note_errno(flow->to, &flow->to->can_write);
    else
        buf_drop_front(&flow->inserted, (size_t)sent);
}

static void fill_pipe(struct flow *flow, struct pipe_pool *pool) {
    size_t most = flow->allowance < PIPE_SIZE ? flow->allowance : PIPE_SIZE;
    ssize_t size = splice(flow->from->socket, NULL, flow->pipe[1], NULL, most, SPLICE_F_NONBLOCK);
    if (size > 0) {
        flow->allowance -= (uint64_t)size;
        flow->piped = (size_t)size;
        return;
    }
    if (size < 0)
        note_errno(flow->from, &flow->from->can_read);
    else
        copy(flow); /* splice says 0 at urgent data too; recv knows the end */
    return_empty_pipe(flow, pool);
}

static void empty_pipe(struct flow *flow, struct pipe_pool *pool) {
    ssize_t size =
        splice(flow->pipe[0], NULL, flow->to->socket, NULL, flow->piped, SPLICE_F_NONBLOCK);
    if (size < 0) {
        note_errno(flow->to, &flow->to->can_write);
        return;
    }
    flow->moved += (uint64_t)size;
    flow->piped -= (size_t)size;
    if (flow->piped == 0)
        return_empty_pipe(flow, pool);
}

bool flow_awaits_allowance(const struct flow *flow) {
    return !flow->is_over && !flow->allowance && !flow->piped && flow->from->can_read;
}

bool flow_move(struct flow *flow, struct pipe_pool *pool) {
    for (int steps = 0; steps < STEPS_PER_TURN; steps++) {
        if (flow->to->error)
            flow_stop(flow, pool);
        if (flow->is_over || !flow->to->can_write ||
            (!flow->piped && !(flow->from->can_read && flow->allowance)))
            return false;
        if (flow->piped)
            empty_pipe(flow, pool);
        else if (flow->inserted.size > 0)
            send_inserted(flow);
        else if (flow->moved >= COPY_SIZE && !flow->from->has_urgent_data &&
                 borrow_pipe(flow, pool))
            fill_pipe(flow, pool);
        else
            copy(flow);
    }
    return true;
}
