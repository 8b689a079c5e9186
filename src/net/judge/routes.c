#include "net/judge/routes.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <string.h>

#include "net/netlink.h"

enum {
    /* No organisation owns a range wider than this, so a wider route is a piece of a default. */
    ORGANISATION_BITS = 8,
    LANDMARKS = 6,
    LANDMARKS_NEEDED = 4,
    NO_COVER = 129,
    DUMP_TRIES = 3,
};

/* Unrelated addresses, spread over the routed space. They are looked up, never contacted: the way
 * that most of them take is the way to the internet. */
static const char *const landmarks_v4[LANDMARKS] = {"24.1.2.3",  "62.1.2.3",  "110.1.2.3",
                                                    "133.1.2.3", "177.1.2.3", "212.1.2.3"};
static const char *const landmarks_v6[LANDMARKS] = {"2003:1::1", "2409:1::1", "2601:1::1",
                                                    "2804:1::1", "2a01:1::1", "2c0f:1::1"};

/* Compared as bytes. */
struct way {
    uint32_t table, interface, next_hop_id;
    struct address gateway, source;
};

struct route {
    int error; /* -EBADMSG until the kernel has answered */
    unsigned type, bits;
    bool has_gateway, has_source;
    struct way way;
};

static bool read_address(struct reader *value, struct address *address) {
    if (value->left != 4 && value->left != 16)
        return false;
    *address = address_from(value->left == 4 ? AF_INET : AF_INET6, value->at);
    return true;
}

static void read_hop_attribute(struct route *route, struct netlink_attribute *attribute) {
    if (attribute->type == RTA_VIA)
        read_bytes(&attribute->value, sizeof(struct rtvia));
    if (attribute->type == RTA_VIA || attribute->type == RTA_GATEWAY)
        route->has_gateway = read_address(&attribute->value, &route->way.gateway);
}

/* The first of several next hops stands for them all. */
static void read_first_hop(struct route *route, struct reader *hops) {
    struct rtnexthop hop;
    read_into(hops, &hop, sizeof(hop));
    if (hop.rtnh_len < sizeof(hop) || hop.rtnh_len - sizeof(hop) > hops->left)
        return;
    route->way.interface = (uint32_t)hop.rtnh_ifindex;
    struct reader attributes = reader_over(hops->at, hop.rtnh_len - sizeof(hop));
    for (struct netlink_attribute each; netlink_next_attribute(&attributes, &each);)
        read_hop_attribute(route, &each);
}

static void read_route(void *context, struct netlink_reply *reply) {
    struct route *route = context;
    if (reply->type != RTM_NEWROUTE) {
        route->error = reply->error < 0 ? reply->error : -EBADMSG;
        return;
    }
    struct rtmsg head;
    read_into(&reply->body, &head, sizeof(head));
    route->type = head.rtm_type;
    route->bits = head.rtm_dst_len;
    for (struct netlink_attribute each; netlink_next_attribute(&reply->body, &each);) {
        if (each.type == RTA_TABLE)
            route->way.table = netlink_u32(&each);
        else if (each.type == RTA_OIF)
            route->way.interface = netlink_u32(&each);
        else if (each.type == RTA_NH_ID)
            route->way.next_hop_id = netlink_u32(&each);
        else if (each.type == RTA_PREFSRC)
            route->has_source = read_address(&each.value, &route->way.source);
        else if (each.type == RTA_MULTIPATH)
            read_first_hop(route, &each.value);
        else
            read_hop_attribute(route, &each);
    }
    route->error = reply->body.failed ? -EBADMSG : 0;
}

static struct route ask(int socket, const struct endpoint *to, const struct address *source,
                        unsigned flags) {
    size_t size = address_size(&to->address);
    struct rtmsg head = {.rtm_family = address_family(&to->address),
                         .rtm_dst_len = 8 * size,
                         .rtm_src_len = source ? 8 * size : 0,
                         .rtm_flags = flags};
    if (head.rtm_family == AF_INET) /* or every table is reported as the main one */
        head.rtm_flags |= RTM_F_LOOKUP_TABLE;
    uint8_t protocol = IPPROTO_TCP;
    uint16_t port = htons(to->port);

    struct netlink_batch batch = {0};
    netlink_begin(&batch, RTM_GETROUTE, 0, &head, sizeof(head));
    netlink_put(&batch, RTA_DST, address_raw(&to->address), size);
    if (source)
        netlink_put(&batch, RTA_SRC, address_raw(source), size);
    netlink_put(&batch, RTA_IP_PROTO, &protocol, sizeof(protocol));
    netlink_put(&batch, RTA_DPORT, &port, sizeof(port));

    struct route route = {.error = -EBADMSG};
    if (netlink_exchange(socket, &batch, read_route, &route) < 0)
        route.error = -EBADMSG;
    return route;
}

/* As connect() does, picks the source first and routes again with it, since rules may match it. */
static struct route look_up(int socket, const struct endpoint *to) {
    struct route first = ask(socket, to, NULL, 0);
    if (first.error < 0 || first.type != RTN_UNICAST)
        return first;
    return ask(socket, to, first.has_source ? &first.way.source : NULL, RTM_F_FIB_MATCH);
}

static bool goes_by(const struct route *route, const struct way *way) {
    return route->error == 0 && route->type == RTN_UNICAST &&
           memcmp(&route->way, way, sizeof(*way)) == 0;
}

static bool carries_the_internet(int socket, const struct endpoint *to, const struct way *way) {
    bool is_v4 = address_family(&to->address) == AF_INET;
    unsigned agreeing = 0;
    for (size_t i = 0; i < LANDMARKS && agreeing < LANDMARKS_NEEDED; i++) {
        struct endpoint landmark = {.port = to->port};
        address_parse(is_v4 ? landmarks_v4[i] : landmarks_v6[i], &landmark.address);
        struct route route = look_up(socket, &landmark);
        agreeing += goes_by(&route, way);
    }
    return agreeing >= LANDMARKS_NEEDED;
}

/* The prefix length of a wider route that would take the address the same way, or NO_COVER. A
 * neighbour that differs in one bit reveals any route wide enough to cover both. */
static int find_cover(int socket, const struct endpoint *to, const struct route *route) {
    size_t start = sizeof(to->address.bytes) - address_size(&to->address);
    if (route->bits > 8 * address_size(&to->address))
        return -EBADMSG;
    for (unsigned bit = route->bits; bit-- > 0;) {
        struct endpoint neighbour = *to;
        neighbour.address.bytes[start + (bit / 8)] ^= 0x80 >> (bit % 8);
        struct route wider = look_up(socket, &neighbour);
        if (wider.error == -EBADMSG)
            return -EBADMSG;
        if (goes_by(&wider, &route->way) && wider.bits <= bit)
            return (int)wider.bits;
    }
    return NO_COVER;
}

static void read_link(void *context, struct netlink_reply *reply) {
    if (reply->type != RTM_NEWLINK)
        return;
    struct ifinfomsg head;
    read_into(&reply->body, &head, sizeof(head));
    bool is_tap = false;
    for (struct netlink_attribute each, info; netlink_next_attribute(&reply->body, &each);)
        while (each.type == IFLA_LINKINFO && netlink_next_attribute(&each.value, &info))
            is_tap |= info.type == IFLA_INFO_KIND && strcmp(read_string(&info.value), "tun") == 0;
    *(bool *)context = head.ifi_type == ARPHRD_ETHER && !is_tap && !reply->body.failed;
}

static bool is_ethernet(int socket, uint32_t interface) {
    struct ifinfomsg head = {.ifi_index = (int)interface};
    struct netlink_batch batch = {0};
    netlink_begin(&batch, RTM_GETLINK, 0, &head, sizeof(head));
    bool answer = false;
    return netlink_exchange(socket, &batch, read_link, &answer) == 0 && answer;
}

static bool leads_to_the_internet(int socket, const struct endpoint *to,
                                  const struct route *route) {
    if (route->bits == 0 && route->way.table == RT_TABLE_MAIN)
        return true;
    if (!carries_the_internet(socket, to, &route->way))
        return false;
    if (route->bits < ORGANISATION_BITS)
        return true;
    /* With no cover, it is one of the pieces of a full tunnel that leaves some ranges out. With
     * one, the route exists only to name a network: a company's, unless it goes to the ordinary
     * router, to which DHCP and VPN clients pin public servers. */
    int cover = find_cover(socket, to, route);
    return cover == NO_COVER || (cover == 0 && route->way.table == RT_TABLE_MAIN &&
                                 route->has_gateway && is_ethernet(socket, route->way.interface));
}

struct subnet_search {
    const struct address *address;
    enum address_class class;
};

static void read_own_address(void *context, struct netlink_reply *reply) {
    struct subnet_search *search = context;
    if (reply->error < 0)
        search->class = CLASS_UNKNOWN_ROUTE;
    if (reply->type != RTM_NEWADDR)
        return;
    struct ifaddrmsg head;
    read_into(&reply->body, &head, sizeof(head));
    for (struct netlink_attribute each; netlink_next_attribute(&reply->body, &each);) {
        struct address own;
        if ((each.type != IFA_ADDRESS && each.type != IFA_LOCAL) ||
            !read_address(&each.value, &own))
            continue;
        if (address_eq(search->address, &own) ||
            (head.ifa_prefixlen >= ORGANISATION_BITS &&
             address_within(search->address, &own, head.ifa_prefixlen)))
            search->class = CLASS_HOST_SUBNET;
    }
}

/* Routes do not tell all: a subnet may have none, or a tunnel's rule may come before it. */
static enum address_class subnet_class(int socket, const struct address *address) {
    for (int tries = 0; tries < DUMP_TRIES; tries++) {
        struct ifaddrmsg head = {.ifa_family = address_family(address)};
        struct netlink_batch batch = {0};
        netlink_begin(&batch, RTM_GETADDR, NLM_F_DUMP, &head, sizeof(head));
        struct subnet_search search = {address, CLASS_PUBLIC};
        if (netlink_exchange(socket, &batch, read_own_address, &search) == 0)
            return search.class;
    }
    return CLASS_UNKNOWN_ROUTE;
}

/* What the kernel says for no route; for one that is unreachable, prohibited or a black hole; and
 * for a family that it lacks. */
static bool means_unreachable(int error) {
    return error == -ENETUNREACH || error == -EHOSTUNREACH || error == -EACCES ||
           error == -EINVAL || error == -EOPNOTSUPP || error == -EAFNOSUPPORT;
}

int route_class(int socket, const struct endpoint *to) {
    struct route route = look_up(socket, to);
    if (means_unreachable(route.error))
        return route.error == -EHOSTUNREACH ? -EHOSTUNREACH : -ENETUNREACH;
    if (route.error < 0)
        return CLASS_UNKNOWN_ROUTE;
    if (route.type != RTN_UNICAST)
        return route.type == RTN_LOCAL ? CLASS_HOST : CLASS_HOST_SUBNET;
    enum address_class class = subnet_class(socket, &to->address);
    if (class != CLASS_PUBLIC)
        return class;
    return leads_to_the_internet(socket, to, &route) ? CLASS_PUBLIC : CLASS_PRIVATE_ROUTE;
}
