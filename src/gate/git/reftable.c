/* Refs in the reftable format, which git reads for berm from a copy. Logs are given as refs with
 * made-up names, in the class that decides how far they are trusted. */
#include <errno.h>

#include "gate/git/inquiry.h"

struct listing {
    struct inquiry *inquiry;
    const char *folder;
    void (*each)(void *context, const char *name, struct git_id id);
    void *context;
    struct buf branches;
    bool has_stash;
};

/* Each line of the answer has an id, and then a name unless `prefix` makes one of the id. */
static int list(struct listing *listing, const char *words, const struct buf *input,
                const char *prefix) {
    size_t hash_size = listing->inquiry->repo->hash_size;
    AUTO_BUF struct buf answer = {0};
    int error = git_ask(listing->inquiry, (struct git_question){.words = words,
                                                                .input = input,
                                                                .answer = &answer,
                                                                .git_folder = listing->folder});
    char *rest = answer.data;
    for (const char *line; error == 0 && (line = strsep(&rest, "\n")) && *line;) {
        struct git_id id;
        AUTO_BUF struct buf name = {0};
        if (!git_id_parse(line, hash_size, &id))
            return -EBADMSG;
        buf_printf(&name, "%s%s", prefix ?: "", prefix ? line : line + (2 * hash_size));
        const char *branch = prefix ? NULL : str_after(name.data, "refs/heads/");
        if (branch)
            buf_printf(&listing->branches, "%s\n", branch);
        listing->has_stash = listing->has_stash || str_eq(name.data, "refs/stash");
        listing->each(listing->context, name.data, id);
    }
    return error;
}

int tables_read(struct inquiry *inquiry, const struct work_tree *tree, enum side side,
                void (*each)(void *context, const char *name, struct git_id id), void *context) {
    struct listing listing = {inquiry, tables_folder(inquiry, tree, side), each,
                              .context = context};
    int error = list(&listing, "for-each-ref --include-root-refs --format=%(objectname)%(refname)",
                     NULL, NULL);
    if (error == 0 && listing.has_stash)
        error = list(&listing, "log -g --format=%H refs/stash", NULL, "stashed/");
    if (error == 0)
        error = list(&listing, "rev-list --no-walk --reflog --stdin", NULL, LOGGED_PREFIX);
    /* A ref outside refs/ is not listed, yet outranks a branch of its name. */
    if (error == 0 && side == AFTER && listing.branches.size > 0)
        error = list(&listing, "cat-file --batch-check=%(objectname)", &listing.branches, "named/");
    buf_free(&listing.branches);
    return error;
}
