/* A version of a trigger may be committed, staged or checked out if the user already has it: in the
 * work tree, among the bytes approved before, or in a commit from before the run. */
#include <errno.h>
#include <stdlib.h>

#include "base/diag.h"
#include "gate/git/inquiry.h"
#include "git/staged.h"

enum {
    WANTS_MAX = 10000,
    LOOKED_UP_MAX = 1000,
};

bool blob_at(const struct inquiry *inquiry, enum side side, const char *path, struct want *blob) {
    AUTO_BUF struct buf content = {0};
    mode_t mode = gate_mode(inquiry->gate, side, path);
    blob->mode = git_mode_of(mode);
    blob->id = (struct git_id){0};
    if (!blob->mode ||
        tree_read(inquiry->gate->job.set, side, path, TRIGGER_SIZE_MAX, &content) < 0)
        return mode == 0;
    blob->id = git_id_of("blob", content.data, content.size, inquiry->repo->hash_size);
    return true;
}

static bool is_same(const struct want *a, const struct want *b) {
    return a->mode == b->mode && (!a->mode || git_id_compare(&a->id, &b->id) == 0);
}

static bool leads_elsewhere(uint32_t mode) {
    return mode == GIT_MODE_LINK || mode == GIT_MODE_SUBMODULE;
}

static const char *why_trigger(const struct inquiry *inquiry, const struct want *want,
                               uint32_t was) {
    struct gate *gate = inquiry->gate;
    AUTO_BUF struct buf path = {0};
    struct trigger_match match = trigger_find(want->path);
    if (!trigger_is_automatic(match.trigger) &&
        (leads_elsewhere(want->mode) || was == GIT_MODE_LINK))
        match = trigger_below(want->path).trigger ? trigger_below(want->path) : match;
    buf_printf(&path, "%s/%.*s", inquiry->own_tree ?: "", (int)match.start - 1, want->path);
    bool with_folder =
        !want->mode && match.start > 0 && inquiry->own_tree && !gate_mode(gate, AFTER, path.data);
    if (match.trigger && !match.in_package && !with_folder &&
        (trigger_is_automatic(match.trigger) || gate->job.strict) &&
        (match.trigger->family != FAMILY_CI || match.start == 0))
        return match.trigger->runs;
    VEC_EACH (tree, &inquiry->trees) {
        if (!tree->path || gate->guards.count == 0)
            continue;
        buf_resize(&path, 0);
        buf_printf(&path, "%s/%s", tree->path, want->path);
        const struct guard *guard = guard_on(gate, path.data, want->mode ?: was);
        if (guard && (want->mode || guard->kind != GUARD_PROGRAMS))
            return guard->why;
    }
    return NULL;
}

static bool user_has(const struct inquiry *inquiry, const struct want *want) {
    if (!inquiry->own_tree)
        return false;
    AUTO_BUF struct buf path = {0};
    buf_printf(&path, "%s/%s", inquiry->own_tree, want->path);
    struct want there = {0};
    if (blob_at(inquiry, BEFORE, path.data, &there) && is_same(&there, want))
        return true;
    return want->mode && is_approved(inquiry->gate, path.data, want->mode, &want->id);
}

void want_consider(struct inquiry *inquiry, struct want want, uint32_t was) {
    if (inquiry->repo->held_why)
        return;
    if (want.source != IN_WORK_TREE) {
        want.why = why_trigger(inquiry, &want, was);
        if ((!want.why && want.mode != GIT_MODE_LINK) ||
            (!strstr(want.path, "../") && user_has(inquiry, &want)))
            return;
    }
    if (inquiry->wants.count == WANTS_MAX ||
        !gate_afford(inquiry->gate, strlen(want.path) + (2 * sizeof(want)))) {
        repo_hold(inquiry->gate, inquiry->repo, HOLD_UNCHECKED,
                  "git's records change too many triggers to check");
        return;
    }
    want.path = str_dup(want.path);
    VEC_PUSH(&inquiry->wants, want);
}

int raw_take_record(void *context, const char *record) {
    struct raw_reader *reader = context;
    if (reader->has_entry) {
        reader->has_entry = false;
        reader->entry.path = record;
        return reader->each(reader->context, &reader->entry, reader->was);
    }
    record += strspn(record, "\n");
    size_t parents = strspn(record, ":");
    if (parents == 0)
        return *record ? -EBADMSG : 0;
    /* A mode for each parent and for the result, then their ids likewise. */
    const char *at = record + parents;
    reader->was = (uint32_t)strtoul(at, NULL, 8);
    for (size_t field = 0; at && field < (2 * parents) + 1; field++) {
        if (field == parents)
            reader->entry.mode = (uint32_t)strtoul(at, NULL, 8);
        at = strchr(at, ' ');
        at = at ? at + 1 : NULL;
    }
    reader->has_entry = at && git_id_parse(at, reader->hash_size, &reader->entry.id);
    return reader->has_entry ? 0 : -EBADMSG;
}

bool listed_entry(const char *record, size_t hash_size, struct want *entry) {
    const char *tab = strchr(record, '\t');
    if (!tab || (size_t)(tab - record) < 2 * hash_size)
        return false;
    entry->mode = (uint32_t)strtoul(record, NULL, 8);
    entry->path = tab + 1;
    return git_id_parse(tab - (2 * hash_size), hash_size, &entry->id);
}

static bool judge_link(void *context, const struct git_id *asked, const struct git_id *real,
                       const struct buf *target) {
    (void)real;
    struct inquiry *inquiry = context;
    VEC_EACH (want, &inquiry->wants) {
        if (want->why || want->known || git_id_compare(&want->id, asked) != 0)
            continue;
        const char *folder = path_parent(
            path_clean(str_fmt("%s/%s", inquiry->own_tree ?: inquiry->repo->path, want->path)));
        want->why =
            target ? link_danger(inquiry->gate, folder, buf_str(target)) : "an overlong link";
        want->known = !want->why;
    }
    return true;
}

static void read_links(struct inquiry *inquiry) {
    AUTO_IDS struct git_ids ids = {0};
    VEC_EACH (want, &inquiry->wants)
        if (!want->why && !want->known)
            ids_add(&ids, want->id);
    ids_sort(&ids);
    (void)objects_read(inquiry, STORE_ALL, &ids, judge_link, inquiry);
}

struct lookup {
    struct inquiry *inquiry;
    const struct work_tree *tree;
    size_t left;
};

static int take_listed(void *context, const char *record) {
    const struct lookup *lookup = context;
    struct want entry = {0};
    if (!listed_entry(record, lookup->inquiry->repo->hash_size, &entry))
        return -EBADMSG;
    VEC_EACH (want, &lookup->inquiry->wants)
        if (want->source == IN_INDEX && want->tree == lookup->tree &&
            str_eq(want->path, entry.path))
            want->known = !lookup->inquiry->is_foreign && is_same(want, &entry);
    return 0;
}

/* HEAD is an old commit or a checked one, so an index that agrees with it adds nothing. */
static void look_in_head(struct inquiry *inquiry, const struct work_tree *tree) {
    strings paths = {0};
    VEC_EACH (want, &inquiry->wants)
        if (want->source == IN_INDEX && want->tree == tree && !git_id_is_null(&tree->head)) {
            VEC_PUSH(&paths, want->path);
            want->known = !want->mode;
        }
    const char *words =
        str_fmt("ls-tree -r -z %s --", git_id_hex(&tree->head, inquiry->repo->hash_size).text);
    if (paths.count > 0 &&
        git_ask(inquiry, (struct git_question){.words = words,
                                               .paths = &paths,
                                               .take_record = take_listed,
                                               .context = &(struct lookup){inquiry, tree, 0}}) < 0)
        hold_unanswered(inquiry, "the staged files");
}

static int take_version(void *context, const struct want *entry, uint32_t was) {
    (void)was;
    struct lookup *lookup = context;
    VEC_EACH (want, &lookup->inquiry->wants)
        if (!want->known && is_same(want, entry) && str_eq(want->path, entry->path)) {
            want->known = true;
            lookup->left -= lookup->left > 0;
        }
    return lookup->left > 0 ? 0 : -ECANCELED;
}

static void look_in_history(struct inquiry *inquiry) {
    size_t hash_size = inquiry->repo->hash_size;
    AUTO_BUF struct buf input = {0};
    AUTO_BUF struct buf answer = {0};
    VEC_EACH (want, &inquiry->wants)
        if (!want->known)
            buf_printf(&input, "%s\n", git_id_hex(&want->id, hash_size).text);
    /* Content that is new to the repository needs no walk through its history. */
    if (input.size == 0 || inquiry->trusted.count == 0 ||
        git_ask(inquiry, (struct git_question){STORE_OLD, "cat-file --batch-check", .input = &input,
                                               .answer = &answer}) < 0)
        return;
    struct lookup lookup = {.inquiry = inquiry};
    strings paths = {0};
    VEC_EACH (want, &inquiry->wants) {
        const char *missing = str_fmt("%s missing", git_id_hex(&want->id, hash_size).text);
        if (want->known || paths.count == LOOKED_UP_MAX ||
            (want->mode && want->mode != GIT_MODE_SUBMODULE && strstr(buf_str(&answer), missing)))
            continue;
        strings_add_once(&paths, want->path);
        lookup.left++;
    }
    buf_resize(&input, 0);
    ids_write(&inquiry->trusted, hash_size, "", &input);
    if (lookup.left > 0)
        (void)git_ask(inquiry, (struct git_question){
                                   STORE_OLD,
                                   "log --format= --raw -z -c --root --no-abbrev --no-renames "
                                   "--full-history --ignore-missing --stdin --",
                                   &paths, &input, .take_record = raw_take_record,
                                   .context = &(struct raw_reader){hash_size, take_version,
                                                                   .context = &lookup}});
}

void wants_settle(struct inquiry *inquiry) {
    VEC_EACH (tree, &inquiry->trees)
        look_in_head(inquiry, tree);
    read_links(inquiry);
    if (!inquiry->is_foreign)
        look_in_history(inquiry);
    VEC_EACH (want, &inquiry->wants) {
        if (want->known || want->source == IN_WORK_TREE || inquiry->repo->held_why)
            continue;
        if (inquiry->failure || !want->why)
            hold_unanswered(inquiry, "the files that git records");
        else
            repo_hold(inquiry->gate, inquiry->repo, HOLD_TRIGGER,
                      str_fmt("%s %s %.200s: %s",
                              want->source == IN_COMMIT ? "a commit" : "the index",
                              want->mode ? "carries" : "deletes", shown(want->path), want->why));
    }
}
