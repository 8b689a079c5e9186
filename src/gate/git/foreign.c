/* A fresh clone and a fetch land without a look at their commits. These records keep a later run
 * from using such commits to vouch for a trigger. They are kept by the git folder's path. */
#include <errno.h>

#include "base/fs.h"
#include "gate/git/inquiry.h"
#include "state/state.h"

static const struct record_type foreign_record = {"made-in-sandbox", 1}; /* empty */
static const struct record_type fetched_record = {"fetched", 1};         /* an id on each line */

static const char *folder_of(const struct inquiry *inquiry) {
    return workspace_state(inquiry->gate->job.places, inquiry->repo->path);
}

static void store(struct inquiry *inquiry, const struct record_type *type, const struct buf *body) {
    if (record_write(folder_of(inquiry), type, body) < 0)
        repo_hold(inquiry->gate, inquiry->repo, HOLD_UNCHECKED,
                  "berm could not record which commits came from the sandbox");
}

bool foreign_is_marked(const struct inquiry *inquiry) {
    AUTO_BUF struct buf body = {0};
    return record_read(folder_of(inquiry), &foreign_record, &body) != -ENOENT;
}

void foreign_mark(struct inquiry *inquiry) {
    inquiry->is_foreign = true;
    store(inquiry, &foreign_record, &(struct buf){0});
}

void fetched_read(const struct inquiry *inquiry, struct git_ids *ids) {
    AUTO_BUF struct buf body = {0};
    size_t line = (2 * inquiry->repo->hash_size) + 1;
    (void)record_read(folder_of(inquiry), &fetched_record, &body);
    struct git_id id;
    for (size_t at = 0;
         at < body.size && git_id_parse(body.data + at, inquiry->repo->hash_size, &id); at += line)
        ids_add(ids, id);
    ids_sort(ids);
}

void fetched_write(struct inquiry *inquiry, const struct git_ids *ids) {
    enum {
        FETCHED_MAX = 200000
    };
    AUTO_BUF struct buf body = {0};
    ids_write(ids, inquiry->repo->hash_size, "", &body);
    if (ids->count > FETCHED_MAX)
        foreign_mark(inquiry);
    else
        store(inquiry, &fetched_record, &body);
}
