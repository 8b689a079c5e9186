#include "net/judge/blocked.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/diag.h"
#include "net/hostname.h"

static struct blocked_host *find_or_add(struct blocked *blocked, const char *host,
                                        const struct refusal *why) {
    VEC_EACH (entry, blocked)
        if (str_eq(entry->host, host) && entry->why.class == why->class &&
            entry->why.cause == why->cause)
            return entry;
    if (blocked->count == BLOCKED_MAX) {
        blocked->has_overflowed = true;
        return NULL;
    }
    blocked->at = xrealloc(blocked->at, blocked->count + 1, sizeof(*blocked->at));
    blocked->at[blocked->count] = (struct blocked_host){.host = xstrdup(host), .why = *why};
    return &blocked->at[blocked->count++];
}

static bool is_localhost(const struct address *address) {
    struct address loopback = address_loopback(address_family(address));
    return address_eq(address, &loopback);
}

static size_t port_index(const struct blocked_host *entry, uint16_t port) {
    size_t i = 0;
    while (i < entry->port_count && entry->ports[i] != port)
        i++;
    return i;
}

void blocked_add_connection(struct blocked *blocked, const struct endpoint *to, const char *name,
                            const struct refusal *why, const char *program) {
    if (is_localhost(&to->address))
        name = "localhost";
    /* The flag must parse as the name that it shows. */
    else if (name && (name[0] == '-' || hostname_looks_numeric(name)))
        name = NULL;
    struct address_text text = address_text(&to->address);
    struct blocked_host *entry = find_or_add(blocked, name ? name : text.text, why);
    if (!entry)
        return;
    if (!entry->has_address) {
        entry->has_address = true;
        entry->address = to->address;
        snprintf(entry->program, sizeof(entry->program), "%s", program);
    }
    if (port_index(entry, to->port) < entry->port_count)
        return;
    if (entry->port_count < BLOCKED_PORTS)
        entry->ports[entry->port_count++] = to->port;
    else
        entry->has_more_ports = true;
}

void blocked_add_question(struct blocked *blocked, const char *name, size_t short_length,
                          const struct refusal *why) {
    struct blocked_host *entry = find_or_add(blocked, name, why);
    if (entry)
        entry->short_length = short_length;
}

/* A look-up that fails is tried with every search domain, but is one destination. */
static bool is_search_variant(const struct blocked *blocked, const struct blocked_host *entry) {
    VEC_EACH (other, blocked)
        if (strlen(other->host) == entry->short_length &&
            strncmp(other->host, entry->host, entry->short_length) == 0)
            return true;
    return false;
}

void blocked_retract(struct blocked *blocked, const struct endpoint *to) {
    VEC_EACH (entry, blocked) {
        bool is_same = address_eq(&entry->address, &to->address) ||
                       (is_localhost(&entry->address) && is_localhost(&to->address));
        size_t i = port_index(entry, to->port);
        if (is_same && i < entry->port_count)
            entry->ports[i] = entry->ports[--entry->port_count];
    }
}

void blocked_free(struct blocked *blocked) {
    VEC_EACH (entry, blocked)
        free(entry->host);
    free(blocked->at);
    *blocked = (struct blocked){0};
}

static const char *with_port(const char *host, uint16_t port) {
    return strchr(host, ':') ? str_fmt("[%s]:%u", host, port) : str_fmt("%s:%u", host, port);
}

static const char *subject(const struct blocked_host *entry) {
    AUTO_BUF struct buf text = {0};
    buf_add_str(&text, entry->port_count ? with_port(entry->host, entry->ports[0]) : entry->host);
    for (size_t i = 1; i < entry->port_count; i++)
        buf_printf(&text, ", :%u", entry->ports[i]);
    if (entry->has_more_ports)
        buf_add_str(&text, " and other ports");
    if (entry->program[0])
        buf_printf(&text, " for %s", entry->program);
    return shown(buf_str(&text));
}

static const char *flags_for(const struct blocked_host *entry, const char *flag, const char *host) {
    strings flags = {0};
    for (size_t i = 0; i < entry->port_count; i++)
        VEC_PUSH(&flags, str_fmt("%s %s", flag, str_shell_word(with_port(host, entry->ports[i]))));
    return flags.count ? strings_join(&flags, " ") : str_fmt("%s %s", flag, str_shell_word(host));
}

static const char *describe_class(const struct blocked_host *entry, enum net_mode mode) {
    const struct class_facts *facts = class_facts(entry->why.class);
    struct address_text address = address_text(&entry->address);
    const char *fact = str_fmt("%s %s", address.text, facts->phrase);
    if (facts->opened_by == OPENED_BY_NOTHING)
        return fact;
    const char *host = facts->opened_by == OPENED_BY_ADDRESS ? address.text : entry->host;
    return str_fmt("%s\nto allow it: %s%s", fact, mode == NET_OFF ? "--net public " : "",
                   flags_for(entry, "--allow-private", host));
}

static const char *describe(const struct blocked_host *entry, enum net_mode mode) {
    const struct refusal *why = &entry->why;
    if (why->cause == CAUSE_CLASS)
        return describe_class(entry, mode);
    if (why->cause == CAUSE_DENIED)
        return str_fmt("denied by %s (%s)", shown(why->rule->text), why->rule->source);
    if (why->cause == CAUSE_PROXY || mode != NET_ALLOWLIST)
        return why->detail;
    const char *flag = why->class == CLASS_PUBLIC ? "--allow" : "--allow-private";
    return str_fmt("%s\nto allow every site at its address: %s", why->detail,
                   flags_for(entry, flag, address_text(&entry->address).text));
}

static const char *and_more(const struct blocked *blocked, size_t count) {
    return str_fmt("%s%zu more", blocked->has_overflowed ? "over " : "", count);
}

strings blocked_messages(const struct blocked *blocked, enum net_mode mode) {
    /* Those that only the mode keeps out share a message. */
    strings messages = {0}, public = {0}, flags = {0};
    size_t left_out = 0;
    VEC_EACH (entry, blocked) {
        if (entry->has_address ? entry->port_count == 0 : is_search_variant(blocked, entry))
            continue;
        if (messages.count + public.count == BLOCKED_SHOWN) {
            left_out++;
        } else if (entry->why.cause == CAUSE_UNLISTED ||
                   (entry->why.cause == CAUSE_CLASS && entry->why.class == CLASS_PUBLIC)) {
            VEC_PUSH(&public, subject(entry));
            VEC_PUSH(&flags, flags_for(entry, "--allow", entry->host));
        } else {
            VEC_PUSH(&messages, str_fmt("blocked %s: %s", subject(entry), describe(entry, mode)));
        }
    }
    if (public.count > 0)
        VEC_PUSH(&messages, str_fmt("blocked %s: %s\nto allow %s: %s", strings_join(&public, ", "),
                                    mode == NET_OFF ? "the network is off" : "not on the allowlist",
                                    public.count > 1 ? "them" : "it",
                                    mode == NET_OFF ? "--net public" : strings_join(&flags, " ")));
    if (left_out > 0)
        VEC_PUSH(&messages, str_fmt("blocked %s destination%s", and_more(blocked, left_out),
                                    left_out > 1 ? "s" : ""));
    return messages;
}
