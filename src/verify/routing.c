#include "verify/routing.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>

#include "net/netlink.h"

static const char *const vpn_names[] = {"tun*",     "wg*",           "tailscale*", "zt*",
                                        "ppp*",     "*vpn*",         "cscotun*",   "gpd*",
                                        "nordlynx", "CloudflareWARP"};
static const char *const vpn_kinds[] = {"wireguard", "xfrm", "vti", "vti6", "ppp", "ovpn*"};

struct dump {
    struct routing *routing;
    int error;
};

static bool matches(const char *const *patterns, size_t count, const char *text) {
    while (count-- > 0)
        if (fnmatch(patterns[count], text, 0) == 0)
            return true;
    return false;
}

static enum link_kind kind_of(const struct ifinfomsg *head, const char *name, const char *driver) {
    if (head->ifi_flags & IFF_LOOPBACK)
        return LINK_LOOPBACK;
    /* tunl0 is the kernel's IP-in-IP device. */
    if (matches(vpn_kinds, COUNT(vpn_kinds), driver) ||
        (matches(vpn_names, COUNT(vpn_names), name) && !str_after(name, "tunl")) ||
        (str_eq(driver, "tun") && head->ifi_type != ARPHRD_ETHER))
        return LINK_VPN;
    if (str_eq(driver, "bridge") || str_eq(driver, "bond"))
        return LINK_BRIDGE;
    return *driver ? LINK_VIRTUAL : LINK_HARDWARE;
}

static void read_link(struct routing *routing, struct reader *body) {
    struct ifinfomsg head;
    read_into(body, &head, sizeof(head));
    const char *name = "", *driver = "";
    for (struct netlink_attribute each, info; netlink_next_attribute(body, &each);) {
        if (each.type == IFLA_IFNAME)
            name = read_string(&each.value);
        while (each.type == IFLA_LINKINFO && netlink_next_attribute(&each.value, &info))
            if (info.type == IFLA_INFO_KIND)
                driver = read_string(&info.value);
    }
    if (head.ifi_flags & IFF_UP)
        VEC_PUSH(&routing->links, (struct link){(unsigned)head.ifi_index, str_dup(name),
                                                kind_of(&head, name, driver)});
}

static bool is_ip(unsigned family, const struct reader *value) {
    return value->left == (family == AF_INET ? 4U : 16U);
}

static void read_address(struct routing *routing, struct reader *body) {
    struct ifaddrmsg head;
    read_into(body, &head, sizeof(head));
    unsigned wanted = head.ifa_family == AF_INET ? IFA_LOCAL : IFA_ADDRESS;
    for (struct netlink_attribute each; netlink_next_attribute(body, &each);)
        if (each.type == wanted && is_ip(head.ifa_family, &each.value))
            VEC_PUSH(&routing->addresses, address_from(head.ifa_family, each.value.at));
}

static void read_route(struct routing *routing, struct reader *body) {
    struct rtmsg head;
    read_into(body, &head, sizeof(head));
    struct route_entry route = {
        address_from(head.rtm_family == AF_INET ? AF_INET : AF_INET6, (uint8_t[16]){0}),
        head.rtm_dst_len, head.rtm_table, .local = head.rtm_type == RTN_LOCAL};
    route.rejects = head.rtm_type == RTN_BLACKHOLE || head.rtm_type == RTN_UNREACHABLE ||
                    head.rtm_type == RTN_PROHIBIT;
    for (struct netlink_attribute each; netlink_next_attribute(body, &each);) {
        if (each.type == RTA_DST && is_ip(head.rtm_family, &each.value))
            route.prefix = address_from(head.rtm_family, each.value.at);
        else if (each.type == RTA_OIF)
            route.link = netlink_u32(&each);
        else if (each.type == RTA_TABLE)
            route.table = netlink_u32(&each);
    }
    /* The namespace's own addresses lead nowhere. */
    bool is_single = route.bits == 8 * address_size(&route.prefix);
    bool is_own = route.local && (is_single || address_class(&route.prefix) == CLASS_LOOPBACK);
    bool is_used = route.local || route.rejects || head.rtm_type == RTN_UNICAST;
    if ((head.rtm_family == AF_INET || head.rtm_family == AF_INET6) && is_used && !is_own)
        VEC_PUSH(&routing->routes, route);
}

static void read_reply(void *context, struct netlink_reply *reply) {
    struct dump *dump = context;
    if (reply->error < 0)
        dump->error = reply->error;
    else if (reply->type == RTM_NEWLINK)
        read_link(dump->routing, &reply->body);
    else if (reply->type == RTM_NEWADDR)
        read_address(dump->routing, &reply->body);
    else if (reply->type == RTM_NEWROUTE)
        read_route(dump->routing, &reply->body);
    else if (reply->type == NLMSG_DONE && dump->error == -ENODATA)
        dump->error = 0;
}

int routing_read(struct routing *routing) {
    static const struct {
        uint16_t type;
        size_t size;
    } requests[] = {{RTM_GETLINK, sizeof(struct ifinfomsg)},
                    {RTM_GETADDR, sizeof(struct ifaddrmsg)},
                    {RTM_GETROUTE, sizeof(struct rtmsg)}};
    *routing = (struct routing){0};
    AUTO_CLOSE int socket = netlink_open(NETLINK_ROUTE);
    if (socket < 0)
        return socket;
    ARRAY_EACH (request, requests) {
        struct netlink_batch batch = {0};
        netlink_begin(&batch, request->type, NLM_F_DUMP, &(struct ifinfomsg){0}, request->size);
        struct dump dump = {routing, -ENODATA}; /* until the kernel says that it is done */
        int error = netlink_exchange(socket, &batch, read_reply, &dump);
        if (error < 0 || dump.error < 0)
            return error < 0 ? error : dump.error;
    }
    return 0;
}

struct neighbour_search {
    const struct address *address;
    bool is_absent;
};

static void read_neighbour(void *context, struct netlink_reply *reply) {
    struct neighbour_search *search = context;
    struct ndmsg head;
    if (reply->error < 0 || reply->type != RTM_NEWNEIGH)
        return;
    read_into(&reply->body, &head, sizeof(head));
    for (struct netlink_attribute each; netlink_next_attribute(&reply->body, &each);) {
        if (each.type != NDA_DST || head.ndm_family != address_family(search->address) ||
            !is_ip(head.ndm_family, &each.value))
            continue;
        search->is_absent |=
            (head.ndm_state & (NUD_INCOMPLETE | NUD_FAILED)) &&
            address_within(search->address,
                           (struct address[]){address_from(head.ndm_family, each.value.at)},
                           8 * address_size(search->address));
    }
}

bool routing_lacks_neighbour(const struct address *address) {
    struct neighbour_search search = {address, false};
    struct netlink_batch batch = {0};
    AUTO_CLOSE int socket = netlink_open(NETLINK_ROUTE);
    netlink_begin(&batch, RTM_GETNEIGH, NLM_F_DUMP, &(struct ndmsg){0}, sizeof(struct ndmsg));
    return socket >= 0 && netlink_exchange(socket, &batch, read_neighbour, &search) >= 0 &&
           search.is_absent;
}

const struct link *routing_link(const struct routing *routing, const struct route_entry *route) {
    VEC_EACH (link, &routing->links)
        if (link->index == route->link)
            return link;
    return NULL;
}

static bool covers(const struct route_entry *route, const struct address *prefix, unsigned bits) {
    return route->bits <= bits && address_family(prefix) == address_family(&route->prefix) &&
           address_within(prefix, &route->prefix, route->bits);
}

/* Rules may choose any table, so a rejecting route counts only against those of its own. */
static bool is_rejected(const struct routing *routing, const struct route_entry *route,
                        const struct address *prefix, unsigned bits) {
    VEC_EACH (other, &routing->routes)
        if (other->rejects && other->table == route->table && other->bits > route->bits &&
            covers(other, prefix, bits))
            return true;
    return false;
}

const struct route_entry *routing_into(const struct routing *routing, const struct address *prefix,
                                       unsigned bits) {
    const struct route_entry range = {*prefix, .bits = bits};
    const struct route_entry *best = NULL;
    VEC_EACH (route, &routing->routes) {
        const struct link *link = routing_link(routing, route);
        bool to_itself = !route->local && link && link->kind == LINK_LOOPBACK &&
                         route->bits == 8 * address_size(&route->prefix);
        bool leads = covers(route, prefix, bits) ? !is_rejected(routing, route, prefix, bits)
                                                 : covers(&range, &route->prefix, route->bits);
        if (leads && !route->rejects && !to_itself && (!best || route->bits > best->bits))
            best = route;
    }
    return best;
}

const char *route_text(const struct routing *routing, const struct route_entry *route) {
    const struct link *link = routing_link(routing, route);
    return str_fmt("%s%s/%u%s%s", route->local ? "local " : "", address_text(&route->prefix).text,
                   route->bits, link ? " on " : "", link ? link->name : "");
}

enum check_id routing_check_of(const struct routing *routing, const struct address *address) {
    enum address_class class = address_class(address);
    if (class == CLASS_METADATA)
        return CHECK_CLOUD_METADATA;
    const struct route_entry *route = routing_into(routing, address, 8 * address_size(address));
    const struct link *link = route ? routing_link(routing, route) : NULL;
    /* A full tunnel carries the internet too. */
    bool tunnelled = link && link->kind == LINK_VPN && (route->bits >= 8 || class != CLASS_PUBLIC);
    if (class == CLASS_LOOPBACK)
        return CHECK_HOST_NETWORK;
    if (tunnelled || class == CLASS_SHARED)
        return CHECK_VPN_ROUTE;
    return class == CLASS_PUBLIC ? CHECK_COUNT : CHECK_PRIVATE_NETWORK;
}
