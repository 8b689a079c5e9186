#include "policy/keys.h"

#include <ctype.h>
#include <stdint.h>
#include <strings.h>

#include "base/diag.h"
#include "base/path.h"
#include "net/rules.h"
#include "policy/profile.h"
#include "policy/units.h"

static int check_switch(const char **value) {
    static const char *const spellings[][2] = {{"true", "false"}, {"yes", "no"}, {"on", "off"}};
    ARRAY_EACH (pair, spellings)
        for (size_t i = 0; i < 2; i++)
            if (strcasecmp(*value, (*pair)[i]) == 0) {
                *value = spellings[0][i];
                return 0;
            }
    return fail("'%s' is not true or false", shown(*value));
}

static int check_choice(const char **value, const char *choices) {
    strings list = str_split(choices, '|');
    VEC_EACH (choice, &list)
        if (strcasecmp(*value, *choice) == 0) {
            *value = *choice;
            return 0;
        }
    const char *near = str_nearest(*value, &list);
    return fail("'%s' is not one of: %s%s", shown(*value), strings_join(&list, ", "),
                near ? str_fmt("\ndid you mean %s?", near) : "");
}

static int check_net(const char **value) {
    return check_choice(value, keys[KEY_NET].argument);
}

static int check_phase(const char **value) {
    return check_choice(value, keys[KEY_PHASE].argument);
}

static int check_gate(const char **value) {
    return check_choice(value, keys[KEY_GATE].argument);
}

static int check_session(const char **value) {
    bool good = isalnum((unsigned char)**value) && strlen(*value) <= 100;
    for (const char *at = *value; *at; at++)
        good = good && (isalnum((unsigned char)*at) || strchr("_.-/", *at));
    return good ? 0
                : fail("'%s' is not a session's name\n"
                       "start with a letter or a digit, and go on with those and _ . - /",
                       shown(*value));
}

static int check_variable(const char **value) {
    size_t length = strcspn(*value, "=");
    bool good = length > 0 && !isdigit((unsigned char)**value);
    for (size_t i = 0; i < length; i++)
        good = good && (isalnum((unsigned char)(*value)[i]) || strchr("_.-", (*value)[i]));
    return good ? 0 : fail("'%s' is not a variable's name", shown(keep_copy(*value, length)));
}

static int check_secret(const char **value) {
    if (strchr(*value, '='))
        return fail("it takes only a name, since other users can read command lines\n"
                    "set the variable in your environment, and give its name");
    return check_variable(value);
}

static int check_destination(const char **value) {
    struct net_rule rule;
    return net_rule_parse(*value, &rule);
}

static int check_opening(const char **value) {
    struct net_rule rule;
    return net_opening_parse(*value, &rule);
}

static int check_publication(const char **value) {
    struct net_publication publication;
    return net_publication_parse(*value, &publication);
}

static int check_size(const char **value) {
    uint64_t bytes = 0;
    if (parse_size(*value, &bytes))
        return 0;
    return fail("'%s' is not a size\nwrite it like 512M or 2G", shown(*value));
}

static int check_memory(const char **value) {
    return str_eq(*value, "auto") ? 0 : check_size(value);
}

static int check_time(const char **value) {
    uint64_t milliseconds = 0;
    if (parse_duration(*value, &milliseconds))
        return 0;
    return fail("'%s' is not a time\nwrite it like 30s, 10m or 1h", shown(*value));
}

static int check_audit(const char **value) {
    return check_choice(value, keys[KEY_AUDIT].argument);
}

static int check_fail_on(const char **value) {
    strings words = str_split(*value, ',');
    if (words.count == 0)
        return check_choice(value, "held|anomaly");
    VEC_EACH (word, &words) {
        *word = str_trim(*word);
        if (check_choice(word, "held|anomaly") < 0)
            return -1;
    }
    *value = strings_join(&words, ",");
    return 0;
}

static int check_output(const char **value) {
    strings names = str_split(*value, '/');
    if (**value == '/' || **value == '~' || strings_have(&names, ".."))
        return fail("'%s' is not relative to the workspace\nwrite it like dist or '*.log'",
                    shown(*value));
    *value = path_relative(path_clean(path_join("/", *value)), "/");
    return 0;
}

static int check_count(const char **value) {
    uint64_t count = 0;
    if (parse_count(*value, &count))
        return 0;
    return fail("'%s' is not a whole number above 0\nwrite it like 512", shown(*value));
}

static int check_cores(const char **value) {
    uint64_t thousandths = 0;
    if (parse_cores(*value, &thousandths))
        return 0;
    return fail("'%s' is not a number of cores, from 0.01 up\nwrite it like 2 or 0.5",
                shown(*value));
}

static int check_key_name(const char **value) {
    const struct key *key = key_find(*value, FILE_ONLY);
    if (key) {
        *value = key->name;
        return 0;
    }
    const char *near = key_nearest(*value, FILE_ONLY);
    return fail("'%s' is not a key%s", shown(*value),
                near ? str_fmt("\ndid you mean %s?", near) : "");
}

const struct key keys[KEY_COUNT] = {
    [KEY_WORKSPACE] = {"workspace", "DIR", .traits = IS_PATH,
                       .help = "the folder to work in (default: the git work tree, else .)"},
    [KEY_READ] = {"read", "PATH", .traits = IS_LIST | IS_PATH,
                  .help = "show a file or folder, read-only"},
    [KEY_WRITE] = {"write", "PATH", .traits = IS_LIST | IS_PATH,
                   .help = "show a file or folder, writable"},
    [KEY_HIDE] = {"hide", "PATH", .traits = IS_LIST | IS_PATH, .tightest = "*",
                  .help = "keep a file or folder out"},
    [KEY_ENV] = {"env", "NAME[=VALUE]", .traits = IS_LIST, check_variable,
                 .help = "pass or set a variable"},
    [KEY_SECRET] = {"secret", "NAME", .traits = IS_LIST, check_secret,
                    .help = "pass a variable, and mask its value in all output"},
    [KEY_NET] = {"net", "public|off", .traits = 0, check_net, "public", "off",
                 "the public internet only (default), or no network"},
    [KEY_ALLOW] = {"allow", "HOST[:PORT]", .traits = IS_LIST, check_destination,
                   .tightest = "@none",
                   .help = "reach only these hosts; also *.DOMAIN, a range, or @npm and the like"},
    [KEY_DENY] = {"deny", "HOST[:PORT]", .traits = IS_LIST, check_destination, .tightest = "*",
                  .help = "never reach these hosts, whatever else allows them"},
    [KEY_ALLOW_PRIVATE] = {"allow-private", "HOST[:PORT]", .traits = IS_LIST, check_opening,
                           .help = "open one internal service, or a port of localhost"},
    [KEY_PUBLISH] = {"publish", "PORT", .traits = IS_LIST, check_publication,
                     .help = "let the host's localhost reach a server inside"},
    [KEY_NOTIFY] = {"notify", NULL, .traits = 0, check_switch, "true", "true",
                    "--notify=false: intercept no system calls, and log less"},
    [KEY_LIVE] = {"live", NULL, .traits = 0, check_switch, "false", "false",
                  "write straight through to the workspace"},
    [KEY_QUIET] = {"quiet", NULL, .traits = 0, check_switch, "false", "false", "print only errors"},
    [KEY_POLICY] = {"policy", "FILE", .traits = IS_LIST | IS_PATH | FLAG_ONLY,
                    .help = "read these options from a YAML file"},
    [KEY_LOCK] = {"lock", "KEY", .traits = IS_LIST | FILE_ONLY, check_key_name},
    [KEY_MEMORY] = {"memory", "SIZE|auto", .check = check_memory, .amount = parse_size,
                    .help = "stop the run above this; auto is 3 times its usual peak"},
    [KEY_TIMEOUT] = {"timeout", "TIME", .check = check_time, .amount = parse_duration,
                     .help = "stop the run after this much wall time"},
    [KEY_DISK] = {"disk", "SIZE", .check = check_size, .amount = parse_size,
                  .help = "stop the run once its new files take more"},
    [KEY_PIDS] = {"pids", "N", .check = check_count, .usual = "4096", .amount = parse_count,
                  .help = "the most processes and threads at once (default: 4096)"},
    [KEY_CPUS] = {"cpus", "N", .check = check_cores, .amount = parse_cores,
                  .help = "throttle the run to this many cores"},
    [KEY_CACHE] = {"cache", "PATH", .traits = IS_LIST | IS_PATH | MAY_BE_MISSING,
                   .help = "one more cache: the host's shows, and writes stay with this workspace"},
    [KEY_CACHE_SIZE] = {"cache-size", "SIZE", .traits = 0, check_size, "10G",
                        .help = "how much of all workspaces' caches `berm gc` keeps"},
    [KEY_HOLD] = {"hold", NULL, .traits = 0, check_switch, "false", "true",
                  "keep every change for review"},
    [KEY_GATE] = {"gate", "usual|strict", .traits = 0, check_gate, "usual", "strict",
                  "strict also holds build files, such as a Makefile"},
    [KEY_SESSION] = {"session", "NAME", .traits = 0, check_session,
                     .help = "stack runs on one set of changes, which waits"},
    [KEY_PHASE] = {"phase", "plan|edit|validate", .traits = 0, check_phase,
                   .help = "read the session, write to it, or try it out offline"},
    [KEY_PROFILE] = {"profile", "NAME", .check = profile_check_name,
                     .help = "give an agent what it needs: claude, codex, gemini or your own"},
    [KEY_ALLOW_NESTED] = {"allow-nested", NULL, .traits = 0, check_switch, "false", "false",
                          "let the command start a sandbox of its own, as Chromium does"},
    [KEY_BASELINE] = {"baseline", "FILE", .traits = IS_PATH,
                      .help = "judge the run by a file from `berm baseline`"},
    [KEY_FAIL_ON] = {"fail-on", "held,anomaly", .traits = IS_LIST, check_fail_on, .tightest = "*",
                     .help = "exit 123 if a change was held, or the run was unusual"},
    [KEY_OUTPUTS] = {"outputs", "PATTERN", .traits = IS_LIST, check_output, .tightest = "*",
                     .help = "where in the workspace writes are expected; others are logged"},
    [KEY_AUDIT] = {"audit", "full|basic", .traits = 0, check_audit, "full", "full",
                   "basic does not log programs"},
    [KEY_LOG_FILE] = {"log-file", "FILE", .help = "append a copy of the run's events to a file"},
    [KEY_SYSLOG] = {"syslog", NULL, .traits = 0, check_switch, "false",
                    .help = "send a copy of the run's events to syslog"},
};

static bool same_name(const char *written, const char *name) {
    for (; *written && *name; written++, name++)
        if ((*written == '_' ? '-' : *written) != *name)
            return false;
    return *written == *name;
}

const struct key *key_find(const char *name, unsigned excluded) {
    ARRAY_EACH (key, keys)
        if (!(key->traits & excluded) && same_name(name, key->name))
            return key;
    return NULL;
}

const char *key_nearest(const char *name, unsigned excluded) {
    strings names = {0};
    ARRAY_EACH (key, keys)
        if (!(key->traits & excluded))
            VEC_PUSH(&names, key->name);
    return str_nearest(name, &names);
}
