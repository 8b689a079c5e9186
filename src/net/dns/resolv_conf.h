/* The host's resolver settings, as far as the sandbox shares them. */
#pragma once

#include "base/str.h"

#define RESOLV_CONF_PATH "/etc/resolv.conf"

struct resolv_conf {
    strings search; /* checked host names */
    unsigned ndots;
};

/* Kept memory. */
struct resolv_conf resolv_conf_parse(const char *text);
/* Read once, on first use. */
const struct resolv_conf *resolv_conf_of_host(void);

/* The length of `name` without the search domain that it ends in; 0 if it ends in none. */
size_t resolv_conf_short_length(const struct resolv_conf *conf, const char *name);
