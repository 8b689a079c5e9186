#include "net/rules.h"

#include <stdlib.h>

#include "base/diag.h"
#include "base/str.h"
#include "catalog/presets.h"
#include "net/dns/resolv_conf.h"
#include "net/hostname.h"

#define FORMS "write HOST or HOST:PORT, such as db.internal:5432, 10.1.2.3 or [fd00::3]:443"

/* `port` is NULL if there is none. */
static bool split(const char *text, const char **host, const char **port) {
    if (text[0] == '[') {
        const char *end = strchr(text, ']');
        if (!end || (end[1] && end[1] != ':'))
            return false;
        *host = keep_copy(text + 1, (size_t)(end - text - 1));
        *port = end[1] ? end + 2 : NULL;
        return strchr(*host, ':');
    }
    /* More colons make an IPv6 address, unless the last one follows a range's length. */
    const char *slash = strchr(text, '/');
    const char *colon = strchr(slash ? slash : text, ':');
    bool has_port = colon && colon == strrchr(text, ':');
    *host = has_port ? keep_copy(text, (size_t)(colon - text)) : text;
    *port = has_port ? colon + 1 : NULL;
    return true;
}

/* -1 unless it is a number of at most five digits. */
static long parse_number(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits >= 1 && digits <= 5 && !text[digits] ? strtol(text, NULL, 10) : -1;
}

static bool parse_port(const char *text, uint16_t *port) {
    long number = parse_number(text);
    *port = (uint16_t)number;
    return number >= 1 && number <= UINT16_MAX;
}

static int parse_preset(struct net_rule *rule) {
    rule->kind = RULE_PRESET;
    rule->host = rule->text + 1;
    if (preset_find(rule->host))
        return 0;
    strings names = {0};
    for (const struct preset *row = presets; row->name; row++)
        VEC_PUSH(&names, str_fmt("@%s", row->name));
    const char *near = str_nearest(rule->text, &names);
    return fail("'%s' is not a preset\n%s", shown(rule->text),
                near ? str_fmt("did you mean %s?", near)
                     : str_fmt("the presets are %s", strings_join(&names, ", ")));
}

/* Sets the bits after the prefix to `value`. */
static struct address with_rest(const struct net_rule *rule, bool value) {
    struct address address = rule->address;
    size_t all = 8 * sizeof(address.bytes);
    for (size_t bit = all - (8 * address_size(&address)) + rule->bits; bit < all; bit++) {
        uint8_t mask = 0x80 >> (bit % 8);
        address.bytes[bit / 8] = (address.bytes[bit / 8] & ~mask) | (value ? mask : 0);
    }
    return address;
}

static int parse_range(const char *host, const char *slash, struct net_rule *rule) {
    const char *prefix = keep_copy(host, (size_t)(slash - host));
    if (!address_parse(prefix, &rule->address))
        return fail("'%s' is not a host or a range: a rule has no path\n"
                    "write a range like 203.0.113.0/24",
                    shown(rule->text));
    long most = 8 * (long)address_size(&rule->address), bits = parse_number(slash + 1);
    long mapping = strchr(prefix, ':') ? 128 - most : 0;
    if (bits < mapping || bits > mapping + most)
        return fail("'%s' has a bad prefix length: it must be a number from %ld to %ld",
                    shown(rule->text), mapping, mapping + most);
    rule->kind = RULE_RANGE;
    rule->bits = (unsigned)(bits - mapping);
    struct address first = with_rest(rule, false);
    rule->host = str_fmt("%s/%u", address_text(&first).text, rule->bits);
    if (!address_eq(&first, &rule->address))
        return fail("'%s' does not start at the beginning of its range\ndid you mean %s?",
                    shown(rule->text), rule->host);
    return 0;
}

static int parse_name(const char *host, struct net_rule *rule) {
    const char *domain = str_after(host, "*.");
    rule->kind = domain ? RULE_DOMAIN : RULE_NAME;
    host = domain ? domain : host;
    if (strchr(host, '*'))
        return fail("'%s' has a * that does not stand for the first labels\n"
                    "write it like *.example.com",
                    shown(rule->text));
    struct hostname name;
    if (hostname_parse(host, strlen(host), &name) && !hostname_looks_numeric(name.text)) {
        rule->host = str_dup(name.text);
        return 0;
    }
    const char *hint = strpbrk(host, ", ") ? "give each host a rule of its own" : FORMS;
    for (const char *byte = host; *byte; byte++)
        if (*byte & 0x80)
            hint = "write an international name in its xn-- form";
    return fail("'%s' is not a host name or an address\n%s", shown(rule->text), hint);
}

int net_rule_parse(const char *text, struct net_rule *rule) {
    *rule = (struct net_rule){.text = str_dup(text)};
    if (strstr(text, "://"))
        return fail("'%s' is a URL, not a host\n" FORMS, shown(text));
    if (text[0] == '@')
        return parse_preset(rule);

    const char *host, *port;
    if (!split(text, &host, &port))
        return fail("'%s' is not a host name or an address\n" FORMS, shown(text));
    if (port && !parse_port(port, &rule->port))
        return fail("'%s' has a bad port: it must be a number from 1 to 65535", shown(text));
    if (strchr(host, '/'))
        return parse_range(host, strchr(host, '/'), rule);
    if (str_eq(host, "*")) {
        rule->kind = RULE_ANY;
        rule->host = "*";
        return 0;
    }
    if (!address_parse(host, &rule->address))
        return parse_name(host, rule);
    rule->kind = RULE_ADDRESS;
    rule->bits = 8 * address_size(&rule->address);
    rule->host = str_dup(address_text(&rule->address).text);
    return 0;
}

enum address_class net_rule_class(const struct net_rule *rule) {
    if (rule->kind == RULE_NAME)
        return hostname_within(rule->host, "localhost") ? CLASS_LOOPBACK : CLASS_PUBLIC;
    if (rule->kind != RULE_ADDRESS && rule->kind != RULE_RANGE)
        return CLASS_PUBLIC;
    struct address last = with_rest(rule, true);
    enum address_class class = address_class(&rule->address);
    return rule->bits >= 4 && class == address_class(&last) ? class : CLASS_PUBLIC;
}

int net_opening_parse(const char *text, struct net_rule *rule) {
    if (net_rule_parse(text, rule) < 0)
        return -1;
    if (rule->kind == RULE_DOMAIN || rule->kind == RULE_ANY)
        return fail("'%s' is not one host or one range\n" FORMS, shown(text));
    const struct class_facts *facts = class_facts(net_rule_class(rule));
    if (facts->opened_by == OPENED_BY_NOTHING)
        return fail("'%s' cannot be allowed: %s %s", shown(text), rule->host, facts->phrase);
    if (facts->opened_by == OPENED_WITH_PORT && !rule->port)
        return fail("'%s' needs a port: the host's localhost opens one port at a time\n"
                    "for example: localhost:5432",
                    shown(text));
    return 0;
}

int net_publication_parse(const char *text, struct net_publication *publication) {
    const char *colon = strchr(text, ':');
    if (parse_port(keep_copy(text, strcspn(text, ":")), &publication->host_port) &&
        parse_port(colon ? colon + 1 : text, &publication->port))
        return 0;
    return fail("'%s' is not a port: it must be a number from 1 to 65535\n"
                "write PORT, or HOST-PORT:PORT to have another number on the host",
                shown(text));
}

/* Only a name without dots is tried with the search domains. Were "db.corp" too, the sandbox could
 * ask for "db.corp.DOMAIN", and a wildcard there would open an address that nobody meant. */
bool name_means(const char *host, const char *name) {
    const char *rest = str_after(name, host);
    if (!rest || !*rest)
        return rest;
    return *rest == '.' && !strchr(host, '.') && !str_eq(host, "localhost") &&
           strings_have(&resolv_conf_of_host()->search, rest + 1);
}

static bool covers_name(const struct net_rule *rule, const char *name) {
    if (rule->kind == RULE_DOMAIN)
        return hostname_within(name, rule->host) && !str_eq(name, rule->host);
    return rule->kind == RULE_ANY || (rule->kind == RULE_NAME && name_means(rule->host, name));
}

static bool covers_address(const struct net_rule *rule, const struct address *address) {
    if (rule->kind == RULE_NAME) {
        struct address loopback = address_loopback(address_family(address));
        return address_eq(address, &loopback) && hostname_within(rule->host, "localhost");
    }
    return rule->kind == RULE_ANY || ((rule->kind == RULE_ADDRESS || rule->kind == RULE_RANGE) &&
                                      address_within(address, &rule->address, rule->bits));
}

static bool covers_port(const struct net_rule *rule, int port) {
    return !rule->port || port == SOME_PORT || port == rule->port;
}

const struct net_rule *rules_for_name(const net_rules *rules, const char *name, int port) {
    VEC_EACH (rule, rules)
        if (covers_port(rule, port) && covers_name(rule, name))
            return rule;
    return NULL;
}

const struct net_rule *rules_for_address(const net_rules *rules, const struct address *address,
                                         int port) {
    VEC_EACH (rule, rules)
        if (covers_port(rule, port) && covers_address(rule, address))
            return rule;
    return NULL;
}

bool rules_open(const net_rules *rules, const char *name, const struct endpoint *to,
                enum address_class class) {
    enum opened_by by = class_facts(class)->opened_by;
    VEC_EACH (rule, rules)
        if (by != OPENED_BY_NOTHING && covers_port(rule, to->port) &&
            (by != OPENED_WITH_PORT || rule->port) &&
            (by != OPENED_BY_ADDRESS || rule->kind == RULE_ADDRESS) &&
            (name ? covers_name(rule, name) : covers_address(rule, &to->address)))
            return true;
    return false;
}

bool rules_have_names(const net_rules *rules) {
    VEC_EACH (rule, rules)
        if (rule->kind == RULE_NAME || rule->kind == RULE_DOMAIN)
            return true;
    return false;
}
