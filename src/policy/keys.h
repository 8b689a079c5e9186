/* The policy's keys. Each is also a flag, and one table drives both, and --help. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/str.h"

enum key_id {
    KEY_WORKSPACE,
    KEY_READ,
    KEY_WRITE,
    KEY_HIDE,
    KEY_ENV,
    KEY_SECRET,
    KEY_NET,
    KEY_ALLOW,
    KEY_DENY,
    KEY_ALLOW_PRIVATE,
    KEY_PUBLISH,
    KEY_NOTIFY,
    KEY_LIVE,
    KEY_QUIET,
    KEY_POLICY,
    KEY_LOCK,
    KEY_MEMORY,
    KEY_TIMEOUT,
    KEY_DISK,
    KEY_PIDS,
    KEY_CPUS,
    KEY_CACHE,
    KEY_CACHE_SIZE,
    KEY_HOLD,
    KEY_GATE,
    KEY_SESSION,
    KEY_PHASE,
    KEY_PROFILE,
    KEY_ALLOW_NESTED,
    KEY_BASELINE,
    KEY_FAIL_ON,
    KEY_OUTPUTS,
    KEY_AUDIT,
    KEY_LOG_FILE,
    KEY_SYSLOG,
    KEY_COUNT,
};

enum key_trait {
    IS_LIST = 1 << 0,   /* values add up; otherwise the last one counts */
    IS_PATH = 1 << 1,   /* must exist */
    FLAG_ONLY = 1 << 2, /* not a key in files */
    FILE_ONLY = 1 << 3,
    MAY_BE_MISSING = 1 << 4, /* a path that need not exist after all */
};

struct key {
    const char *name;
    const char *argument; /* for --help; NULL for a switch, whose value is "true" or "false" */
    unsigned traits;
    /* Calls fail() for a bad value; may replace a good one with its usual spelling. */
    int (*check)(const char **value);
    const char *usual;    /* the default, if there is one */
    const char *tightest; /* the value that can only restrict; "*" if every value does */
    const char *help;
    /* For a limit, which a smaller amount tightens. */
    bool (*amount)(const char *value, uint64_t *amount);
};

extern const struct key keys[KEY_COUNT];

/* "allow_private" finds "allow-private" too. `excluded` is FLAG_ONLY or FILE_ONLY. */
const struct key *key_find(const char *name, unsigned excluded);
/* The name that `name` is most likely a slip for, or NULL. */
const char *key_nearest(const char *name, unsigned excluded);
