#include "net/proxy/tunnel.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/str.h"

enum {
    HTTP_PORT = 80,
    REPLY_MAX = 8192,
    DEADLINE_MS = 60000,
};

#define BYPASS "\nto connect directly, add it to NO_PROXY"

void tunnel_cancel(struct tunnel *tunnel) {
    if (tunnel->is_waiting)
        list_remove(&tunnel->finder->waiting, &tunnel->link);
    tunnel->is_waiting = false;
    if (tunnel->dial.loop)
        dial_cancel(&tunnel->dial);
    loop_drop(tunnel->loop, &tunnel->reply);
    loop_cancel(tunnel->loop, &tunnel->next);
    loop_cancel(tunnel->loop, &tunnel->deadline);
}

static void finish(struct tunnel *tunnel, int result, const char *problem) {
    tunnel_cancel(tunnel);
    tunnel->problem = problem;
    tunnel->done(tunnel, result);
}

/* The proxy's own words stay outside: an error page may quote the login. */
static void give_up(struct tunnel *tunnel, unsigned long status) {
    const char *problem = "the host's proxy could not reach it" BYPASS;
    if (status == 407)
        problem = "the host's proxy did not accept the login\n"
                  "berm sends the one in the proxy's URL, with Basic authentication";
    else if (status >= 400 && status < 500)
        problem = "the host's proxy refused it" BYPASS;
    else if (status == 0)
        problem = "the host's proxy gave no HTTP answer" BYPASS;
    finish(tunnel, -ECONNREFUSED, problem);
}

size_t tunnel_read_head(const char *text, unsigned long *status) {
    const char *end = strstr(text, "\n\r\n"), *bare_end = strstr(text, "\n\n");
    end = bare_end && (!end || bare_end < end) ? bare_end + 2 : end ? end + 3 : NULL;
    const char *space = end && str_after(text, "HTTP/1.") ? strpbrk(text, " \n") : NULL;
    const char *digits = space ? space + strspn(space, " ") : "";
    *status = strspn(digits, "0123456789") == 3 ? strtoul(digits, NULL, 10) : 0;
    return end ? (size_t)(end - text) : 0;
}

/* Takes the head and nothing more: what follows is the server's. */
static void on_reply(struct watch *watch, uint32_t events) {
    struct tunnel *tunnel = CONTAINER_OF(watch, struct tunnel, reply);
    char head[REPLY_MAX + 1];
    ssize_t size = recv(watch->fd, head, REPLY_MAX, MSG_PEEK);
    if (size < 0 && errno == EAGAIN)
        return;
    head[size > 0 ? size : 0] = '\0';
    unsigned long status;
    size_t head_size = tunnel_read_head(head, &status);
    if (!head_size && size > 0 && size < REPLY_MAX && !(events & (EPOLLRDHUP | EPOLLERR)))
        return;
    if (status / 100 == 2 && recv(watch->fd, head, head_size, 0) == (ssize_t)head_size) {
        loop_watch(tunnel->loop, watch, 0);
        finish(tunnel, take_fd(&watch->fd), NULL);
    } else if (tunnel->is_plain_http && status >= 400 && status != 407) {
        loop_drop(tunnel->loop, watch);
        tunnel->is_forwarding = true;
        tunnel->tried--;
        loop_after(tunnel->loop, &tunnel->next, 0);
    } else {
        give_up(tunnel, status);
    }
}

static void on_dialled(struct dial *dial, int socket) {
    struct tunnel *tunnel = CONTAINER_OF(dial, struct tunnel, dial);
    if (socket < 0) {
        loop_after(tunnel->loop, &tunnel->next, 0);
        return;
    }
    if (tunnel->is_forwarding) {
        finish(tunnel, socket, NULL);
        return;
    }
    tunnel->reply.fd = socket;
    AUTO_BUF struct buf request = {0};
    buf_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", tunnel->target,
               tunnel->target, tunnel->proxy->login);
    if (send(socket, request.data, request.size, MSG_NOSIGNAL) != (ssize_t)request.size ||
        loop_watch(tunnel->loop, &tunnel->reply, EPOLLIN | EPOLLRDHUP | EPOLLET) < 0)
        give_up(tunnel, 0);
}

static void on_next(struct timer *timer) {
    struct tunnel *tunnel = CONTAINER_OF(timer, struct tunnel, next);
    struct proxy_finder *finder = tunnel->finder;
    if (tunnel->tried >= finder->count) {
        finder->count = 0; /* it may have moved */
        finish(tunnel, -ECONNREFUSED, "the host's proxy cannot be reached" BYPASS);
        return;
    }
    tunnel->dial =
        (struct dial){tunnel->loop, .to = {finder->addresses[tunnel->tried++], tunnel->proxy->port},
                      .done = on_dialled};
    int result = dial_start(&tunnel->dial);
    if (result != -EINPROGRESS)
        on_dialled(&tunnel->dial, result);
}

static void on_deadline(struct timer *timer) {
    finish(CONTAINER_OF(timer, struct tunnel, deadline), -ETIMEDOUT,
           "the host's proxy did not answer in time" BYPASS);
}

static void on_found(void *context, const struct address *addresses, size_t count) {
    struct proxy_finder *finder = context;
    finder->is_searching = false;
    for (finder->count = 0; finder->count < count; finder->count++)
        finder->addresses[finder->count] = addresses[finder->count];
    while (finder->waiting.first) {
        struct tunnel *tunnel = CONTAINER_OF(finder->waiting.first, struct tunnel, link);
        list_remove(&finder->waiting, &tunnel->link);
        tunnel->is_waiting = false;
        loop_after(tunnel->loop, &tunnel->next, 0);
    }
}

void tunnel_start(struct tunnel *tunnel, const char *host, uint16_t port) {
    snprintf(tunnel->target, sizeof(tunnel->target), strchr(host, ':') ? "[%s]:%u" : "%s:%u", host,
             port);
    tunnel->is_plain_http = port == HTTP_PORT;
    tunnel->reply = (struct watch){.fd = -1, .ready = on_reply};
    tunnel->next.expired = on_next;
    tunnel->deadline.expired = on_deadline;
    loop_after(tunnel->loop, &tunnel->deadline, DEADLINE_MS);

    struct proxy_finder *finder = tunnel->finder;
    if (finder->count == 0 && address_parse(tunnel->proxy->host, &finder->addresses[0]))
        finder->count = 1;
    if (finder->count > 0) {
        loop_after(tunnel->loop, &tunnel->next, 0);
        return;
    }
    tunnel->is_waiting = true;
    list_append(&finder->waiting, &tunnel->link);
    if (!finder->is_searching) {
        finder->is_searching = true;
        upstream_find(finder->upstream, tunnel->proxy->host, on_found, finder);
    }
}

/* Only a path is taken, so that the proxy goes where berm has judged, whatever the request says.
 * TRACE would have the proxy echo the login. Only a connection's first request carries that: some
 * proxies hand all later bytes to the server unread, and any does after an upgrade. */
size_t tunnel_forward(struct tunnel *tunnel, const char *head, size_t size, struct buf *out) {
    const char *space = memchr(head, ' ', size), *end = memchr(head, '\n', size);
    if (!space || !end || space > end || space[1] != '/' || strncasecmp(head, "TRACE ", 6) == 0)
        return 0;
    buf_printf(out, "%.*s http://%.*s%.*s\n", (int)(space - head), head,
               (int)(strlen(tunnel->target) - strlen(":80")), tunnel->target,
               (int)(end - space - 1), space + 1);
    if (tunnel->proxy->login[0] && !tunnel->has_forwarded)
        buf_printf(out, "%sConnection: close\r\n", tunnel->proxy->login);
    tunnel->has_forwarded = true;
    return (size_t)(end - head) + 1;
}
