/* A run's terms: what it tells a berm that is started inside it. Any process inside can ask for
 * them, so they hold no variable's value. */
#pragma once

#include "plan/plan.h"

struct terms {
    const char *id, *workspace;
    const char *digest; /* of the workspace's berm.yaml, or "" */
    bool trusted;       /* that file is */
    bool in_loop;       /* it is a phase of `berm loop` */
    enum net_mode net;
    struct policy policy; /* only `in_force` */
    const char *profile;  /* its hosts and variables' names, as a profile's text; or NULL */
    strings agents_hosts; /* the rules that the profile added to the allowlist */
    strings hidden;       /* paths that are empty inside */
    strings redacted;     /* paths that show a copy without its secrets */
    strings secrets;      /* a terms_secret_mark for each value that is masked */
    strings usual;        /* the values that the user's own policy gives to every run */
    strings variables;    /* those that a run on the host would get without any flag */
};

/* Enough to notice that a variable has another value now, and far too little to find the value. */
const char *terms_secret_mark(const char *name, const char *value);

void terms_write(const struct plan *plan, const char *id, struct buf *out);
/* False if it is damaged, or of another version. */
bool terms_read(const char *data, size_t size, struct terms *terms);
