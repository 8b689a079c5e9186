/* Sorted lists of object ids. */
#include <stdlib.h>

#include "gate/git/touched.h"

void ids_add(struct git_ids *ids, struct git_id id) {
    if (ids->count == ids->room) {
        ids->room = (ids->room * 2) + 16;
        ids->at = xrealloc(ids->at, ids->room, sizeof(id));
    }
    ids->at[ids->count++] = id;
}

void ids_sort(struct git_ids *ids) {
    if (ids->count == 0)
        return;
    qsort(ids->at, ids->count, sizeof(*ids->at), git_id_compare);
    size_t last = 0;
    for (size_t i = 1; i < ids->count; i++)
        if (git_id_compare(&ids->at[last], &ids->at[i]) != 0)
            ids->at[++last] = ids->at[i];
    ids->count = last + 1;
}

bool ids_have(const struct git_ids *sorted, const struct git_id *id) {
    return sorted->count && bsearch(id, sorted->at, sorted->count, sizeof(*id), git_id_compare);
}

void ids_write(const struct git_ids *ids, size_t hash_size, const char *prefix, struct buf *out) {
    VEC_EACH (id, ids)
        buf_printf(out, "%s%s\n", prefix, git_id_hex(id, hash_size).text);
}

void ids_free(struct git_ids *ids) {
    free(ids->at);
    *ids = (struct git_ids){0};
}
