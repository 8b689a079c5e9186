/* Tries of the sandbox's network. Each has a new namespace with only loopback, so nothing leaves.
 */
#include <netinet/tcp.h>
#include <unistd.h>

#include "doctor/tries.h"
#include "net/inside.h"
#include "net/intercept/ports.h"
#include "net/netlink.h"

/* From the ranges for documentation. */
#define OUTSIDE "192.0.2.1"
#define OUTSIDE_V6 "2001:db8::1"

static int set_network_up(void) {
    AUTO_CLOSE int routes = netlink_open(NETLINK_ROUTE);
    if (routes < 0)
        return fail_errno(routes, "cannot open a routing socket: %m");
    return inside_configure(routes, NET_PUBLIC);
}

static struct endpoint endpoint_at(const char *address) {
    struct endpoint endpoint = {.port = 8080};
    address_parse(address, &endpoint.address);
    return endpoint;
}

static int listen_at(const char *where, bool forced) {
    struct endpoint at = endpoint_at(where);
    union socket_address address;
    socklen_t size = endpoint_to_socket_address(&at, &address);
    AUTO_CLOSE int server = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server < 0 || setsockopt(server, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int)) < 0 ||
        (forced &&
         setsockopt(server, IPPROTO_TCP, TCP_REPAIR, &(int){TCP_REPAIR_ON}, sizeof(int)) < 0) ||
        bind(server, &address.any, size) < 0 || listen(server, 1) < 0)
        return fail("cannot listen at %s%s: %m", where, forced ? " in repair mode" : "");
    return take_fd(&server);
}

static int connect_to(const char *where, int type) {
    struct endpoint at = endpoint_at(where);
    union socket_address address;
    socklen_t size = endpoint_to_socket_address(&at, &address);
    AUTO_CLOSE int client = socket(address.any.sa_family, type | SOCK_CLOEXEC, 0);
    if (client < 0 || connect(client, &address.any, size) < 0)
        return fail("cannot connect to %s inside: %m", where);
    return 0;
}

static int stand_in_for(const char *where) {
    AUTO_CLOSE int server = set_network_up() ?: listen_at(where, false);
    return server < 0 ? server : connect_to(where, SOCK_STREAM);
}

int try_network(const struct patient *patient) {
    (void)patient;
    return stand_in_for(OUTSIDE) ?: held("berm can stand in for an outside address");
}

int try_ipv6(const struct patient *patient) {
    (void)patient;
    return stand_in_for(OUTSIDE_V6) ?: held("the same for an IPv6 address");
}

int try_routing_rules(const struct patient *patient) {
    (void)patient;
    if (set_network_up() < 0)
        return -1;
    return connect_to(OUTSIDE, SOCK_DGRAM) < 0 ? held("UDP to the outside fails at once")
                                               : fail("a routing rule had no effect");
}

int try_tcp_repair(const struct patient *patient) {
    (void)patient;
    AUTO_CLOSE int server = set_network_up() ?: listen_at("0.0.0.0", false);
    AUTO_CLOSE int beside = server < 0 ? server : listen_at(OUTSIDE, true);
    return beside < 0 ? beside : held("berm can listen beside a server inside");
}

int try_socket_list(const struct patient *patient) {
    (void)patient;
    AUTO_CLOSE int server = set_network_up() ?: listen_at("127.0.0.1", false);
    if (server < 0)
        return server;
    AUTO_CLOSE int list = netlink_open(NETLINK_SOCK_DIAG);
    struct endpoint at = endpoint_at("127.0.0.1");
    return list >= 0 && port_is_served(list, &at) ? held("the kernel says which ports are served")
                                                  : fail("the kernel did not list a server");
}
