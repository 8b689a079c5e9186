/* The rules that judge a setting: privileges, namespaces, variables and versions. */
#include "checks/rules.h"

#include <strings.h>

#include "catalog/cves.h"
#include "catalog/host_access.h"
#include "configs/secrets/table.h"

static struct ruling if_kind(const struct fact *fact, enum fact_kind kind, enum status status) {
    return fact->kind == kind ? (struct ruling){status, fact->name} : NO_RULING;
}

struct ruling rule_privileged(const struct fact *fact) {
    if (fact->kind != FACT_DEVICE)
        return if_kind(fact, FACT_PRIVILEGED, STATUS_FAIL);
    const char *danger = fact->value;
    if (!danger || danger[0] == '/')
        danger = device_danger(host_path_canonical(fact->name));
    return danger ? RULING(FAIL, "it has the device %s: %s", fact->name, danger)
                  : RULING(WARN, "it has the host's device %s", fact->name);
}

struct ruling rule_capabilities(const struct fact *fact) {
    if (fact->kind != FACT_CAPABILITY)
        return NO_RULING;
    if (strcasecmp(fact->name, "ALL") == 0 || strcasecmp(fact->name, "CAP_ALL") == 0)
        return RULING(FAIL, "it has ALL capabilities, SYS_ADMIN and SYS_MODULE among them");
    /* Runtimes put the name in capitals first, and Go turns a long s or a dotless i into S or I. */
    for (const char *at = fact->name; *at; at++)
        if ((unsigned char)*at >= 0x80)
            return RULING(FAIL, "%s is not ASCII, and a runtime may read it as any capability",
                          fact->name);
    const struct capability *row = capability_find(fact->name);
    if (!row)
        return RULING(WARN, "%s is not a capability that berm knows", fact->name);
    if (row->risk == CAPABILITY_USUAL)
        return NO_RULING;
    return (struct ruling){row->risk == CAPABILITY_DANGEROUS ? STATUS_FAIL : STATUS_WARN,
                           str_fmt("%s lets it %s", row->name, row->allows)};
}

struct ruling rule_host_network(const struct fact *fact) {
    return if_kind(fact, FACT_HOST_NETWORK, STATUS_FAIL);
}

struct ruling rule_host_pid(const struct fact *fact) {
    return if_kind(fact, FACT_HOST_PID, STATUS_FAIL);
}

struct ruling rule_host_ipc(const struct fact *fact) {
    return if_kind(fact, FACT_HOST_IPC, STATUS_FAIL);
}

struct ruling rule_unconfined(const struct fact *fact) {
    return if_kind(fact, FACT_UNCONFINED, STATUS_WARN);
}

static bool holds_token(const char *value) {
    for (const char *at = value; *at; at++)
        if ((at == value || strchr(" =:\"'\n,", at[-1])) && token_shape_length(at))
            return true;
    return false;
}

static bool holds_login(const char *value) {
    const char *host = strstr(value, "://");
    if (!host)
        return false;
    host += strlen("://");
    const char *at = memrchr(host, '@', strcspn(host, "/ "));
    const char *colon = at ? memchr(host, ':', (size_t)(at - host)) : NULL;
    /* A login to a proxy on the sandbox's own loopback is worth nothing elsewhere. */
    return colon && colon + 1 < at && !str_after(at, "@localhost:") &&
           !str_after(at, "@127.0.0.1:");
}

const char *variable_secret(const char *name, const char *value, bool *sure) {
    *sure = true;
    if (value && !*value)
        return NULL;
    const char *what = identity_of_variable(name);
    if (what)
        return what;
    if (value && holds_token(value))
        return "a token or a private key";
    *sure = false;
    if (value && holds_login(value))
        return "a URL with a password";
    const struct syntax *syntax = syntax_of("", "", 0);
    enum key_kind kind = key_kind_of(name, strlen(name), syntax);
    if (kind != KEY_SECRET && kind != KEY_PHRASE)
        return NULL;
    bool harmless = value && (value[0] == '/' || is_harmless_value(value, KEY_PHRASE, syntax));
    return harmless ? NULL : "a secret, by its name";
}

struct ruling rule_credential_env(const struct fact *fact) {
    bool sure = false;
    const char *what =
        fact->kind == FACT_VARIABLE ? variable_secret(fact->name, fact->value, &sure) : NULL;
    if (!what)
        return NO_RULING;
    return (struct ruling){sure || (fact->traits & FACT_INHERITED) ? STATUS_FAIL : STATUS_WARN,
                           str_fmt("%s holds %s", fact->name, what)};
}

static struct ruling with_detail(const struct fact *fact, enum fact_kind kind) {
    if (fact->kind != kind)
        return NO_RULING;
    return fact->value ? RULING(FAIL, "%s: %s", fact->name, fact->value)
                       : RULING(FAIL, "%s", fact->name);
}

struct ruling rule_service_account(const struct fact *fact) {
    return with_detail(fact, FACT_SERVICE_ACCOUNT);
}

struct ruling rule_host_command(const struct fact *fact) {
    return with_detail(fact, FACT_HOST_COMMAND);
}

struct ruling rule_known_cve(const struct fact *fact) {
    if (fact->kind != FACT_VERSION || !fact->value)
        return NO_RULING;
    if (!version_is_readable(fact->value))
        return RULING(UNKNOWN, "%s gives its version as '%s'", fact->name, fact->value);
    strings found = {0};
    for (const struct cve *row = cves; row->id; row++)
        if (str_eq(row->product, fact->name) && cve_affects(row, fact->value))
            VEC_PUSH(&found, str_fmt("%s (%s)", row->id, row->what));
    if (found.count == 0)
        return RULING(PASS, "%s %s is in no range of berm's short table", fact->name, fact->value);
    return RULING(WARN, "%s %s has %s, unless its packager added the fix", fact->name, fact->value,
                  strings_join(&found, ", "));
}
