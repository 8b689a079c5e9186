/* Tells whether a trigger is what a commit from before a live run has. The command can rewrite any
 * object meanwhile, so git only finds the way: each step from a noted commit is checked by hash. */
#include <stdlib.h>

#include "base/reader.h"
#include "gate/git/inquiry.h"
#include "gate/in_place.h"
#include "git/index.h"

enum {
    COMMITS_MAX = 400,
    CLAIMS_MAX = 64,
    TIMEOUT_MS = 3000, /* the supervisor waits */
    TREE_MODE = 040000,
};

struct vouching {
    struct inquiry inquiry;
    struct repo repo;
    const char *work_tree, *admin;
    struct git_ids commits; /* checked; newest first */
};

static bool vouching_open(struct vouching *vouching, const struct gate_job *job) {
    struct gate_job own = *job;
    own.verdict = keep_alloc(sizeof(*own.verdict));
    struct gate *gate = gate_open(&own);
    struct git_place git = git_place_of(gate, BEFORE, job->set->workspace);
    *vouching = (struct vouching){.work_tree = job->set->workspace, .admin = git.admin};
    if (!git.common || !set_root_of(job->set, git.common))
        return false;
    vouching->repo = (struct repo){
        .path = git.common, .hash_size = hash_size_of(gate, BEFORE, git.common), .unit = ""};
    vouching->inquiry =
        (struct inquiry){.gate = gate, .repo = &vouching->repo, .timeout_ms = TIMEOUT_MS};
    return true;
}

static void vouching_close(struct vouching *vouching) {
    struct inquiry *inquiry = &vouching->inquiry;
    git_dismiss(inquiry);
    struct git_ids *lists[] = {&inquiry->trusted, &inquiry->upstream, &inquiry->tips,
                               &inquiry->tags, &vouching->commits};
    ARRAY_EACH (list, lists)
        ids_free(*list);
    buf_free(&inquiry->shallow);
}

void gate_note_commits(const struct gate_job *job, struct old_commits *commits) {
    struct vouching vouching;
    struct inquiry *inquiry = &vouching.inquiry;
    if (!vouching_open(&vouching, job) || foreign_is_marked(inquiry))
        return;
    inquiry->has_tables =
        gate_mode(inquiry->gate, BEFORE, path_join(vouching.repo.path, "reftable/tables.list"));
    VEC_PUSH(&inquiry->trees, {.admin = vouching.repo.path});
    if (!str_eq(vouching.admin, vouching.repo.path))
        VEC_PUSH(&inquiry->trees, {.admin = vouching.admin});
    refs_compare(inquiry);
    *commits = (struct old_commits){inquiry->trusted.at, inquiry->trusted.count};
    inquiry->trusted = (struct git_ids){0};
    vouching_close(&vouching);
}

/* Takes the next object off the answer of `cat-file --batch`, and works out its true id. */
static bool take_object(struct reader *answer, size_t hash_size, const char *type,
                        struct reader *body, struct git_id *id) {
    const char *line = (const char *)answer->at;
    const char *end = answer->left ? memchr(line, '\n', answer->left) : NULL;
    const char *space = end ? memrchr(line, ' ', (size_t)(end - line)) : NULL;
    if (!space)
        return false;
    size_t size = strtoul(space + 1, NULL, 10);
    read_bytes(answer, (size_t)(end + 1 - line));
    *body = reader_over(read_bytes(answer, size), size);
    read_u8(answer);
    if (!answer->failed)
        *id = git_id_of(type, body->at, size, hash_size);
    return !answer->failed;
}

static bool ask(struct vouching *vouching, const char *words, const struct buf *input,
                struct buf *answer) {
    return git_ask(&vouching->inquiry,
                   (struct git_question){STORE_OLD, words, .input = input, .answer = answer}) == 0;
}

static void find_commits(struct vouching *vouching, const struct old_commits *old) {
    size_t hash_size = vouching->repo.hash_size;
    struct git_ids *trusted = &vouching->inquiry.trusted;
    AUTO_BUF struct buf tips = {0};
    AUTO_BUF struct buf listed = {0};
    AUTO_BUF struct buf objects = {0};
    VEC_EACH (id, old)
        ids_add(trusted, *id);
    ids_sort(trusted);
    ids_write(trusted, hash_size, "", &tips);
    if (!ask(vouching, str_fmt("rev-list --max-count=%d --ignore-missing --stdin", COMMITS_MAX),
             &tips, &listed) ||
        !ask(vouching, "cat-file --batch --buffer", &listed, &objects))
        return;
    struct reader answer = reader_over(objects.data, objects.size);
    struct reader body;
    for (struct git_id id; take_object(&answer, hash_size, "commit", &body, &id);) {
        if (!ids_have(trusted, &id))
            continue;
        ids_add(&vouching->commits, id);
        const char *line = strchrnul((const char *)body.at, '\n');
        for (const char *hex; (hex = str_after(line, "\nparent ")); line = strchrnul(hex, '\n'))
            if (git_id_parse(hex, hash_size, &id))
                ids_add(trusted, id);
        ids_sort(trusted);
    }
}

/* Mode 0 if the tree has no such name. */
static bool look_in_tree(struct reader tree, size_t hash_size, const char *name,
                         struct want *entry) {
    *entry = (struct want){0};
    while (tree.left > 0 && !tree.failed) {
        char *rest = NULL;
        uint32_t mode = (uint32_t)strtoul(read_string(&tree), &rest, 8);
        const uint8_t *id = read_bytes(&tree, hash_size);
        if (id && *rest == ' ' && str_eq(rest + 1, name))
            *entry = (struct want){.mode = mode, .id = git_id_from(id, hash_size)};
    }
    return !tree.failed;
}

static bool commit_has(struct vouching *vouching, const struct git_id *commit,
                       const struct want *want) {
    size_t hash_size = vouching->repo.hash_size;
    struct git_hex hex = git_id_hex(commit, hash_size);
    AUTO_BUF struct buf input = {0};
    AUTO_BUF struct buf objects = {0};
    buf_printf(&input, "%s\n%s:\n", hex.text, hex.text);
    for (const char *end = strchr(want->path, '/'); end; end = strchr(end + 1, '/'))
        buf_printf(&input, "%s:%.*s\n", hex.text, (int)(end - want->path), want->path);
    if (!ask(vouching, "cat-file --batch --buffer", &input, &objects))
        return false;
    struct reader answer = reader_over(objects.data, objects.size);
    struct reader body;
    struct git_id id;
    struct want entry = {.mode = TREE_MODE};
    if (!take_object(&answer, hash_size, "commit", &body, &id) ||
        git_id_compare(&id, commit) != 0 ||
        !git_id_parse(str_after((const char *)body.at, "tree ") ?: "", hash_size, &entry.id))
        return false;
    strings names = str_split(want->path, '/');
    VEC_EACH (name, &names) {
        if (entry.mode != TREE_MODE)
            return want->mode == 0;
        if (!take_object(&answer, hash_size, "tree", &body, &id) ||
            git_id_compare(&id, &entry.id) != 0 || !look_in_tree(body, hash_size, *name, &entry))
            return false;
    }
    return entry.mode == want->mode && git_id_compare(&entry.id, &want->id) == 0;
}

static bool some_commit_has(struct vouching *vouching, const struct want *want) {
    struct git_hex blob = git_id_hex(&want->id, vouching->repo.hash_size);
    AUTO_BUF struct buf input = {0};
    AUTO_BUF struct buf answer = {0};
    VEC_EACH (commit, &vouching->commits)
        buf_printf(&input, "%s:%s\n", git_id_hex(commit, vouching->repo.hash_size).text,
                   want->path);
    if (input.size == 0 ||
        !ask(vouching, "cat-file --batch-check=%(objectname) --buffer", &input, &answer))
        return false;
    char *rest = answer.data;
    VEC_EACH (commit, &vouching->commits) {
        const char *line = strsep(&rest, "\n");
        if (line && (want->mode ? str_eq(line, blob.text) : str_ends(line, " missing")))
            return commit_has(vouching, commit, want);
    }
    return false;
}

static bool is_vouched(struct vouching *vouching, const char *path) {
    struct want now = {.path = path_below(path, vouching->work_tree)};
    struct want was = now;
    if (!now.path || strpbrk(now.path, "\r\n") || !blob_at(&vouching->inquiry, AFTER, path, &now))
        return false;
    if (now.mode)
        return some_commit_has(vouching, &now);
    /* A deletion must be git's, and must not take the user's own edits. */
    struct git_query query = {.path = now.path};
    git_index_look_up(&(struct git_repo){.work_tree = vouching->work_tree,
                                         .git_dir = vouching->admin,
                                         .common_dir = vouching->repo.path},
                      &query, 1);
    return !query.tracked && blob_at(&vouching->inquiry, BEFORE, path, &was) && was.mode &&
           some_commit_has(vouching, &was) && some_commit_has(vouching, &now);
}

void gate_vouch(const struct gate_job *job, const struct old_commits *commits, struct claim *claims,
                size_t count) {
    struct vouching vouching;
    if (count == 0 || commits->count == 0 || !vouching_open(&vouching, job))
        return;
    find_commits(&vouching, commits);
    for (size_t i = 0; i < count && i < CLAIMS_MAX; i++)
        claims[i].vouched = is_vouched(&vouching, claims[i].path);
    vouching_close(&vouching);
}
