/* For git_files.c: a repository with no reftable, no folder of refs and no earlier fetch. */
#include <errno.h>

#include "gate/git/inquiry.h"

int tables_read(struct inquiry *inquiry, const struct work_tree *tree, enum side side,
                void (*each)(void *context, const char *name, struct git_id id), void *context) {
    return (void)inquiry, (void)tree, (void)side, (void)each, (void)context, -ENOENT;
}

int tree_list(const struct change_set *set, enum side side, const char *path,
              int (*each)(void *context, const char *name), void *context) {
    return (void)set, (void)side, (void)path, (void)each, (void)context, -ENOENT;
}

void foreign_mark(struct inquiry *inquiry) {
    inquiry->is_foreign = true;
}

void fetched_read(const struct inquiry *inquiry, struct git_ids *ids) {
    (void)inquiry, (void)ids;
}

void fetched_write(struct inquiry *inquiry, const struct git_ids *ids) {
    (void)inquiry, (void)ids;
}
