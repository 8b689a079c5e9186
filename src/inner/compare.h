/* What an inner run asks for, against what the outer run gives. */
#pragma once

#include "plan/terms.h"

enum standing {
    REFUSED,     /* tighter, and only the outer run could enforce it */
    MET,         /* the outer run is at least as tight, or it makes no difference */
    ENFORCED,    /* tighter, and the inner berm sees to it */
    NOT_GRANTED, /* wider */
};

struct judged {
    const struct setting *setting;
    enum standing standing;
};

struct comparison {
    VEC(struct judged) settings;
    strings shared;      /* the outer run's grants that were not asked for, as flags */
    strings environment; /* NAME=VALUE */
    uint64_t timeout_ms; /* 0 for none */
    bool offline;
};

/* Calls fail() for a policy that contradicts itself. */
int compare_policies(const struct places *places, const struct policy *asked,
                     const struct terms *outer, struct comparison *comparison);

/* As it would be typed, without a variable's value. Safe to print. */
const char *setting_as_flag(const struct setting *setting);
