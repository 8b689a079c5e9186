#include "configs/secrets/options.h"

#include "base/str.h"

/* Those of curl that take no value. */
#define SWITCHES "fgikLnNOqsSvGIJ46#"

static const struct secret_option options[] = {
    {"-u", TAKES_LOGIN, NULL},
    {"-U", TAKES_LOGIN, NULL},
    {"--user", TAKES_LOGIN, NULL},
    {"--proxy-user", TAKES_LOGIN, NULL},
    {"--creds", TAKES_LOGIN, NULL},
    {"--src-creds", TAKES_LOGIN, NULL},
    {"--dest-creds", TAKES_LOGIN, NULL},
    {"--oauth2-bearer", TAKES_SECRET, NULL},
    {"--proxy", TAKES_PROXY, NULL},
    {"-x", TAKES_PROXY, "curl"},
    {"-b", TAKES_SECRET, "curl"},
    {"-E", TAKES_LOGIN, "curl"},
    {"--cert", TAKES_LOGIN, "curl"},
    {"--proxy-cert", TAKES_LOGIN, "curl"},
    {"-a", TAKES_LOGIN, "http"},
    {"-a", TAKES_SECRET, "redis-cli"},
    {"-p", TAKES_JOINED_SECRET, "mysql"},
    {"-p", TAKES_JOINED_SECRET, "mariadb"},
    {"-p", TAKES_JOINED_SECRET, "7z"},
    {"-p", TAKES_SECRET, "login"}, /* of docker, podman, helm, oc, az */
    {"-p", TAKES_SECRET, "mongo"},
    {"-p", TAKES_SECRET, "sshpass"},
    {"-p", TAKES_SECRET, "twine"},
    {"-P", TAKES_SECRET, "sqlcmd"},
    {"-P", TAKES_SECRET, "unzip"},
    {"-P", TAKES_SECRET, "zip"},
    {"-w", TAKES_SECRET, "ldap"},
};

const struct secret_option *secret_option_at(const char *word, const char **rest,
                                             program_test *follows, const void *context) {
    if (word[0] != '-')
        return NULL;
    const char *letter = word + 1 + strspn(word + 1, SWITCHES);
    ARRAY_EACH (option, options) {
        bool is_long = option->name[1] == '-';
        if (is_long != (word[1] == '-'))
            continue;
        *rest = is_long ? str_after(word, option->name) : str_after(letter, option->name + 1);
        if (*rest && (!is_long || strchr(" \t=", **rest)) &&
            (!option->program || (follows && follows(context, option->program))))
            return option;
    }
    return NULL;
}
