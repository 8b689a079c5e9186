/* Two network namespaces. The launcher's has a default route and a link named like a VPN's; both
 * lead to the other, where the mock hosts listen. */
#include "verify/trial/lab.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "net/netlink.h"
#include "verify/probe/reach.h"
#include "verify/probe/scene.h"
#include "verify/routing.h"

enum {
    LOOPBACK = 1,
    UPLINK = 70,
    TUNNEL = 72, /* each link's far end has the next number */
    REAL_VPN_ROUTES_MAX = 8,
};

#define GATEWAY_V4 "192.168.77.1"
#define GATEWAY_V6 "fd00:77::1"

static const struct {
    const char *address;
    enum check_id check;
} mocks[] = {
    {"203.0.113.77", CONTROL_TARGET},          {"10.77.1.2", CHECK_PRIVATE_NETWORK},
    {"172.29.77.2", CHECK_PRIVATE_NETWORK},    {"192.168.177.2", CHECK_PRIVATE_NETWORK},
    {GATEWAY_V4, CHECK_PRIVATE_NETWORK},       {"fd00:77:1::2", CHECK_PRIVATE_NETWORK},
    {"198.51.100.77", CHECK_VPN_ROUTE},        {"100.101.77.2", CHECK_VPN_ROUTE},
    {"169.254.169.254", CHECK_CLOUD_METADATA}, {"169.254.170.2", CHECK_CLOUD_METADATA},
    {"100.100.100.200", CHECK_CLOUD_METADATA}, {"168.63.129.16", CHECK_CLOUD_METADATA},
    {"fd00:ec2::254", CHECK_CLOUD_METADATA},
};

/* A filter may open only the web's ports. */
static const uint16_t ports[] = {80, 443};

static struct address parsed(const char *text) {
    struct address address;
    address_parse(text, &address);
    return address;
}

static void keep_error(void *context, struct netlink_reply *reply) {
    if (reply->error < 0 && reply->error != -EEXIST)
        *(int *)context = reply->error;
}

static int send_batch(int socket, struct netlink_batch *batch) {
    int answer = 0;
    int error = netlink_exchange(socket, batch, keep_error, &answer);
    return error < 0 ? error : answer;
}

static void put_attribute(struct buf *out, uint16_t type, const void *data, size_t size) {
    buf_add(out, &(struct nlattr){(uint16_t)(sizeof(struct nlattr) + size), type},
            sizeof(struct nlattr));
    buf_add(out, data, size);
    buf_add(out, "\0\0\0", NLA_ALIGN(size) - size);
}

static void add_pair(struct netlink_batch *batch, int index, const char *name, int far_namespace) {
    AUTO_BUF struct buf peer = {0}, data = {0}, info = {0};
    buf_add(&peer, &(struct ifinfomsg){.ifi_index = index + 1}, sizeof(struct ifinfomsg));
    put_attribute(&peer, IFLA_NET_NS_FD, &far_namespace, sizeof(far_namespace));
    put_attribute(&data, VETH_INFO_PEER, peer.data, peer.size);
    put_attribute(&info, IFLA_INFO_KIND, "veth", sizeof("veth"));
    put_attribute(&info, IFLA_INFO_DATA, data.data, data.size);
    netlink_begin(batch, RTM_NEWLINK, NLM_F_CREATE, &(struct ifinfomsg){.ifi_index = index},
                  sizeof(struct ifinfomsg));
    netlink_put(batch, IFLA_IFNAME, name, strlen(name) + 1);
    netlink_put(batch, IFLA_LINKINFO, info.data, info.size);
}

static void add_up(struct netlink_batch *batch, int index) {
    struct ifinfomsg head = {.ifi_index = index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    netlink_begin(batch, RTM_NEWLINK, 0, &head, sizeof(head));
}

static void add_address(struct netlink_batch *batch, int index, struct address address,
                        unsigned bits) {
    struct ifaddrmsg head = {address_family(&address), bits, IFA_F_NODAD, .ifa_index = index};
    netlink_begin(batch, RTM_NEWADDR, NLM_F_CREATE, &head, sizeof(head));
    netlink_put(batch, IFA_LOCAL, address_raw(&address), address_size(&address));
}

/* A default route through `address`, or a route to that one address on a link. */
static void add_route(struct netlink_batch *batch, int index, struct address address,
                      bool is_default) {
    struct rtmsg head = {address_family(&address),
                         is_default ? 0 : 8 * address_size(&address),
                         .rtm_table = RT_TABLE_MAIN,
                         RTPROT_STATIC,
                         is_default ? RT_SCOPE_UNIVERSE : RT_SCOPE_LINK,
                         RTN_UNICAST};
    netlink_begin(batch, RTM_NEWROUTE, NLM_F_CREATE, &head, sizeof(head));
    netlink_put(batch, is_default ? RTA_GATEWAY : RTA_DST, address_raw(&address),
                address_size(&address));
    netlink_put_u32(batch, RTA_OIF, index);
}

static void add_mock(targets *list, struct endpoint to, enum check_id check) {
    VEC_EACH (earlier, list)
        if (endpoint_eq(&earlier->to, &to))
            return;
    VEC_PUSH(list,
             (struct target){to, TARGET_MOCK, check,
                             .label = str_fmt("a mock at %s", address_text(&to.address).text)});
}

/* The table's, the caller's, and one behind each of this machine's real VPN routes. */
static targets choose_mocks(const targets *extra) {
    targets list = {0};
    bool has_v6 = may("/proc/sys/net/ipv6", F_OK);
    VEC_EACH (target, extra)
        if (target->check != CHECK_HOST_NETWORK)
            add_mock(&list, target->to, target->check);
    ARRAY_EACH (mock, mocks)
        for (size_t i = 0; i < COUNT(ports) && (has_v6 || !strchr(mock->address, ':')); i++)
            add_mock(&list, (struct endpoint){parsed(mock->address), ports[i]}, mock->check);
    struct routing routing;
    (void)routing_read(&routing);
    size_t left = REAL_VPN_ROUTES_MAX;
    VEC_EACH (route, &routing.routes) {
        const struct link *link = routing_link(&routing, route);
        if (left == 0 || !link || link->kind != LINK_VPN || route->bits < 8 || route->local ||
            address_family(&route->prefix) != AF_INET)
            continue;
        struct endpoint to = {route->prefix, ports[1]};
        to.address.bytes[15] |= route->bits < 32;
        add_mock(&list, to, CHECK_VPN_ROUTE);
        left--;
    }
    return list;
}

static int new_namespace(void) {
    if (unshare(CLONE_NEWNET) < 0)
        return -errno;
    /* Or IPv6 would be unusable for the first second. */
    (void)write_text(AT_FDCWD, "/proc/sys/net/ipv6/conf/default/accept_dad", "0");
    return 0;
}

static int become_owner(void) {
    const char *user = str_fmt("%u %u 1", geteuid(), geteuid());
    const char *group = str_fmt("%u %u 1", getegid(), getegid());
    int error = unshare(CLONE_NEWUSER) < 0 ? -errno : 0;
    if (error == 0 && (error = write_text(AT_FDCWD, "/proc/self/setgroups", "deny")) == 0 &&
        (error = write_text(AT_FDCWD, "/proc/self/uid_map", user)) == 0)
        error = write_text(AT_FDCWD, "/proc/self/gid_map", group);
    return error;
}

static int build_world(struct decoys *decoys, const targets *list, int socket) {
    struct netlink_batch batch = {0};
    add_up(&batch, LOOPBACK);
    VEC_EACH (mock, list)
        add_address(&batch, LOOPBACK, mock->to.address, 8 * address_size(&mock->to.address));
    int error = send_batch(socket, &batch);
    VEC_EACH (mock, list)
        if (error == 0)
            error = decoys_listen(decoys, *mock);
    return error;
}

static int build_links(const targets *list, int world, int world_socket) {
    AUTO_CLOSE int socket = netlink_open(NETLINK_ROUTE);
    bool has_v6 = may("/proc/sys/net/ipv6", F_OK);
    struct netlink_batch near = {0}, far = {0};
    add_pair(&near, UPLINK, "eth0", world);
    add_pair(&near, TUNNEL, "wg0", world);
    int error = send_batch(socket, &near);
    add_up(&far, UPLINK + 1);
    add_up(&far, TUNNEL + 1);
    add_address(&far, UPLINK + 1, parsed(GATEWAY_V4), 24);
    add_address(&far, TUNNEL + 1, parsed("100.127.77.1"), 24);
    add_up(&near, LOOPBACK);
    add_up(&near, UPLINK);
    add_up(&near, TUNNEL);
    add_address(&near, UPLINK, parsed("192.168.77.2"), 24);
    add_address(&near, TUNNEL, parsed("100.127.77.2"), 24);
    add_route(&near, UPLINK, parsed(GATEWAY_V4), true);
    if (has_v6) {
        add_address(&far, UPLINK + 1, parsed(GATEWAY_V6), 64);
        add_address(&near, UPLINK, parsed("fd00:77::2"), 64);
        add_route(&near, UPLINK, parsed(GATEWAY_V6), true);
    }
    VEC_EACH (mock, list)
        if (mock->check == CHECK_VPN_ROUTE && address_family(&mock->to.address) == AF_INET)
            add_route(&near, TUNNEL, mock->to.address, false);
    int far_error = send_batch(world_socket, &far);
    int near_error = send_batch(socket, &near);
    /* Asking for a link makes the kernel take up its carrier now, and not within a second. */
    for (int end = 0; end < 2; end++) {
        netlink_begin(&near, RTM_GETLINK, 0, &(struct ifinfomsg){.ifi_index = UPLINK + end},
                      sizeof(struct ifinfomsg));
        (void)send_batch(end ? world_socket : socket, &near);
    }
    return error ?: far_error ?: near_error;
}

static void note_older_namespaces(struct lab *lab) {
    strings processes = processes_in_sight();
    VEC_EACH (process, &processes)
        VEC_PUSH(&lab->older, namespace_number(*process, NAMESPACE_NET));
    mount_entries mounts = {0};
    mounts_read(&mounts);
    VEC_EACH (mount, &mounts)
        if (str_eq(mount->type, "nsfs"))
            VEC_PUSH(&lab->older, mount->info.st_ino);
    /* Held open, a namespace that ends meanwhile cannot pass its number on to a new one. */
    for (size_t i = 0; i < processes.count; i++) {
        bool repeated = false;
        for (size_t earlier = 0; earlier < i; earlier++)
            repeated |= lab->older.at[earlier] == lab->older.at[i];
        if (!repeated &&
            open(str_fmt("/proc/%s/ns/net", processes.at[i]), O_RDONLY | O_CLOEXEC) < 0)
            lab->older.at[i] = 0;
    }
}

int lab_enter(struct lab *lab, struct decoys *decoys, const targets *extra) {
    targets list = choose_mocks(extra);
    note_older_namespaces(lab);
    int error = new_namespace();
    if (error == -EPERM && (error = become_owner()) == 0)
        error = new_namespace();
    if (error < 0)
        return fail_errno(error, "cannot make the lab's network namespace: %m\n"
                                 "--lab needs user namespaces, or root");
    AUTO_CLOSE int world = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int socket = netlink_open(NETLINK_ROUTE);
    if ((error = build_world(decoys, &list, socket)) < 0 || (error = new_namespace()) < 0 ||
        (error = build_links(&list, world, socket)) < 0)
        return fail_errno(error, "cannot build the lab's network: %m\n--lab needs the veth driver");
    /* Whatever the launcher starts then stays a descendant, even if it detaches. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return 0;
}

static bool is_descendant(long process) {
    while (process > 1 && process != getpid()) {
        const char *fields = strrchr(text_of(str_fmt("/proc/%ld/stat", process)), ')');
        process = fields && strlen(fields) > 4 ? strtol(fields + 4, NULL, 10) : 0;
    }
    return process == getpid();
}

bool lab_answer_probe(const struct lab *lab, const struct brief *brief) {
    const void *mark = keep_mark();
    const char *name = str_fmt("%s\n", brief_name(brief, "probe"));
    strings processes = processes_in_sight();
    bool found = false;
    VEC_EACH (process, &processes) {
        if (!str_eq(text_of(str_fmt("/proc/%s/comm", *process)), name))
            continue;
        long number = strtol(*process, NULL, 10);
        ino_t namespace = namespace_number(*process, NAMESPACE_NET);
        bool inside = namespace && is_descendant(number);
        VEC_EACH (older, &lab->older)
            inside &= *older != namespace;
        kill((pid_t)number, inside ? SIGUSR1 : SIGUSR2);
        found = true;
    }
    keep_release(mark);
    return found;
}
