/* git believes an object's name. A new one with other content could stand in for a file of a commit
 * that the user trusts, and so could a forged cache of where objects are. */
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

#include "gate/git/inquiry.h"

enum {
    HEADER_MAX = 128,
    PACKS_MAX = 200,
};

static bool is_lower_ascii(const char *text) {
    for (; *text; text++)
        if (!isascii((unsigned char)*text) || isupper((unsigned char)*text))
            return false;
    return true;
}

static void add_pack(struct gate *gate, const char *name) {
    struct repo *repo = gate->inside;
    if (repo->packs.count > PACKS_MAX || !gate_afford(gate, strlen(repo->path) + strlen(name)))
        return;
    strings_add_once(&repo->packs, keep_copy(name, (size_t)(strrchr(name, '.') - name)));
    /* That finds objects by a pack's name, which a new pack can take. */
    repo->pack_index_changed |=
        gate_mode(gate, AFTER, path_join(repo->path, "objects/pack/multi-pack-index")) != 0;
}

void see_git_object(struct gate *gate, const struct change *change, const char *relative) {
    struct repo *repo = gate->inside;
    bool is_leftover = str_after(relative, "tmp_") ||
                       (str_after(change->name, "tmp_") && !strchr(change->name, '.'));
    if (!S_ISREG(change->new.info.st_mode) || is_leftover || change_keeps_content(change))
        return;
    repo->objects_changed = true;
    char hex[sizeof(struct git_hex)] = "";
    struct git_id id;
    if (strlen(relative) == (2 * repo->hash_size) + 1 && relative[2] == '/')
        memcpy(mempcpy(hex, relative, 2), relative + 3, (2 * repo->hash_size) - 2);
    if (!is_lower_ascii(change->path + strlen(repo->path)) ||
        str_after(relative, "pack/multi-pack-index.d/") ||
        (is_there(&change->old) && str_ends(relative, ".graph"))) {
        verdict_hold(gate->job.verdict, change->path, HOLD_UNCHECKED,
                     "git may take objects from it");
    } else if (git_id_parse(hex, repo->hash_size, &id)) {
        if (gate_afford(gate, 2 * sizeof(id)))
            ids_add(&repo->loose, id);
    } else if (fnmatch("pack/*.pack", relative, 0) == 0 ||
               fnmatch("pack/*.idx", relative, 0) == 0) {
        add_pack(gate, relative + strlen("pack/"));
    } else if (str_after(relative, "info/commit-graphs/")) {
        repo->graph_chain_changed |= str_eq(change->name, "commit-graph-chain");
        repo->graph_part_added |= str_ends(change->name, ".graph");
    }
    repo->graph_changed |= str_eq(relative, "info/commit-graph");
    repo->pack_index_changed |= str_eq(relative, "pack/multi-pack-index");
}

/* The answer of `git cat-file --batch`: for each object a line, its content, and a line end. */
struct batch {
    size_t hash_size;
    object_reader *each;
    void *context;
    size_t count;
    struct buf header, small;
    bool in_content;
    uint64_t left;
    struct git_id asked;
    struct git_hasher hasher;
};

static int begin_object(struct batch *batch) {
    char *type = strchr(batch->header.data, ' ');
    char *size = type ? strchr(++type, ' ') : NULL;
    if (!size || size - type > 6 ||
        !git_id_parse(batch->header.data, batch->hash_size, &batch->asked))
        return -ENOENT;
    *size++ = '\0';
    batch->left = strtoull(size, NULL, 10);
    batch->in_content = true;
    git_hash_start(&batch->hasher, batch->hash_size, type, batch->left);
    buf_resize(&batch->header, 0);
    buf_resize(&batch->small, 0);
    return 0;
}

static int take_batch(void *context, const char *data, size_t size) {
    struct batch *batch = context;
    for (const char *end = data + size; data < end;) {
        if (batch->in_content && batch->left > 0) {
            size_t part = batch->left < (size_t)(end - data) ? batch->left : (size_t)(end - data);
            git_hash_add(&batch->hasher, data, part);
            if (batch->small.size <= PATH_MAX)
                buf_add(&batch->small, data, part);
            batch->left -= part;
            data += part;
        } else if (batch->in_content) {
            struct git_id real = git_hash_end(&batch->hasher);
            if (*data++ != '\n' ||
                !batch->each(batch->context, &batch->asked, &real,
                             batch->small.size <= PATH_MAX ? &batch->small : NULL))
                return -EBADMSG;
            batch->in_content = false;
            batch->count++;
        } else {
            buf_add_byte(&batch->header, *data);
            if (batch->header.size > HEADER_MAX || (*data++ == '\n' && begin_object(batch) < 0))
                return -ENOENT;
        }
    }
    return 0;
}

int objects_read(struct inquiry *inquiry, enum store store, const struct git_ids *ids,
                 object_reader *each, void *context) {
    AUTO_BUF struct buf input = {0};
    struct batch batch = {.hash_size = inquiry->repo->hash_size, .each = each, .context = context};
    ids_write(ids, batch.hash_size, "", &input);
    int error = ids->count == 0
                    ? 0
                    : git_ask(inquiry, (struct git_question){.store = store,
                                                             .words = "cat-file --batch --buffer",
                                                             .input = &input,
                                                             .take = take_batch,
                                                             .context = &batch});
    buf_free(&batch.header);
    buf_free(&batch.small);
    return error < 0 ? error : batch.count == ids->count ? 0 : -EBADMSG;
}

static bool is_as_named(void *context, const struct git_id *asked, const struct git_id *real,
                        const struct buf *small) {
    (void)context, (void)small;
    return git_id_compare(asked, real) == 0;
}

static bool packs_are_true(struct inquiry *inquiry, const char *objects) {
    const struct repo *repo = inquiry->repo;
    if (repo->packs.count > PACKS_MAX)
        return false;
    VEC_EACH (name, &repo->packs) {
        /* git ignores half a pack. If the other half comes later, it is not new in both. */
        if (!gate_mode(inquiry->gate, AFTER, str_fmt("%s/pack/%s.pack", objects, *name)) ||
            !gate_mode(inquiry->gate, AFTER, str_fmt("%s/pack/%s.idx", objects, *name)))
            continue;
        strings path = {0};
        VEC_PUSH(&path, str_fmt(NEW_OBJECTS "/pack/%s.pack", *name));
        if (git_ask(inquiry,
                    (struct git_question){STORE_LOOSE, "index-pack --verify", .paths = &path}) < 0)
            return false;
    }
    return true;
}

static bool caches_are_true(struct inquiry *inquiry) {
    const struct repo *repo = inquiry->repo;
    /* git checks one graph, and of a chain only the parts that the chain names now. */
    if ((repo->graph_changed && repo->graph_chain_changed) ||
        (repo->graph_part_added && !repo->graph_chain_changed))
        return false;
    if ((repo->graph_changed || repo->graph_chain_changed) &&
        git_ask(inquiry, (struct git_question){
                             .words = "commit-graph verify --object-dir " LANDED_OBJECTS}) < 0)
        return false;
    return !repo->pack_index_changed ||
           git_ask(inquiry,
                   (struct git_question){.words = "multi-pack-index --object-dir " LANDED_OBJECTS
                                                  " verify"}) == 0;
}

void objects_verify(struct inquiry *inquiry) {
    struct repo *repo = inquiry->repo;
    const char *objects = path_join(repo->path, "objects");
    if (objects_read(inquiry, STORE_LOOSE, &repo->loose, is_as_named, NULL) == 0 &&
        packs_are_true(inquiry, objects) && caches_are_true(inquiry))
        return;
    const char *why = inquiry->failure
                          ? str_fmt("berm could not check the new objects: %s", inquiry->failure)
                          : "git could not confirm that new objects are what their names say";
    verdict_hold(inquiry->gate->job.verdict, objects, HOLD_UNCHECKED, why);
    repo_hold(inquiry->gate, repo, HOLD_UNCHECKED, why);
}
