#include "net/proxy/choice.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/buf.h"
#include "net/dns/resolv_conf.h"
#include "net/hostname.h"
#include "net/url.h"

enum {
    HTTP_PORT = 80,
    USUAL_PROXY_PORT = 1080, /* curl's, for a value without a scheme */
};

/* Behind these lie the proxy's own networks, metadata.google.internal among them. */
static const char *const internal_domains[] = {"internal", "local",   "localdomain",  "lan",
                                               "corp",     "home",    "intranet",     "private",
                                               "arpa",     "invalid", "metadata.goog"};

static const char *first_set(const char *const *names, const char **value) {
    for (; *names; names++)
        if ((*value = getenv(*names)) && **value)
            return *names;
    return NULL;
}

static void add_unescaped(struct buf *out, const char *text) {
    for (; *text; text++) {
        if (*text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            buf_add_byte(out, (char)strtol((char[]){text[1], text[2], 0}, NULL, 16));
            text += 2;
        } else {
            buf_add_byte(out, *text);
        }
    }
}

const char *proxy_login_header(const char *login) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    AUTO_BUF struct buf plain = {0};
    AUTO_BUF struct buf line = {0};
    add_unescaped(&plain, login);
    if (!strchr(login, ':'))
        buf_add_byte(&plain, ':');
    buf_add_str(&line, "Proxy-Authorization: Basic ");
    for (size_t at = 0; at < plain.size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < plain.size ? (uint8_t)plain.data[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            buf_add_byte(&line, at + i <= plain.size ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
    buf_add_str(&line, "\r\n");
    return buf_keep(&line);
}

static struct net_proxy read_proxy(const char *const *names) {
    const char *value = NULL;
    struct net_proxy proxy = {.variable = first_set(names, &value)};
    struct url url;
    if (proxy.variable && url_parse(str_trim(value), USUAL_PROXY_PORT, &url) &&
        (!*url.scheme || str_eq(url.scheme, "http"))) {
        proxy.host = url.server.host;
        proxy.port = url.server.port;
        proxy.login = url.login ? proxy_login_header(url.login) : "";
    }
    return proxy;
}

/* As in curl, a name also stands for those below it, and an entry that makes no sense is skipped.
 */
static void read_exceptions(net_rules *rules) {
    const char *value = NULL;
    if (!first_set((const char *[]){"no_proxy", "NO_PROXY", NULL}, &value))
        return;
    AUTO_FREE char *list = xstrdup(value);
    for (char *rest = list, *entry; (entry = strsep(&rest, ", \t"));) {
        entry += str_after(entry, "*.") ? 2 : *entry == '.';
        struct net_rule rule;
        if (!*entry || net_rule_parse(entry, &rule) < 0)
            continue;
        VEC_PUSH(rules, rule);
        if (rule.kind == RULE_NAME) {
            rule.kind = RULE_DOMAIN;
            VEC_PUSH(rules, rule);
        }
    }
}

void proxy_read_variables(struct net_policy *policy) {
    policy->http_proxy =
        read_proxy((const char *[]){"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", NULL});
    policy->https_proxy =
        read_proxy((const char *[]){"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", NULL});
    if (policy->http_proxy.host || policy->https_proxy.host)
        read_exceptions(&policy->no_proxy);
}

const struct net_proxy *proxy_for(const struct net_policy *policy, const char *name,
                                  const struct address *address, int port) {
    const struct net_proxy *proxy = &policy->https_proxy;
    if (port == HTTP_PORT || (port == SOME_PORT && !proxy->host))
        proxy = &policy->http_proxy;
    int excepted = port == SOME_PORT ? EVERY_PORT : port;
    if (!proxy->host || (name && rules_for_name(&policy->no_proxy, name, excepted)) ||
        (address && rules_for_address(&policy->no_proxy, address, excepted)))
        return NULL;
    return proxy;
}

bool proxy_may_resolve(const char *name) {
    ARRAY_EACH (domain, internal_domains)
        if (hostname_within(name, *domain))
            return false;
    return strchr(name, '.') && !hostname_looks_numeric(name) &&
           !resolv_conf_short_length(resolv_conf_of_host(), name);
}

const struct net_proxy *proxy_unusable(const struct net_policy *policy, int port) {
    const struct net_proxy *proxy = port == HTTP_PORT ? &policy->http_proxy : &policy->https_proxy;
    return proxy->variable && !proxy->host ? proxy : NULL;
}
