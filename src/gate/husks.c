/* A new folder with nothing but triggers in it waits with them, so that a discard leaves no trace.
 */
#include "gate/parts.h"

struct level {
    const char *why; /* of a held entry */
    bool lands;      /* one of its entries does */
};

struct pass {
    struct verdict *verdict;
    VEC(struct level) levels;
    VEC(struct hold) found;
};

static void tell_parent(struct pass *pass, const char *why) {
    struct level *parent = pass->levels.count ? &pass->levels.at[pass->levels.count - 1] : NULL;
    if (parent) {
        parent->why = why ?: parent->why;
        parent->lands = parent->lands || !why;
    }
}

static int visit(void *context, struct change *change) {
    struct pass *pass = context;
    const struct hold *hold = verdict_at(pass->verdict, change->path);
    if (!hold && is_folder(&change->new) && verdict_reaches_into(pass->verdict, change->path)) {
        VEC_PUSH(&pass->levels, {0});
        return WALK_ON;
    }
    tell_parent(pass, hold && hold->kind == HOLD_TRIGGER ? hold->why : NULL);
    return WALK_SKIP;
}

static int leave(void *context, struct change *change) {
    struct pass *pass = context;
    struct level level = pass->levels.at[--pass->levels.count];
    const char *why = level.lands || is_there(&change->old) ? NULL : level.why;
    if (why)
        VEC_PUSH(&pass->found, {.path = str_dup(change->path), .why = why});
    tell_parent(pass, why);
    return 0;
}

void hold_husks(struct gate *gate) {
    enum {
        HOLDS_MAX = 100 /* each may add as many as it is deep */
    };
    struct pass pass = {.verdict = gate->job.verdict};
    if (pass.verdict->holds.count == 0 || pass.verdict->holds.count > HOLDS_MAX ||
        set_walk(gate->job.set, &(struct walker){visit, leave, &pass}) < 0)
        return;
    VEC_EACH (hold, &pass.found)
        verdict_hold(pass.verdict, hold->path, HOLD_TRIGGER, hold->why);
}
