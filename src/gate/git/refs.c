/* Reads a repository's refs before and after the run, and sorts out which commits are new. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "gate/git/inquiry.h"

enum {
    PACKED_MAX = 64 << 20,
    DEPTH_MAX = 64,
    SYMBOLIC_MAX = 5,
};

struct ref {
    const char *name;   /* from the git folder, so a worktree's start with "worktrees/" */
    const char *target; /* of a symbolic one */
    struct git_id id;
    size_t order; /* of several with one name, the last counts */
};

struct refs {
    struct inquiry *inquiry;
    enum side side;
    VEC(struct ref) all;
    bool failed;
};

static void add_ref(struct refs *refs, const char *name, struct ref ref) {
    if (strstr(name, "..") || !gate_afford(refs->inquiry->gate, strlen(name) + (2 * sizeof(ref)))) {
        refs->failed = true;
        return;
    }
    ref.name = str_dup(name);
    ref.order = refs->all.count;
    VEC_PUSH(&refs->all, ref);
}

static void read_packed(struct refs *refs) {
    const struct repo *repo = refs->inquiry->repo;
    AUTO_BUF struct buf text = {0};
    int error = gate_read(refs->inquiry->gate, refs->side, path_join(repo->path, "packed-refs"),
                          PACKED_MAX, &text);
    refs->failed |= (error < 0 && error != -ENOENT) || strlen(buf_str(&text)) < text.size;
    char *rest = text.data;
    const char *name = NULL;
    for (const char *line; !refs->failed && (line = strsep(&rest, "\n"));) {
        struct ref ref = {0};
        if (!*line || (line == text.data && *line == '#'))
            continue;
        bool is_peeled = *line == '^'; /* what the tag above names; git takes it on trust */
        if (!git_id_parse(line + is_peeled, repo->hash_size, &ref.id) ||
            (is_peeled ? !name : line[2 * repo->hash_size] != ' '))
            refs->failed = true;
        else if (is_peeled)
            add_ref(refs, str_fmt("%s^", name), ref);
        else
            add_ref(refs, name = line + (2 * repo->hash_size) + 1, ref);
    }
}

struct listing {
    struct refs *refs;
    const char *folder;
    unsigned depth;
};

static int read_loose(void *context, const char *name) {
    const struct listing *listing = context;
    struct refs *refs = listing->refs;
    const struct repo *repo = refs->inquiry->repo;
    AUTO_BUF struct buf path = {0};
    AUTO_BUF struct buf text = {0};
    buf_printf(&path, "%s/%s", listing->folder, name);
    int error = gate_read(refs->inquiry->gate, refs->side, path.data, PATH_MAX, &text);
    if (error == -EBADFD && listing->depth < DEPTH_MAX)
        error = tree_list(refs->inquiry->gate->job.set, refs->side, path.data, read_loose,
                          &(struct listing){refs, path.data, listing->depth + 1});
    const char *target = str_after(buf_str(&text), "ref:");
    struct ref ref = {.target = target ? str_trim(target) : NULL};
    refs->failed |= (error < 0 && error != -ENOENT) || (target && !str_after(ref.target, "refs/"));
    if (target || git_id_parse(buf_str(&text), repo->hash_size, &ref.id))
        add_ref(refs, path_below(path.data, repo->path), ref);
    return refs->inquiry->gate->budget > 0 ? 0 : -E2BIG;
}

static int by_name(const void *a, const void *b) {
    const struct ref *one = a;
    const struct ref *other = b;
    return strcmp(one->name, other->name)
               ?: (one->order > other->order) - (one->order < other->order);
}

static const struct ref *last_named(const struct refs *refs, const char *name) {
    size_t low = 0;
    for (size_t high = refs->all.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(refs->all.at[middle].name, name) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && str_eq(refs->all.at[low - 1].name, name) ? &refs->all.at[low - 1] : NULL;
}

static void add_listed(void *context, const char *name, struct git_id id) {
    const struct listing *listing = context;
    const char *own = path_below(listing->folder, listing->refs->inquiry->repo->path);
    AUTO_BUF struct buf whole = {0};
    buf_printf(&whole, "%s%s%s", own, *own ? "/" : "", name);
    add_ref(listing->refs, whole.data, (struct ref){.id = id});
}

static void read_refs(struct refs *refs) {
    if (!refs->inquiry->has_tables)
        read_packed(refs);
    VEC_EACH (tree, &refs->inquiry->trees) {
        struct listing listing = {refs, tree->admin, 0};
        if (refs->inquiry->has_tables) {
            refs->failed |= tables_read(refs->inquiry, tree, refs->side, add_listed, &listing) < 0;
            continue;
        }
        read_loose(&listing, "HEAD");
        read_loose(&listing, "refs");
    }
    if (refs->all.count > 0)
        qsort(refs->all.at, refs->all.count, sizeof(struct ref), by_name);
    VEC_EACH (ref, &refs->all) {
        const struct ref *end = ref;
        for (int steps = 0; end && end->target && steps < SYMBOLIC_MAX; steps++)
            end = last_named(refs, end->target);
        ref->id = end ? end->id : (struct git_id){0};
    }
}

static bool has_ref(const struct refs *refs, const struct ref *wanted) {
    for (const struct ref *ref = last_named(refs, wanted->name);
         ref && str_eq(ref->name, wanted->name); ref = ref > refs->all.at ? ref - 1 : NULL)
        if (git_id_compare(&ref->id, &wanted->id) == 0)
            return true;
    return false;
}

static bool is_upstream(const char *name) {
    return str_after(name, "refs/remotes/") || str_after(name, "refs/prefetch/");
}

/* A fetch brings new tags. One that moves, or outranks a branch of its name, is the run's own. */
static bool may_be_fetched(const struct refs *before, const struct refs *after, const char *name) {
    const char *tag = str_after(name, "refs/tags/");
    if (str_after(name, LOGGED_PREFIX))
        return true;
    return tag && !last_named(before, name) && !last_named(after, str_fmt("refs/heads/%s", tag)) &&
           !last_named(after, str_fmt("refs/remotes/%s", tag));
}

/* The id in each line, at `column`. */
static void read_lines(struct inquiry *inquiry, enum side side, const char *name, size_t column,
                       struct git_ids *ids) {
    AUTO_BUF struct buf text = {0};
    (void)gate_read(inquiry->gate, side, path_join(inquiry->repo->path, name), PACKED_MAX, &text);
    char *rest = text.data;
    struct git_id id;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (strlen(line) > column && git_id_parse(line + column, inquiry->repo->hash_size, &id))
            ids_add(ids, id);
    ids_sort(ids);
}

/* git sees no parents behind these commits. Those behind one that a run listed were never checked.
 */
static void compare_shallow(struct inquiry *inquiry, const struct git_ids *fetched,
                            struct git_ids *added) {
    AUTO_IDS struct git_ids before = {0};
    AUTO_IDS struct git_ids after = {0};
    read_lines(inquiry, BEFORE, "shallow", 0, &before);
    read_lines(inquiry, AFTER, "shallow", 0, &after);
    VEC_EACH (id, &before)
        if (!inquiry->is_foreign && !ids_have(&after, id) && ids_have(fetched, id))
            foreign_mark(inquiry);
    VEC_EACH (id, &after)
        if (!ids_have(&before, id))
            ids_add(added, *id);
    ids_write(&before, inquiry->repo->hash_size, "", &inquiry->shallow);
    ids_write(added, inquiry->repo->hash_size, "", &inquiry->shallow);
}

static const char *sort_out(struct inquiry *inquiry, const struct refs *before,
                            const struct refs *after, struct git_ids *unchecked) {
    VEC_EACH (ref, &before->all)
        if (strcasestr(ref->name, "refs/replace/") && !has_ref(after, ref))
            return "it changes refs/replace, which swaps one object for another";
    VEC_EACH (ref, &after->all) {
        if (git_id_is_null(&ref->id))
            continue;
        if (is_upstream(ref->name))
            ids_add(&inquiry->upstream, ref->id);
        if (has_ref(before, ref))
            continue;
        if (strcasestr(ref->name, "refs/replace/"))
            return "it changes refs/replace, which swaps one object for another";
        if (ids_have(&inquiry->trusted, &ref->id))
            continue;
        bool is_tag = may_be_fetched(before, after, ref->name);
        if (is_tag || is_upstream(ref->name))
            ids_add(unchecked, ref->id);
        if (!is_upstream(ref->name))
            ids_add(is_tag ? &inquiry->tags : &inquiry->tips, ref->id);
    }
    VEC_EACH (id, &inquiry->repo->named)
        if (!ids_have(&inquiry->trusted, id))
            ids_add(&inquiry->tips, *id);
    ids_sort(&inquiry->tips);
    return NULL;
}

void refs_compare(struct inquiry *inquiry) {
    struct repo *repo = inquiry->repo;
    struct refs before = {.inquiry = inquiry, .side = BEFORE};
    struct refs after = {.inquiry = inquiry, .side = AFTER};
    AUTO_IDS struct git_ids fetched = {0};
    AUTO_IDS struct git_ids unchecked = {0};
    fetched_read(inquiry, &fetched);
    compare_shallow(inquiry, &fetched, &unchecked);
    read_refs(&before);
    read_refs(&after);
    VEC_EACH (tree, &inquiry->trees) {
        const struct ref *head =
            last_named(&after, path_below(path_join(tree->admin, "HEAD"), repo->path));
        tree->head = head ? head->id : tree->head;
    }
    VEC_EACH (ref, &before.all) {
        bool by_fetch = is_upstream(ref->name) || str_after(ref->name, "refs/tags/");
        if (!git_id_is_null(&ref->id) && !str_after(ref->name, LOGGED_PREFIX) &&
            !(by_fetch && ids_have(&fetched, &ref->id)))
            ids_add(&inquiry->trusted, ref->id);
    }
    read_lines(inquiry, BEFORE, "logs/refs/stash", (2 * repo->hash_size) + 1, &inquiry->trusted);
    const char *why = sort_out(inquiry, &before, &after, &unchecked);
    if (why)
        repo_hold(inquiry->gate, repo, HOLD_TRIGGER, why);
    else if (after.failed)
        hold_unanswered(inquiry, "the refs");
    if (unchecked.count > 0 && !repo->is_fresh) {
        VEC_EACH (id, &unchecked)
            ids_add(&fetched, *id);
        ids_sort(&fetched);
        fetched_write(inquiry, &fetched);
    }
}
