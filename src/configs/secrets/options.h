/* Options that take a secret, though their names do not say so: curl's -u and its like. */
#pragma once

#include <stdbool.h>

struct secret_option {
    const char *name;
    enum {
        TAKES_SECRET,
        TAKES_JOINED_SECRET, /* only in the same word; alone, the option asks for it */
        TAKES_LOGIN,         /* NAME:PASSWORD */
        TAKES_PROXY,         /* a URL that may lack its scheme */
    } takes;
    const char *program; /* how a word before it must start; NULL for any program */
};

typedef bool program_test(const void *context, const char *program);

/* The option that `word` starts with, perhaps after some switches, as in -sSu; or NULL. `*rest`
 * is what follows it. Without `follows`, only the options of any program count. */
const struct secret_option *secret_option_at(const char *word, const char **rest,
                                             program_test *follows, const void *context);
