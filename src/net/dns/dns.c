#include "net/dns/dns.h"

#include <errno.h>
#include <stdlib.h>

#include "audit/events.h"
#include "base/reader.h"
#include "net/dns/wire.h"
#include "net/inside.h"
#include "net/judge/witness.h"

enum {
    QUESTION_MAX = 1024,
    LENGTH_SIZE = 2,
    QUESTIONS_PER_TURN = 32,
    STREAM_IDLE_MS = 10000,
};

/* Takes one question at a time. While that is out it has no watch and no timer, so it stays. */
struct stream {
    struct dns *dns;
    struct link link;
    struct watch watch;
    struct timer idle;
    uint8_t in[LENGTH_SIZE + QUESTION_MAX];
    size_t in_size;
    struct buf out;
};

struct request {
    struct dns *dns;
    struct stream *stream; /* or NULL, and the sender of a datagram: */
    struct sockaddr_in sender;
};

static void close_stream(struct stream *stream) {
    struct dns *dns = stream->dns;
    loop_cancel(dns->loop, &stream->idle);
    loop_drop(dns->loop, &stream->watch);
    list_remove(&dns->streams, &stream->link);
    buf_free(&stream->out);
    free(stream);
}

static void await(struct stream *stream, uint32_t events) {
    bool is_watched = loop_watch(stream->dns->loop, &stream->watch, events) == 0;
    loop_after(stream->dns->loop, &stream->idle, is_watched ? STREAM_IDLE_MS : 0);
}

static void send_reply(const struct request *request, const struct buf *reply) {
    if (!request->stream) {
        (void)sendto(request->dns->datagrams.fd, reply->data, reply->size, 0,
                     (const struct sockaddr *)&request->sender, sizeof(request->sender));
        return;
    }
    uint16_t length = htons((uint16_t)reply->size);
    buf_add(&request->stream->out, &length, sizeof(length));
    buf_add(&request->stream->out, reply->data, reply->size);
    await(request->stream, EPOLLOUT);
}

static void on_answer(void *request, const struct buf *reply) {
    send_reply(request, reply);
    free(request);
}

/* False if the bytes deserve no reply. */
static bool serve(struct request request, const void *data, size_t size) {
    struct dns_question question;
    enum dns_code code = dns_parse_question(data, size, &question);
    if (code == DNS_IGNORE || code == DNS_MALFORMED)
        audit_malformed("dns", "it is not a DNS question");
    if (code == DNS_IGNORE || (code == DNS_MALFORMED && request.stream))
        return false;
    if (request.stream)
        question.reply_limit = DNS_MESSAGE_MAX;
    if (code != DNS_OK) {
        if (code != DNS_MALFORMED)
            witness_question(
                question.name.text, question.type,
                &(struct refusal){CAUSE_UNREADABLE, .detail = "berm forwards no such question"});
        AUTO_BUF struct buf reply = {0};
        dns_reply_code(&question, code, &reply);
        send_reply(&request, &reply);
        return true;
    }
    struct request *pending = xalloc(sizeof(*pending));
    *pending = request;
    lookup_start(&request.dns->lookups, &question, on_answer, pending);
    return true;
}

static void on_datagram(struct watch *watch, uint32_t events) {
    (void)events;
    for (int i = 0; i < QUESTIONS_PER_TURN; i++) {
        struct request request = {.dns = CONTAINER_OF(watch, struct dns, datagrams)};
        uint8_t bytes[QUESTION_MAX];
        socklen_t sender_size = sizeof(request.sender);
        ssize_t size = recvfrom(watch->fd, bytes, sizeof(bytes), 0,
                                (struct sockaddr *)&request.sender, &sender_size);
        if (size < 0)
            return;
        serve(request, bytes, (size_t)size);
    }
}

/* These two return false if the stream is over. */
static bool write_stream(struct stream *stream) {
    ssize_t sent = send(stream->watch.fd, stream->out.data, stream->out.size, MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN || errno == EINTR;
    buf_drop_front(&stream->out, (size_t)sent);
    if (stream->out.size == 0) {
        buf_free(&stream->out);
        await(stream, EPOLLIN);
    }
    return true;
}

static bool read_stream(struct stream *stream) {
    for (;;) {
        struct reader reader = reader_over(stream->in, stream->in_size);
        size_t length = read_u16(&reader);
        if (length > QUESTION_MAX) {
            audit_malformed("dns", "the question is too long");
            return false;
        }
        const uint8_t *message = read_bytes(&reader, length);
        if (!reader.failed) {
            stream->in_size = 0;
            loop_watch(stream->dns->loop, &stream->watch, 0);
            loop_cancel(stream->dns->loop, &stream->idle);
            return serve((struct request){stream->dns, .stream = stream}, message, length);
        }
        ssize_t size = recv(stream->watch.fd, stream->in + stream->in_size,
                            LENGTH_SIZE + length - stream->in_size, 0);
        if (size <= 0)
            return size < 0 && (errno == EAGAIN || errno == EINTR);
        stream->in_size += (size_t)size;
    }
}

static void on_stream(struct watch *watch, uint32_t events) {
    (void)events;
    struct stream *stream = CONTAINER_OF(watch, struct stream, watch);
    if (!(stream->out.size > 0 ? write_stream(stream) : read_stream(stream)))
        close_stream(stream);
}

static void on_idle(struct timer *timer) {
    close_stream(CONTAINER_OF(timer, struct stream, idle));
}

static void on_client(struct watch *watch, uint32_t events) {
    (void)events;
    struct dns *dns = CONTAINER_OF(watch, struct dns, listener);
    AUTO_CLOSE int client = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client < 0 && errno != EAGAIN && errno != ECONNABORTED)
        loop_drop(dns->loop, watch); /* or the loop would spin; the next connect() reopens it */
    if (client < 0 || dns->streams.count == DNS_STREAMS_MAX)
        return;
    struct stream *stream = xalloc(sizeof(*stream));
    stream->dns = dns;
    stream->watch = (struct watch){.fd = take_fd(&client), .ready = on_stream};
    stream->idle.expired = on_idle;
    list_append(&dns->streams, &stream->link);
    await(stream, EPOLLIN);
}

static int open_server(struct dns *dns, struct watch *watch, int type, int made) {
    AUTO_CLOSE int socket = made;
    if (socket < 0)
        return socket;
    struct endpoint at = inside_resolver();
    union socket_address address;
    socklen_t size = endpoint_to_socket_address(&at, &address);
    int on = 1;
    if (type == SOCK_STREAM)
        (void)setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    if (bind(socket, &address.any, size) < 0 ||
        (type == SOCK_STREAM && listen(socket, SOMAXCONN) < 0))
        return -errno;
    watch->fd = take_fd(&socket);
    int error = loop_watch(dns->loop, watch, EPOLLIN);
    if (error < 0)
        close_fd(&watch->fd);
    return error;
}

int dns_start(struct dns *dns, int socket) {
    dns->lookups.upstream.loop = dns->loop;
    dns->datagrams = (struct watch){.fd = -1, .ready = on_datagram};
    dns->listener = (struct watch){.fd = -1, .ready = on_client};
    return open_server(dns, &dns->datagrams, SOCK_DGRAM, socket);
}

void dns_listen_for_streams(struct dns *dns) {
    if (dns->listener.fd < 0) /* on failure, the client sees the refusal */
        (void)open_server(dns, &dns->listener, SOCK_STREAM,
                          inside_socket(dns->inside, AF_INET, SOCK_STREAM, 0));
}

void dns_close(struct dns *dns) {
    upstream_close(&dns->lookups.upstream); /* first, since it answers the streams */
    for (struct link *link = dns->streams.first, *next; link; link = next) {
        next = link->next;
        close_stream(CONTAINER_OF(link, struct stream, link));
    }
    loop_drop(dns->loop, &dns->datagrams);
    loop_drop(dns->loop, &dns->listener);
}
