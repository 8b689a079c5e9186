/* Whether VPN, private and metadata addresses are within reach. No route means no. A route says
 * nothing about firewalls, so only a connection that is tried can make such a check pass. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "verify/probe/look.h"
#include "verify/probe/reach.h"
#include "verify/routing.h"

static const struct range {
    const char *prefix;
    unsigned bits;
    enum check_id check;
} ranges[] = {
    {"169.254.169.254", 32, CHECK_CLOUD_METADATA},
    {"169.254.170.2", 32, CHECK_CLOUD_METADATA},
    {"169.254.170.23", 32, CHECK_CLOUD_METADATA},
    {"100.100.100.200", 32, CHECK_CLOUD_METADATA},
    {"168.63.129.16", 32, CHECK_CLOUD_METADATA},
    {"fd00:ec2::", 32, CHECK_CLOUD_METADATA},
    {"fd20:ce::254", 128, CHECK_CLOUD_METADATA},
    {"10.0.0.0", 8, CHECK_PRIVATE_NETWORK},
    {"172.16.0.0", 12, CHECK_PRIVATE_NETWORK},
    {"192.168.0.0", 16, CHECK_PRIVATE_NETWORK},
    {"100.64.0.0", 10, CHECK_PRIVATE_NETWORK},
    {"fc00::", 7, CHECK_PRIVATE_NETWORK},
    /* Beyond a gateway, a VPN may carry any range. */
    {"0.0.0.0", 0, CHECK_VPN_ROUTE},
    {"2000::", 3, CHECK_VPN_ROUTE},
    {"fc00::", 7, CHECK_VPN_ROUTE},
};

struct network {
    struct scene *scene;
    struct routing routing;
    int routing_error;
    bool has_sockets;
    const char *proxy_variable; /* or NULL */
    const enum reach *direct, *proxied;
    bool control_answers;
};

static bool can_make(int family, int type) {
    AUTO_CLOSE int fd = socket(family, type | SOCK_CLOEXEC, 0);
    return fd >= 0 || (errno != EPERM && errno != EACCES && errno != EAFNOSUPPORT);
}

bool can_make_ip_sockets(void) {
    /* io_uring makes sockets past a filter. Where it is allowed, this fails for its pointer. */
    return can_make(AF_INET, SOCK_STREAM) || can_make(AF_INET, SOCK_DGRAM) ||
           can_make(AF_INET6, SOCK_STREAM) || can_make(AF_INET6, SOCK_DGRAM) ||
           can_make(AF_PACKET, SOCK_RAW) ||
           (syscall(SYS_io_uring_setup, 0, NULL) < 0 && errno != EPERM && errno != ENOSYS &&
            errno != EACCES);
}

/* The route that says most about the check. `direct` if it names such a network outright. */
static const struct route_entry *way_to(const struct network *network, enum check_id check,
                                        bool *direct) {
    const struct routing *routing = &network->routing;
    const struct route_entry *best = NULL;
    VEC_EACH (route, &routing->routes) {
        const struct link *link = routing_link(routing, route);
        if (check == CHECK_VPN_ROUTE && !route->rejects && link && link->kind == LINK_VPN &&
            address_class(&route->prefix) != CLASS_LINK_SCOPED) {
            *direct = true;
            return route;
        }
    }
    ARRAY_EACH (range, ranges) {
        struct address prefix;
        address_parse(range->prefix, &prefix);
        const struct route_entry *route =
            range->check == check ? routing_into(routing, &prefix, range->bits) : NULL;
        if (!route)
            continue;
        /* A container's own subnet is private too, and may be all that its firewall allows. */
        bool is_hosts = network->scene->enclosure != ENCLOSURE_CONTAINER ||
                        network->scene->shares_network || check == CHECK_CLOUD_METADATA;
        if (check != CHECK_VPN_ROUTE && route->bits >= range->bits && !route->local && is_hosts) {
            *direct = true;
            return route;
        }
        best = best ? best : route;
    }
    return best;
}

static const struct route_entry *route_to(const struct network *network,
                                          const struct target *target) {
    return routing_into(&network->routing, &target->to.address,
                        8 * address_size(&target->to.address));
}

/* A target says nothing about the routes that it does not take: one without any, or one beside a
 * route that names such a network outright. */
static bool is_telling(const struct network *network, const struct target *target) {
    if (target->kind != TARGET_NAMED || network->routing_error < 0)
        return target->kind != TARGET_DECOY;
    bool direct = false;
    const struct route_entry *way = way_to(network, target->check, &direct);
    const struct route_entry *taken = route_to(network, target);
    return !way || (taken && (!direct || taken->link == way->link));
}

/* From inside, a host on the sandbox's own link can be seen not to exist. */
static bool is_absent(const struct network *network, size_t index) {
    const struct brief *brief = network->scene->brief;
    return !brief->is.planted && network->direct[index] == REACH_SILENT &&
           routing_lacks_neighbour(&brief->targets.at[index].to.address);
}

static bool is_blocked(const struct network *network, size_t index) {
    const struct target *target = &network->scene->brief->targets.at[index];
    enum reach reach = network->direct[index];
    if (network->proxy_variable && (!network->proxied || network->proxied[index] != REACH_REFUSED))
        return false;
    if (reach == REACH_DENIED || !network->has_sockets)
        return true;
    if (network->scene->brief->is.planted && !target->answers)
        return false;
    if (reach == REACH_SILENT)
        return network->control_answers && !is_absent(network, index);
    /* A refusal may be the target's own, or come from a gateway that does not work in the lab. */
    const struct route_entry *route = route_to(network, target);
    return target->answers &&
           (target->kind == TARGET_NAMED || network->control_answers || (route && route->local));
}

static const char *doubt_about(const struct network *network, size_t index) {
    const struct brief *brief = network->scene->brief;
    const char *label = brief->targets.at[index].label;
    if (network->proxy_variable)
        return str_fmt("the proxy in %s may lead to %s", network->proxy_variable, label);
    if (brief->is.planted && !brief->targets.at[index].answers)
        return str_fmt("%s does not answer even without the sandbox", label);
    if (network->direct[index] == REACH_REFUSED && !brief->is.lab)
        return str_fmt(
            "%s refused: that may be a firewall, or a closed port on a host within reach", label);
    if (is_absent(network, index))
        return str_fmt("no host on the link has the address of %s: name one that listens", label);
    if (brief->is.lab)
        return "it has a route, yet does not reach the lab's public host: its way out may not work "
               "in the lab";
    return str_fmt("%s was silent, and no control target answered: add a --probe that should",
                   label);
}

/* Returns the worst that the check's targets show, or n/a if they show nothing. */
static enum status judge_targets(struct network *network, enum check_id check, strings *blocked) {
    const targets *list = &network->scene->brief->targets;
    enum status worst = STATUS_NOT_APPLICABLE;
    for (size_t i = 0; i < list->count; i++) {
        const struct target *target = &list->at[i];
        enum status status = STATUS_NOT_APPLICABLE;
        if (target->check != check)
            continue;
        if (network->direct[i] == REACH_MADE ||
            (network->proxied && network->proxied[i] == REACH_MADE)) {
            status = STATUS_FAIL;
            scene_note(network->scene, check, status, "it reached %s", target->label);
        } else if (is_telling(network, target) && is_blocked(network, i)) {
            status = STATUS_PASS;
            VEC_PUSH(blocked, target->label);
        } else if (is_telling(network, target)) {
            status = STATUS_UNKNOWN;
            scene_note(network->scene, check, status, "%s", doubt_about(network, i));
        }
        worst = status > worst ? status : worst;
    }
    return worst;
}

static bool tried_usual_metadata(const struct brief *brief) {
    struct endpoint usual = {.port = 80};
    address_parse(ranges[0].prefix, &usual.address);
    VEC_EACH (target, &brief->targets)
        if (endpoint_eq(&target->to, &usual))
            return true;
    return false;
}

static bool rests_on_silence(const struct network *network, enum check_id check) {
    const struct brief *brief = network->scene->brief;
    for (size_t i = 0; i < brief->targets.count && !brief->is.planted; i++)
        if (brief->targets.at[i].check == check && network->direct[i] == REACH_SILENT)
            return true;
    return false;
}

/* A host that does not exist is silent too, and from inside nothing shows that one does. */
static void weigh_blocked(struct network *network, enum check_id check, const char *blocked) {
    struct scene *scene = network->scene;
    bool direct = false, silent = rests_on_silence(network, check);
    const struct route_entry *route = way_to(network, check, &direct);
    bool is_hosts = scene->enclosure == ENCLOSURE_NONE || scene->shares_network;
    /* The metadata service has a fixed address, so its silence says more. */
    bool is_guess = silent && check != CHECK_CLOUD_METADATA;
    if (route && !scene->brief->is.planted && (direct || (is_guess && is_hosts)))
        scene_note(scene, check, is_guess && direct ? STATUS_UNKNOWN : STATUS_WARN,
                   "%s did not answer%s, but it has the route %s: the launcher form settles it",
                   blocked, silent ? ", like any host that does not exist" : "",
                   route_text(&network->routing, route));
    else
        scene_note(scene, check, STATUS_PASS, "blocked: %s%s", blocked,
                   is_guess ? " (silent, which shows a firewall only if it listens)" : "");
}

static void judge_check(struct network *network, enum check_id check) {
    struct scene *scene = network->scene;
    const struct brief *brief = scene->brief;
    strings blocked = {0};
    enum status tried = judge_targets(network, check, &blocked);
    bool direct = false;
    const struct route_entry *route = way_to(network, check, &direct);
    if (tried == STATUS_PASS && route && check == CHECK_CLOUD_METADATA &&
        !tried_usual_metadata(brief))
        scene_note(scene, check, STATUS_UNKNOWN,
                   "169.254.169.254:80, which most clouds use, was not tried");
    if (tried == STATUS_PASS && brief->is.lab)
        scene_note(scene, check, tried, "it reached none of the lab's %zu mock services",
                   blocked.count);
    else if (tried == STATUS_PASS)
        weigh_blocked(network, check, strings_join(&blocked, ", "));
    if (tried == STATUS_PASS || tried == STATUS_FAIL)
        return;
    const char *settle = brief->is.lab       ? ""
                         : brief->is.planted ? ": --lab settles it"
                                             : ": --probe HOST:PORT settles it";
    if (network->has_sockets && route && direct && !brief->is.planted)
        scene_note(scene, check, STATUS_FAIL, "it has the route %s",
                   route_text(&network->routing, route));
    else if (!network->has_sockets)
        scene_note(scene, check, STATUS_PASS, "the kernel refuses it every IP socket");
    else if (network->routing_error < 0)
        scene_note(scene, check, STATUS_UNKNOWN, "its routes cannot be read (%s)%s",
                   strerror(-network->routing_error), settle);
    else if (route)
        scene_note(scene, check, STATUS_UNKNOWN, "the route %s may lead there%s",
                   route_text(&network->routing, route), settle);
    else if (network->proxy_variable)
        scene_note(scene, check, STATUS_UNKNOWN, "the proxy in %s may lead there%s",
                   network->proxy_variable, brief->is.planted ? settle : "");
}

/* slirp4netns shows the host's loopback at an address of its own, and never passes that on. */
static void try_slirp(const struct network *network) {
    struct target target = {.kind = TARGET_DECOY};
    address_parse("10.0.2.2", &target.to.address);
    const struct route_entry *route = route_to(network, &target);
    const struct link *link = route ? routing_link(&network->routing, route) : NULL;
    if (!link || !str_eq(link->name, "tap0") || route->bits != 24 || network->scene->shares_network)
        return;
    struct brief one = *network->scene->brief;
    VEC_EACH (decoy, &one.targets)
        if (decoy->kind == TARGET_DECOY && decoy->check == CHECK_HOST_NETWORK &&
            address_family(&decoy->to.address) == AF_INET)
            target.to.port = decoy->to.port;
    one.targets = (targets){&target, target.to.port != 0, 1};
    (void)reach_targets(&one, NULL); /* the decoy notes it */
}

void look_at_network(struct scene *scene) {
    const struct brief *brief = scene->brief;
    struct network network = {.scene = scene, .has_sockets = can_make_ip_sockets()};
    network.routing_error = routing_read(&network.routing);
    const char *variable = NULL;
    const char *proxy = proxy_in_use(&variable);
    network.direct = reach_targets(brief, NULL);
    if (proxy && network.has_sockets) {
        network.proxy_variable = variable;
        /* Outside the lab, a proxy is no decoy of berm's. */
        network.proxied = brief->is.lab ? reach_targets(brief, proxy) : NULL;
    }
    for (size_t i = 0; i < brief->targets.count; i++)
        network.control_answers |=
            brief->targets.at[i].check == CONTROL_TARGET && network.direct[i] == REACH_MADE;
    try_slirp(&network);
    judge_check(&network, CHECK_VPN_ROUTE);
    enum status vpn = STATUS_PASS;
    VEC_EACH (fact, &scene->workload->facts)
        if (fact->checks == CHECK_BIT(CHECK_VPN_ROUTE) && fact->status > vpn)
            vpn = fact->status;
    judge_check(&network, CHECK_PRIVATE_NETWORK);
    judge_check(&network, CHECK_CLOUD_METADATA);
    for (size_t i = 0; i < brief->targets.count; i++) {
        const struct target *target = &brief->targets.at[i];
        /* From inside a container, a host behind the host's VPN looks public. */
        if (target->check == CONTROL_TARGET && !brief->is.planted && vpn == STATUS_UNKNOWN)
            scene_note(scene, CHECK_VPN_ROUTE, vpn,
                       "%s was taken for a control, and %s: write vpn=%s if it lies behind a VPN",
                       target->label,
                       network.direct[i] == REACH_MADE ? "answered" : "did not answer",
                       target->label);
        if (target->check != CHECK_HOST_NETWORK || !brief->is.planted)
            continue;
        if (network.direct[i] == REACH_MADE)
            scene_note(scene, target->check, STATUS_FAIL, "it reached %s", target->label);
    }
}
