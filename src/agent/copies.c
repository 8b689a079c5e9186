/* The agent's copies of the user's settings. It may edit them, so a change to an original is merged
 * in, against the text that was given last. */
#include <errno.h>

#include "agent/merge.h"
#include "agent/parts.h"
#include "base/diag.h"

static const struct record_type copied_record = {"copied", 1};
static const struct buf nothing;

static int refresh(const struct plan *plan, const struct agent_copy *copy, const struct buf *base) {
    const struct buf original = {(char *)copy->content, copy->size, 0};
    AUTO_BUF struct buf agents = {0};
    AUTO_BUF struct buf merged = {0};
    int error = store_read(plan, copy->path, &agents);
    if (is_own_failure(error))
        return error;
    if (error == -EFBIG && base && bufs_equal(base, &original))
        return 0;
    if (error < 0 || (agents.size == 0 && original.size > 0))
        return store_write(plan, copy->path, copy->mode, &original);
    if (!merge_settings(copy->path, base ?: &nothing, &agents, &original, &merged)) {
        if ((error = store_write(plan, str_fmt("%s" SET_ASIDE, copy->path), 0600, &agents)) < 0)
            return error;
        notice("you and %s both changed ~/%s, and your change counts\n"
               "inside, its version is now ~/%s" SET_ASIDE,
               plan->agent.profile->name, shown(copy->path), shown(copy->path));
    }
    return bufs_equal(&merged, &agents) ? 0 : store_write(plan, copy->path, copy->mode, &merged);
}

/* The original is gone, or hidden now. What the agent added to a copy stays. */
static int withdraw(const struct plan *plan, const struct stored_text *given) {
    AUTO_BUF struct buf agents = {0};
    AUTO_BUF struct buf rest = {0};
    int error = store_read(plan, given->name, &agents);
    if (error < 0)
        return is_own_failure(error) ? error : 0;
    if (bufs_equal(&agents, &given->text))
        return store_remove(plan, given->name);
    const struct buf empty = {(char *)"{}", str_ends(given->name, ".json") ? 2 : 0, 0};
    bool clean = merge_settings(given->name, &given->text, &agents, &empty, &rest);
    error = clean ? 0 : store_write(plan, str_fmt("%s" SET_ASIDE, given->name), 0600, &agents);
    return error ?: store_write(plan, given->name, 0600, &rest);
}

int copies_refresh(const struct plan *plan) {
    const struct agent_plan *agent = &plan->agent;
    stored_texts given;
    int error = texts_read(agent->store, &copied_record, &given);
    if (error < 0)
        return error;
    bool changed = given.count != agent->copies.count;
    VEC_EACH (old, &given) {
        bool stays = false;
        VEC_EACH (copy, &agent->copies)
            stays = stays || str_eq(copy->path, old->name);
        if (!stays && (error = withdraw(plan, old)) < 0)
            return error;
    }
    AUTO_BUF struct buf body = {0};
    VEC_EACH (copy, &agent->copies) {
        const struct buf *base = texts_find(&given, copy->path);
        if ((error = refresh(plan, copy, base)) < 0)
            return error;
        changed |= !base || !bufs_equal(base, &(struct buf){(char *)copy->content, copy->size, 0});
        texts_add(&body, copy->path, copy->content, copy->size);
    }
    /* Last, so that after a kill the same changes are merged again. */
    return changed ? record_write(agent->store, &copied_record, &body) : 0;
}
