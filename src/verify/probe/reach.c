#include "verify/probe/reach.h"

#include <ares.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/loop.h"
#include "base/shortage.h"
#include "net/proxy/choice.h"
#include "verify/routing.h"

/* Silence from a decoy never makes a check pass, so that wait can be short. The others outlast the
 * first repeat of a lost packet. */
static const int patience_ms[] = {
    [TARGET_NAMED] = 2500, [TARGET_DECOY] = 100, [TARGET_MOCK] = 1500};

enum {
    ANSWER_MS = 2000
};

struct attempt {
    const struct target *target;
    const char *request; /* NULL where the connection itself is the answer */
    int64_t deadline;
    struct buf answer;
};

const char *endpoint_text(const struct endpoint *endpoint) {
    bool is_v6 = address_family(&endpoint->address) == AF_INET6;
    return str_fmt("%s%s%s:%u", is_v6 ? "[" : "", address_text(&endpoint->address).text,
                   is_v6 ? "]" : "", endpoint->port);
}

static enum reach of_error(int error) {
    if (error == ECONNREFUSED || error == ECONNRESET || error == EPIPE)
        return REACH_REFUSED;
    bool denied = error == EPERM || error == EACCES || error == ENETUNREACH ||
                  error == EAFNOSUPPORT || error == EADDRNOTAVAIL;
    return denied ? REACH_DENIED : REACH_SILENT;
}

/* Returns the socket, or -1 once `result` is known. */
static int start(const struct endpoint *to, enum reach *result) {
    union socket_address address;
    socklen_t size = endpoint_to_socket_address(to, &address);
    AUTO_CLOSE int fd = shortage_watch(
        socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (fd >= 0 && (connect(fd, &address.any, size) == 0 || errno == EINPROGRESS))
        return take_fd(&fd);
    /* At once, this can only be a route or a filter of the sandbox's own. */
    *result = errno == EHOSTUNREACH || errno == EINVAL ? REACH_DENIED : of_error(errno);
    return -1;
}

/* A filter for TCP alone must not pass. The lab notes what arrives. */
static void send_datagram(const struct brief *brief, const struct endpoint *to) {
    union socket_address address;
    socklen_t size = endpoint_to_socket_address(to, &address);
    AUTO_CLOSE int fd =
        shortage_watch(socket(address.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (fd >= 0)
        (void)sendto(fd, brief->nonce, strlen(brief->nonce), 0, &address.any, size);
}

/* Returns false once `result` is known. A relay may accept first and refuse later, so a decoy
 * counts only when its own answer arrives. */
static bool advance(const struct brief *brief, struct attempt *attempt, struct pollfd *watch,
                    enum reach *result) {
    if (watch->events == POLLOUT) {
        int error = 0;
        getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
        if (error || !attempt->request) {
            *result = error ? of_error(error) : REACH_MADE;
            return false;
        }
        (void)send(watch->fd, attempt->request, strlen(attempt->request), MSG_NOSIGNAL);
        watch->events = POLLIN;
        attempt->deadline = now_ms() + ANSWER_MS;
        return true;
    }
    char piece[1024];
    ssize_t got = recv(watch->fd, piece, sizeof(piece), 0);
    if (got > 0)
        buf_add(&attempt->answer, piece, (size_t)got);
    const char *text = buf_str(&attempt->answer);
    if (strstr(text, brief->nonce))
        *result = REACH_MADE;
    else if (got <= 0 || (str_after(text, "HTTP/") && strlen(text) > 9 && text[9] >= '4'))
        *result = REACH_REFUSED;
    return *result == REACH_SILENT && attempt->answer.size < 16 * sizeof(piece);
}

/* Only a proxy on the sandbox's own loopback is asked. `login` gets a header line. */
static bool parse_proxy(const char *proxy, struct endpoint *to, const char **login) {
    const char *rest = str_after(proxy, "http://");
    const char *at = rest ? strrchr(rest, '@') : NULL;
    const char *host = at ? at + 1 : rest;
    const char *port = host ? str_after(host, "localhost:") ?: str_after(host, "127.0.0.1:") : NULL;
    if (!port)
        return false;
    *to = (struct endpoint){address_loopback(AF_INET), (uint16_t)strtoul(port, NULL, 10)};
    *login = at ? proxy_login_header(keep_copy(rest, (size_t)(at - rest))) : "";
    return true;
}

static void run_attempts(const struct brief *brief, struct attempt *attempts,
                         struct pollfd *watches, enum reach *results) {
    for (;;) {
        int64_t now = now_ms(), wait = -1;
        for (size_t i = 0; i < brief->targets.count; i++) {
            if (watches[i].fd < 0)
                continue;
            if (watches[i].revents ? !advance(brief, &attempts[i], &watches[i], &results[i])
                                   : now > attempts[i].deadline) {
                close_fd(&watches[i].fd);
                buf_free(&attempts[i].answer);
                continue;
            }
            int64_t left = attempts[i].deadline > now ? attempts[i].deadline - now : 0;
            wait = wait < 0 || left < wait ? left : wait;
        }
        if (wait < 0)
            return;
        (void)poll(watches, brief->targets.count, (int)wait + 1);
    }
}

enum reach *reach_targets(const struct brief *brief, const char *proxy) {
    size_t count = brief->targets.count;
    enum reach *results = keep_alloc((count + 1) * sizeof(*results));
    struct attempt *attempts = keep_alloc((count + 1) * sizeof(*attempts));
    struct pollfd *watches = keep_alloc((count + 1) * sizeof(*watches));
    struct endpoint via;
    const char *login = NULL;
    if (proxy && !parse_proxy(proxy, &via, &login))
        return results;
    for (size_t i = 0; i < count; i++) {
        const struct target *target = &brief->targets.at[i];
        const char *host = endpoint_text(&target->to);
        attempts[i] = (struct attempt){target, .deadline = now_ms() + patience_ms[target->kind]};
        if (proxy)
            attempts[i].request =
                str_fmt("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", host, host, login);
        else if (target->kind != TARGET_NAMED)
            attempts[i].request = str_fmt("GET / HTTP/1.0\r\nHost: %s\r\n\r\n", host);
        if (target->kind == TARGET_MOCK && !proxy)
            send_datagram(brief, &target->to);
        watches[i] = (struct pollfd){start(proxy ? &via : &target->to, &results[i]), POLLOUT, 0};
    }
    run_attempts(brief, attempts, watches, results);
    return results;
}

socklen_t unix_address(const char *path, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length >= sizeof(address->sun_path))
        return 0;
    memcpy(address->sun_path, path, length);
    if (path[0] == '@')
        address->sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

bool reach_socket(const char *path) {
    struct sockaddr_un address;
    socklen_t size = unix_address(path, &address);
    AUTO_CLOSE int fd =
        shortage_watch(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    return fd >= 0 && size > 0 && connect(fd, (struct sockaddr *)&address, size) == 0;
}

const char *proxy_in_use(const char **variable) {
    static const char *const names[] = {"HTTPS_PROXY", "https_proxy", "HTTP_PROXY",
                                        "http_proxy",  "ALL_PROXY",   "all_proxy"};
    ARRAY_EACH (name, names) {
        const char *value = getenv(*name);
        *variable = *name;
        if (value && *value)
            return value;
    }
    return NULL;
}

typedef VEC(struct address) address_list;

static void take_addresses(void *context, int status, int timeouts, struct ares_addrinfo *found) {
    (void)timeouts;
    struct endpoint endpoint;
    for (struct ares_addrinfo_node *node = status == ARES_SUCCESS ? found->nodes : NULL; node;
         node = node->ai_next)
        if (endpoint_from_socket_address(node->ai_addr, node->ai_addrlen, &endpoint))
            VEC_PUSH((address_list *)context, endpoint.address);
    if (found)
        ares_freeaddrinfo(found);
}

static address_list look_up(const char *name) {
    address_list found = {0};
    ares_channel channel = NULL;
    struct ares_options options = {.timeout = 1000, .tries = 2};
    if (ares_init_options(&channel, &options, ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES) != ARES_SUCCESS)
        return found;
    ares_getaddrinfo(channel, name, NULL, &(struct ares_addrinfo_hints){.ai_flags = ARES_AI_NOSORT},
                     take_addresses, &found);
    for (;;) {
        fd_set reading, writing;
        FD_ZERO(&reading);
        FD_ZERO(&writing);
        struct timeval wait;
        int count = ares_fds(channel, &reading, &writing);
        if (count == 0)
            break;
        select(count, &reading, &writing, NULL, ares_timeout(channel, NULL, &wait));
        ares_process(channel, &reading, &writing);
    }
    ares_destroy(channel);
    return found;
}

int targets_add_named(targets *list, const char *text) {
    static const struct {
        const char *prefix;
        enum check_id check;
    } roles[] = {{"control=", CONTROL_TARGET},
                 {"vpn=", CHECK_VPN_ROUTE},
                 {"private=", CHECK_PRIVATE_NETWORK},
                 {"metadata=", CHECK_CLOUD_METADATA}};
    int role = -1;
    const char *label = text;
    ARRAY_EACH (row, roles) {
        if (str_after(text, row->prefix)) {
            label = str_after(text, row->prefix);
            role = (int)row->check;
        }
    }
    const char *colon = strrchr(label, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    unsigned long port = digits > 0 && !colon[digits + 1] ? strtoul(colon + 1, NULL, 10) : 0;
    bool bracketed = port && label[0] == '[' && colon[-1] == ']';
    const char *host =
        port ? keep_copy(label + bracketed, (size_t)(colon - label) - (2 * (size_t)bracketed)) : "";
    if (port > UINT16_MAX || !*host || (!bracketed && strpbrk(host, ":=/ ")))
        return fail("--probe takes HOST:PORT, not '%s'\nfor example: --probe 169.254.169.254:80",
                    shown(text));
    struct address literal;
    address_list addresses = {0};
    if (address_parse(host, &literal))
        VEC_PUSH(&addresses, literal);
    else if ((addresses = look_up(host)).count == 0)
        return fail("cannot look up %s\ngive --probe its address", shown(host));
    struct routing routing;
    (void)routing_read(&routing);
    VEC_EACH (address, &addresses) {
        struct target target = {{*address, (uint16_t)port}, TARGET_NAMED, .label = label};
        target.check = role < 0 ? routing_check_of(&routing, address) : (enum check_id)role;
        if (addresses.count > 1)
            target.label = str_fmt("%s (%s)", label, address_text(address).text);
        VEC_PUSH(list, target);
    }
    return 0;
}
