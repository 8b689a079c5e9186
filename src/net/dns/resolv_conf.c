#include "net/dns/resolv_conf.h"

#include <stdlib.h>

#include "base/fs.h"
#include "net/hostname.h"
#include "net/inside.h"

enum {
    FILE_MAX = 64 * 1024,
    NDOTS_MAX = 15,
};

static void parse_line(char *line, struct resolv_conf *conf) {
    static const char blanks[] = " \t\r";
    line[strcspn(line, "#;")] = '\0';
    char *rest = NULL;
    const char *key = strtok_r(line, blanks, &rest);
    if (!key)
        return;
    bool is_search = str_eq(key, "search") || str_eq(key, "domain");
    if (is_search)
        conf->search = (strings){0}; /* the last such line wins */
    for (const char *word; (word = strtok_r(NULL, blanks, &rest));) {
        struct hostname domain;
        if (is_search && hostname_parse(word, strlen(word), &domain))
            strings_add_once(&conf->search, str_dup(domain.text));
        const char *number = str_eq(key, "options") ? str_after(word, "ndots:") : NULL;
        if (number) {
            unsigned long ndots = strtoul(number, NULL, 10);
            conf->ndots = ndots < NDOTS_MAX ? ndots : NDOTS_MAX;
        }
    }
}

struct resolv_conf resolv_conf_parse(const char *text) {
    struct resolv_conf conf = {.ndots = 1};
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        parse_line(line, &conf);
    return conf;
}

const struct resolv_conf *resolv_conf_of_host(void) {
    static struct resolv_conf conf;
    static bool is_read;
    if (!is_read) {
        AUTO_BUF struct buf text = {0};
        conf = resolv_conf_parse(read_file(RESOLV_CONF_PATH, FILE_MAX, &text) < 0 ? ""
                                                                                  : buf_str(&text));
        is_read = true;
    }
    return &conf;
}

size_t resolv_conf_short_length(const struct resolv_conf *conf, const char *name) {
    size_t shortest = 0;
    VEC_EACH (domain, &conf->search) {
        if (!hostname_within(name, *domain) || str_eq(name, *domain))
            continue;
        size_t length = strlen(name) - strlen(*domain) - 1;
        if (!shortest || length < shortest)
            shortest = length;
    }
    return shortest;
}

const char *net_resolv_conf(void) {
    const struct resolv_conf *host = resolv_conf_of_host();
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "nameserver " INSIDE_RESOLVER "\noptions edns0 ndots:%u\n", host->ndots);
    if (host->search.count > 0)
        buf_printf(&text, "search %s\n", strings_join(&host->search, " "));
    return buf_keep(&text);
}
