#include "cli/run/explain_network.h"

#include "base/diag.h"
#include "supervisor/presets.h"

#define INDENT "           "

static const char *const modes[] = {
    [NET_PUBLIC] = "public: not this host, private networks, VPNs or cloud metadata",
    [NET_OFF] = "off: only the sandbox's own loopback",
    [NET_ALLOWLIST] = "allowlist: only these hosts, and only at public addresses",
};

static void add_rules(strings *lines, const char *verb, const net_rules *rules) {
    VEC_EACH (rule, rules)
        VEC_PUSH(lines,
                 rule->preset
                     ? str_fmt(INDENT "%-10s %-42s %s", "", rule->text, rule->source)
                     : str_fmt(INDENT "%-8s %-44s %s", verb, shown(rule->text), rule->source));
}

static void add_proxy(strings *lines, const struct net_proxy *proxy, const char *ports) {
    if (proxy->host)
        VEC_PUSH(lines, str_fmt(INDENT "%-8s %-44s $%s, for %s%s", "through",
                                str_fmt("%s port %u", proxy->host, proxy->port), proxy->variable,
                                ports, *proxy->login ? "; its login stays outside" : ""));
    else if (proxy->variable)
        VEC_PUSH(lines, str_fmt(INDENT "directly for %s: $%s is not an http:// proxy", ports,
                                proxy->variable));
}

strings explain_network(const struct plan *plan) {
    const struct net_policy *net = presets_expand(plan);
    strings lines = {0};
    VEC_PUSH(&lines, str_fmt("Network    %s", modes[net->mode]));
    add_rules(&lines, "allow", &net->allow);
    add_rules(&lines, "private", &net->allow_private);
    add_rules(&lines, "deny", &net->deny);
    VEC_EACH (each, &net->publish)
        VEC_PUSH(&lines, str_fmt(INDENT "%-8s port %u, as the host's localhost:%u", "publish",
                                 each->port, each->host_port));
    add_proxy(&lines, &net->http_proxy, "port 80");
    add_proxy(&lines, &net->https_proxy, "ports other than 80");
    if (!policy_is_on(plan->policy, KEY_NOTIFY))
        VEC_PUSH(&lines,
                 INDENT "notify is off: the log has no programs, and names none for a connection");
    return lines;
}
