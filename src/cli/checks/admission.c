/* berm admission. */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "admission/admission.h"
#include "admission/rules.h"
#include "base/diag.h"
#include "checks/checks.h"
#include "cli/cli.h"

#define DNS_LABEL "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
#define LABEL_WORD "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"

static bool fits(const char *text, const char *pattern) {
    regex_t regex;
    if (regcomp(&regex, str_fmt("^(%s)$", pattern), REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

static int add_spaces(const char *value, strings *spaces) {
    strings names = str_split(value, ',');
    if (!fits(value, DNS_LABEL "(," DNS_LABEL ")*"))
        return fail("'%s' is not a namespace's name\nuse lower-case letters, digits and -",
                    shown(value));
    VEC_EACH (name, &names)
        strings_add_once(spaces, *name);
    return 0;
}

static int parse_label(const char *text, struct label *label) {
    if (!fits(text, "(" DNS_LABEL "(\\." DNS_LABEL ")*/)?" LABEL_WORD "=" LABEL_WORD))
        return fail("'%s' is not a label\nwrite it like team=agents", shown(text));
    *label = (struct label){keep_copy(text, strcspn(text, "=")), strchr(text, '=') + 1};
    return 0;
}

static int take_namespace(const char *value, struct admission *admission) {
    return add_spaces(value, &admission->spaces);
}

static int take_label(const char *value, struct admission *admission) {
    return admission->label.key ? fail("it can be given only once")
                                : parse_label(value, &admission->label);
}

/* The cluster's own pods need the node. */
static int take_all_except(const char *value, struct admission *admission) {
    strings_add_once(&admission->excepted, "kube-system");
    return add_spaces(value, &admission->excepted);
}

static int take_mode(const char *value, struct admission *admission) {
    static const char *const actions[] = {"Deny", "Warn", "Audit"};
    ARRAY_EACH (action, actions)
        if (strcasecmp(value, *action) == 0) {
            admission->action = *action;
            return 0;
        }
    return fail("'%s' is not one of: deny, warn, audit", shown(value));
}

static int take_skip(const char *value, struct admission *admission) {
    strings ids = {0};
    check_set enforced = 0;
    cel_rules rules = cel_policy_make().rules;
    VEC_EACH (rule, &rules) {
        strings_add_once(&ids, checks[rule->check].id);
        enforced |= CHECK_BIT(rule->check);
    }
    if (!strings_have(&ids, value))
        return fail("'%s' is not one of: %s", shown(value), strings_join(&ids, ", "));
    admission->skipped |= CHECK_BIT(check_find(value));
    return admission->skipped == enforced ? fail("no check would be left") : 0;
}

static int take_address(const char *value, struct admission *admission) {
    struct net_rule rule;
    if (net_opening_parse(value, &rule) < 0)
        return -1;
    if (rule.kind != RULE_ADDRESS && rule.kind != RULE_RANGE)
        return fail("a NetworkPolicy knows no names like '%s'\n"
                    "give an address or a range; for a service in the cluster: --allow-pods",
                    shown(value));
    VEC_PUSH(&admission->addresses, rule);
    return 0;
}

static int take_pods(const char *value, struct admission *admission) {
    const char *colon = strrchr(value, ':');
    unsigned long port = colon && fits(colon + 1, "[0-9]{1,5}") ? strtoul(colon + 1, NULL, 10) : 0;
    const char *pods = colon ? keep_copy(value, (size_t)(colon - value)) : value;
    const char *slash = strchr(pods, '/');
    struct pod_opening opening = {keep_copy(pods, strcspn(pods, "/")), .port = (uint16_t)port};
    if (!fits(opening.space, DNS_LABEL) || (colon && (port == 0 || port > UINT16_MAX)))
        return fail("'%s' is not NAMESPACE[/KEY=VALUE][:PORT]\nwrite it like tools/app=proxy:3128",
                    shown(value));
    if (slash && parse_label(slash + 1, &opening.label) < 0)
        return -1;
    VEC_PUSH(&admission->pods, opening);
    return 0;
}

static const struct option {
    const char *name;
    int (*take)(const char *value, struct admission *admission);
} options[] = {
    {"--namespace", take_namespace},   {"--label", take_label},     {"--mode", take_mode},
    {"--all-except", take_all_except}, {"--allow-pods", take_pods}, {"--skip", take_skip},
    {"--allow-private", take_address},
};

static const struct option *find_option(const char *name) {
    strings names = {0};
    ARRAY_EACH (option, options) {
        if (str_eq(option->name, name))
            return option;
        VEC_PUSH(&names, option->name);
    }
    const char *near = str_nearest(name, &names);
    diag_record("berm admission does not take '%s'\n%s", shown(name),
                near ? str_fmt("did you mean %s?", near) : "see: berm admission --help");
    return NULL;
}

static int parse(char **args, struct admission *admission) {
    while (*args) {
        const char *word = *args++;
        size_t length = strcspn(word, "=");
        const struct option *option = find_option(keep_copy(word, length));
        if (!option)
            return -1;
        if (!word[length] && !*args)
            return fail("%s needs a value\nsee: berm admission --help", option->name);
        if (option->take(word[length] ? word + length + 1 : *args++, admission) < 0)
            return fail("%s: %s", option->name, str_dup(diag_message()));
    }
    if (admission->label.key && admission->excepted.count > 0)
        return fail("--label covers some namespaces, and --all-except nearly all\n"
                    "leave one of them out");
    VEC_EACH (space, &admission->spaces)
        if (strings_have(&admission->excepted, *space))
            return fail("--namespace covers %s, and --all-except leaves it out", *space);
    if (!admission->label.key && admission->excepted.count == 0)
        admission->label = (struct label){CONTAIN_LABEL, "true"};
    return 0;
}

int command_admission(char **args) {
    struct admission admission = {.action = "Deny"};
    if (parse(args, &admission) < 0)
        return -1;
    AUTO_BUF struct buf out = {0};
    buf_add_str(&out,
                "# Written by berm admission " BERM_VERSION ", for Kubernetes 1.30 or later.\n");
    admission_write_policy(&admission, &out);
    bool enforces = str_eq(admission.action, "Deny");
    if (enforces)
        admission_write_network(&admission, &out);
    (void)fputs(out.data, stdout);
    if (!enforces)
        say("left out the NetworkPolicy, which can only enforce\nit comes with --mode deny");
    else if (admission.spaces.count == 0)
        say("the NetworkPolicy covers only pods labelled " CONTAIN_LABEL
            "=true, where it is applied\nfor every pod of a namespace: --namespace NAME");
    return 0;
}
