#include "net/judge/judge.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/loop.h"
#include "net/dns/resolv_conf.h"
#include "net/inside.h"
#include "net/judge/routes.h"
#include "net/netlink.h"
#include "net/proxy/choice.h"

enum {
    /* Beyond the TTL: a client may be about to use an answer that another has just replaced. */
    GRACE_SECONDS = 300
};

void judge_init(struct judge *judge, const struct net_policy *policy) {
    *judge = (struct judge){.policy = policy, .route_socket = -1};
}

void judge_free(struct judge *judge) {
    close_fd(&judge->route_socket);
    names_free(&judge->names);
    stand_ins_free(&judge->stand_ins);
}

/* Block lists send thousands of names to these. */
static bool is_dead_end(const struct address *address) {
    return address_is_unspecified(address) || address_class(address) == CLASS_LOOPBACK;
}

static void learn(struct judge *judge, const char *name, const struct address *address,
                  int64_t stale_at) {
    if (!is_dead_end(address) || rules_for_name(&judge->policy->allow_private, name, SOME_PORT))
        names_add(&judge->names, name, address, stale_at);
}

static bool has_rule_for(const struct net_policy *policy, const char *name) {
    return rules_for_name(&policy->allow, name, SOME_PORT) ||
           rules_for_name(&policy->allow_private, name, SOME_PORT) ||
           rules_for_name(&policy->deny, name, SOME_PORT);
}

static void learn_from_hosts_file(void *context, const char *name, const struct address *address) {
    struct judge *judge = context;
    learn(judge, name, address, has_rule_for(judge->policy, name) ? NEVER_STALE : 0);
    if (str_eq(name, judge->own_name.text) &&
        judge->own_name_address_count < OWN_NAME_ADDRESSES_MAX)
        judge->own_name_addresses[judge->own_name_address_count++] = *address;
}

void judge_load(struct judge *judge) {
    if (judge->is_loaded)
        return;
    judge->is_loaded = true;
    struct utsname machine;
    if (uname(&machine) < 0 ||
        !hostname_parse(machine.nodename, strlen(machine.nodename), &judge->own_name))
        judge->own_name.text[0] = '\0';
    hosts_file_visit("/etc/hosts", learn_from_hosts_file, judge);
}

void judge_learn(struct judge *judge, const char *name, const struct address *address,
                 uint32_t ttl) {
    judge_load(judge);
    learn(judge, name, address, now_ms() + (((int64_t)ttl + GRACE_SECONDS) * 1000));
}

bool judge_is_own_name(struct judge *judge, const char *name) {
    judge_load(judge);
    return name_means(judge->own_name.text, name);
}

static bool refuse(struct refusal *refusal, enum cause cause, const struct net_rule *rule) {
    *refusal = (struct refusal){cause, CLASS_PUBLIC, .rule = rule};
    return false;
}

bool judge_question(const struct judge *judge, const char *name, struct refusal *refusal) {
    const struct net_policy *policy = judge->policy;
    const struct net_rule *denial = rules_for_name(&policy->deny, name, EVERY_PORT);
    if (denial)
        return refuse(refusal, CAUSE_DENIED, denial);
    if (policy->mode == NET_OFF)
        return refuse(refusal, CAUSE_CLASS, NULL);
    return policy->mode == NET_PUBLIC || rules_for_name(&policy->allow, name, SOME_PORT) ||
           rules_for_name(&policy->allow_private, name, SOME_PORT) ||
           refuse(refusal, CAUSE_UNLISTED, NULL);
}

/* A client that was given "wiki" says that to the server, whatever its resolver made of it. */
static const struct net_rule *rule_for_server(const net_rules *rules, const char *host, int port) {
    const struct net_rule *rule = rules_for_name(rules, host, port);
    if (rule || strchr(host, '.'))
        return rule;
    VEC_EACH (domain, &resolv_conf_of_host()->search) {
        char full[(2 * HOSTNAME_MAX) + 2];
        snprintf(full, sizeof(full), "%s.%s", host, *domain);
        if ((rule = rules_for_name(rules, full, port)))
            break;
    }
    return rule;
}

bool judge_server_name(const struct judge *judge, const struct endpoint *to,
                       enum screening screening, const char *host, struct refusal *refusal) {
    const struct net_policy *policy = judge->policy;
    struct address address;
    bool is_address = address_parse(host, &address);
    const struct net_rule *denial = is_address
                                        ? rules_for_address(&policy->deny, &address, to->port)
                                        : rule_for_server(&policy->deny, host, to->port);
    if (denial)
        return refuse(refusal, CAUSE_DENIED, denial);
    bool is_listed = is_address ? address_eq(&address, &to->address) ||
                                      rules_for_address(&policy->allow, &address, to->port)
                                : rule_for_server(&policy->allow, host, to->port) ||
                                      rule_for_server(&policy->allow_private, host, to->port);
    return screening != SCREEN_LISTED || is_listed || refuse(refusal, CAUSE_UNLISTED, NULL);
}

/* A class, or a negative errno if the host has no route. */
static int full_class(struct judge *judge, const struct endpoint *to) {
    enum address_class class = address_class(&to->address);
    if (class != CLASS_PUBLIC)
        return (int)class;
    if (judge->route_socket < 0)
        judge->route_socket = netlink_open(NETLINK_ROUTE);
    if (judge->route_socket < 0)
        return CLASS_UNKNOWN_ROUTE;
    struct endpoint carried = {.port = to->port};
    /* A host behind NAT64 may well have no IPv4 route. */
    if (address_carried(&to->address, &carried.address) &&
        route_class(judge->route_socket, &carried) > CLASS_PUBLIC)
        return CLASS_DISGUISED;
    return route_class(judge->route_socket, to);
}

static const struct net_rule *denial_of_address(const struct judge *judge,
                                                const struct endpoint *to) {
    const net_rules *deny = &judge->policy->deny;
    const struct net_rule *rule = rules_for_address(deny, &to->address, to->port);
    struct address carried;
    return !rule && address_carried(&to->address, &carried)
               ? rules_for_address(deny, &carried, to->port)
               : rule;
}

bool judge_is_for_proxy(struct judge *judge, const struct address *address) {
    struct endpoint to = {*address, EVERY_PORT};
    if (denial_of_address(judge, &to))
        return false;
    to.port = 443; /* the kernel routes no connection to port 0 */
    return full_class(judge, &to) <= CLASS_PUBLIC;
}

/* Programs reach their own servers by the machine's name, which inside means the sandbox. */
static bool is_own_name_address(const struct judge *judge, const struct address *address) {
    for (size_t i = 0; i < judge->own_name_address_count; i++)
        if (address_eq(&judge->own_name_addresses[i], address))
            return true;
    return false;
}

/* What the rules make of an address, and of the names that have it. */
struct standing {
    const struct net_rule *denial;
    const char *denied_name, *name;
    bool is_opened; /* whatever its class */
    bool is_listed; /* if it is public */
    bool by_address;
};

static void weigh_name(const struct net_policy *policy, const char *name,
                       const struct verdict *verdict, struct standing *standing) {
    const struct net_rule *denial = rules_for_name(&policy->deny, name, verdict->to.port);
    if (denial) {
        standing->denial = denial;
        standing->denied_name = name;
        return;
    }
    bool opens = rules_open(&policy->allow_private, name, &verdict->to, verdict->refusal.class);
    bool lists =
        policy->mode == NET_PUBLIC || rules_for_name(&policy->allow, name, verdict->to.port);
    if (opens || (!standing->is_opened && (lists || !standing->is_listed)))
        standing->name = name;
    standing->is_opened |= opens;
    standing->is_listed |= lists;
}

static struct standing weigh(const struct judge *judge, const struct stand_in *stand_in,
                             const struct verdict *verdict) {
    const struct net_policy *policy = judge->policy;
    const struct endpoint *to = &verdict->to;
    struct standing standing = {0};
    int64_t now = now_ms();
    if (stand_in)
        weigh_name(policy, stand_in->name, verdict, &standing);
    else
        VEC_EACH (pair, &judge->names)
            if (address_eq(&pair->address, &to->address) && pair_holds(pair, now))
                weigh_name(policy, pair->name, verdict, &standing);

    /* A proxy is given the name, so there the address alone opens nothing. */
    const struct net_rule *listing = rules_for_address(&policy->allow, &to->address, to->port);
    bool lists =
        policy->mode == NET_PUBLIC || (listing && (!stand_in || listing->kind == RULE_ANY));
    bool opens = !stand_in && rules_open(&policy->allow_private, NULL, to, verdict->refusal.class);
    standing.by_address = opens || (lists && verdict->refusal.class == CLASS_PUBLIC);
    standing.is_opened |= opens;
    standing.is_listed |= lists;
    return standing;
}

static struct verdict refused(struct verdict verdict, enum cause cause,
                              const struct net_rule *rule) {
    verdict.action = VERDICT_REFUSE;
    verdict.error = -ECONNREFUSED;
    verdict.refusal.cause = cause;
    verdict.refusal.rule = rule;
    return verdict;
}

static enum screening screening_for(const struct net_policy *policy,
                                    const struct standing *standing) {
    if (policy->mode == NET_ALLOWLIST && !standing->by_address)
        return SCREEN_LISTED;
    return rules_have_names(&policy->deny) ? SCREEN_NOT_DENIED : SCREEN_NOTHING;
}

struct verdict judge_connection(struct judge *judge, const struct endpoint *to) {
    judge_load(judge);
    const struct net_policy *policy = judge->policy;
    const struct stand_in *stand_in = stand_ins_find(&judge->stand_ins, &to->address);
    struct verdict verdict = {VERDICT_RELAY, .to = *to, .is_stand_in = stand_in};
    if (stand_in && stand_in->has_real)
        verdict.to.address = stand_in->real;
    to = &verdict.to;

    bool is_on = policy->mode != NET_OFF;
    enum address_class class = address_class(&to->address);
    verdict.inside_first =
        class == CLASS_LOOPBACK ||
        (is_on && (inside_owns(&to->address) || is_own_name_address(judge, &to->address)));
    int routed = stand_in && !stand_in->has_real  ? -EHOSTUNREACH
                 : is_on && !verdict.inside_first ? full_class(judge, to)
                                                  : (int)class;
    verdict.refusal.class = routed < 0 ? CLASS_PUBLIC : routed;

    struct standing standing = weigh(judge, stand_in, &verdict);
    verdict.name = standing.name ? standing.name : standing.denied_name;
    const struct net_rule *denial = denial_of_address(judge, to);
    if (!denial && !standing.name)
        denial = standing.denial;
    if (verdict.inside_first && (!is_on || !standing.is_opened || denial)) {
        verdict.action = VERDICT_INSIDE;
        verdict.refusal =
            (struct refusal){denial ? CAUSE_DENIED : CAUSE_CLASS,
                             class == CLASS_LOOPBACK ? class : CLASS_HOST, denial, NULL};
        return verdict;
    }
    if (!is_on) {
        verdict = refused(verdict, CAUSE_CLASS, NULL);
        verdict.error = -ENETUNREACH;
        return verdict;
    }
    if (denial)
        return refused(verdict, CAUSE_DENIED, denial);
    if (!standing.is_opened && verdict.refusal.class != CLASS_PUBLIC)
        return refused(verdict, CAUSE_CLASS, NULL);
    if (!standing.is_opened && !standing.is_listed)
        return refused(verdict, CAUSE_UNLISTED, NULL);

    verdict.screening = screening_for(policy, &standing);
    verdict.shared_with = standing.denial;
    if (verdict.refusal.class == CLASS_PUBLIC && !verdict.inside_first)
        verdict.proxy = proxy_for(policy, verdict.name, &to->address, to->port);
    if (routed < 0 && !verdict.proxy) {
        verdict.action = VERDICT_UNREACHABLE;
        verdict.error = routed;
    }
    return verdict;
}
