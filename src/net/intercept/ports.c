#include "net/intercept/ports.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>

#include "net/netlink.h"

static void note_found(void *context, struct netlink_reply *reply) {
    *(bool *)context |= reply->type == SOCK_DIAG_BY_FAMILY;
}

/* Looks up the socket that a packet from nowhere would reach, which can only be a listener. */
bool port_is_served(int socket, const struct endpoint *at) {
    struct inet_diag_req_v2 request = {
        .sdiag_family = address_family(&at->address),
        .sdiag_protocol = IPPROTO_TCP,
        .idiag_states = 1 << TCP_LISTEN,
        .id = {.idiag_sport = htons(at->port),
               .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    memcpy(request.id.idiag_src, address_raw(&at->address), address_size(&at->address));
    struct netlink_batch batch = {0};
    netlink_begin(&batch, SOCK_DIAG_BY_FAMILY, 0, &request, sizeof(request));
    bool found = false;
    return netlink_exchange(socket, &batch, note_found, &found) == 0 && found;
}
