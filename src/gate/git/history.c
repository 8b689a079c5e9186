/* A commit can carry a trigger past the gate: a checkout, `git stash` or a push then delivers it.
 */
#include <errno.h>

#include "gate/git/inquiry.h"

static int add_linked_tree(void *context, const char *name) {
    struct inquiry *inquiry = context;
    const char *admin = str_fmt("%s/worktrees/%s", inquiry->repo->path, name);
    VEC_PUSH(&inquiry->trees, {.admin = admin, .path = work_tree_of(inquiry->gate, AFTER, admin)});
    /* Without that file, it would be a repository of its own. */
    bool is_linked = gate_mode(inquiry->gate, AFTER, path_join(admin, "commondir"));
    return inquiry->trees.count < TREES_MAX &&
                   (is_linked || !gate_mode(inquiry->gate, AFTER, path_join(admin, "objects")))
               ? 0
               : -E2BIG;
}

static void find_trees(struct inquiry *inquiry) {
    struct gate *gate = inquiry->gate;
    struct repo *repo = inquiry->repo;
    const char *workspace = gate->job.set->workspace;
    VEC_PUSH(&inquiry->trees, {.admin = repo->path, .path = work_tree_of(gate, AFTER, repo->path)});
    int error = tree_list(gate->job.set, AFTER, path_join(repo->path, "worktrees"), add_linked_tree,
                          inquiry);
    if (error < 0 && error != -ENOENT)
        repo_hold(gate, repo, HOLD_UNCHECKED, "berm cannot make sense of its worktrees");
    const char *own = git_place_of(gate, BEFORE, workspace).common;
    inquiry->own_tree =
        own && str_eq(own, repo->path) ? workspace : work_tree_of(gate, BEFORE, repo->path);
}

/* A step whose commit is missing fails this, since a later run could supply it. */
static bool resolve_steps(struct inquiry *inquiry) {
    size_t hash_size = inquiry->repo->hash_size;
    AUTO_BUF struct buf input = {0};
    AUTO_BUF struct buf answer = {0};
    VEC_EACH (word, &inquiry->repo->abbreviated)
        buf_printf(&input, "%s^{commit}\n", *word);
    if (input.size == 0)
        return true;
    if (git_ask(inquiry, (struct git_question){.words = "cat-file --batch-check",
                                               .input = &input,
                                               .answer = &answer}) < 0)
        return false;
    char *rest = answer.data;
    struct git_id id;
    for (const char *line; (line = strsep(&rest, "\n")) && *line;) {
        if (!git_id_parse(line, hash_size, &id) || !strstr(line, " commit "))
            return false;
        ids_add(&inquiry->tips, id);
    }
    return true;
}

/* The trusted ids that exist, since rev-list must be strict about the new ones. */
static bool write_boundary(struct inquiry *inquiry, const struct git_ids *ids, struct buf *out) {
    AUTO_BUF struct buf input = {0};
    AUTO_BUF struct buf answer = {0};
    ids_write(ids, inquiry->repo->hash_size, "", &input);
    if (ids->count > 0 &&
        git_ask(inquiry, (struct git_question){.words = "cat-file --batch-check=^%(objectname)",
                                               .input = &input,
                                               .answer = &answer}) < 0)
        return false;
    char *rest = answer.data;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line == '^')
            buf_printf(out, "%s\n", line);
    return true;
}

/* Appends what the new tips reach and the old ones do not. A tag on a fetched commit adds nothing,
 * and nor does a fresh clone's branch. */
static bool list_new(struct inquiry *inquiry, const char *words, struct buf *answer) {
    size_t hash_size = inquiry->repo->hash_size;
    const struct git_ids *kinds[] = {&inquiry->tips, &inquiry->tags};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        AUTO_BUF struct buf input = {0};
        if (kinds[i]->count == 0)
            continue;
        ids_write(kinds[i], hash_size, "", &input);
        if (!write_boundary(inquiry, &inquiry->trusted, &input) ||
            ((i > 0 || inquiry->repo->is_fresh) &&
             !write_boundary(inquiry, &inquiry->upstream, &input)) ||
            git_ask(inquiry,
                    (struct git_question){.words = words, .input = &input, .answer = answer}) < 0)
            return false;
    }
    return true;
}

static int take_committed(void *context, const struct want *entry, uint32_t was) {
    want_consider(context, *entry, was);
    return 0;
}

static bool read_commits(struct inquiry *inquiry) {
    AUTO_BUF struct buf commits = {0};
    struct raw_reader reader = {inquiry->repo->hash_size, take_committed, .context = inquiry};
    /* Of a merge, only what is in neither parent is new. */
    return resolve_steps(inquiry) && list_new(inquiry, "rev-list --stdin", &commits) &&
           (commits.size == 0 ||
            git_ask(inquiry,
                    (struct git_question){.words = "diff-tree --stdin -r -c --raw -z --root "
                                                   "--no-commit-id --no-abbrev --no-renames",
                                          .input = &commits,
                                          .take_record = raw_take_record,
                                          .context = &reader}) == 0);
}

/* Commits and trees are searched with the blobs, which covers messages and names. */
static void search_for_secrets(struct inquiry *inquiry) {
    AUTO_BUF struct buf objects = {0};
    struct secret_search search = {.gate = inquiry->gate};
    if (!list_new(inquiry, "rev-list --objects --no-object-names --missing=allow-any --stdin",
                  &objects)) {
        hold_unanswered(inquiry, "the new commits for secrets");
        return;
    }
    ids_sort(&inquiry->staged);
    ids_write(&inquiry->staged, inquiry->repo->hash_size, "", &objects);
    int error = objects.size == 0
                    ? 0
                    : git_ask(inquiry, (struct git_question){.words = "cat-file --batch --buffer",
                                                             .input = &objects,
                                                             .take = secret_search_feed,
                                                             .context = &search});
    if (secret_search_end(&search))
        repo_hold(inquiry->gate, inquiry->repo, HOLD_SECRET,
                  "a commit or a staged file contains a granted secret");
    else if (error < 0)
        hold_unanswered(inquiry, "the new commits for secrets");
}

static bool has_history(const struct inquiry *inquiry) {
    const struct repo *repo = inquiry->repo;
    return inquiry->tips.count || inquiry->tags.count || inquiry->upstream.count ||
           inquiry->trusted.count || repo->loose.count || repo->packs.count ||
           gate_mode(inquiry->gate, AFTER, path_join(repo->path, "index"));
}

static bool is_touched(const struct repo *repo) {
    return repo->state_changed || repo->indexes.count || repo->objects_changed;
}

static void judge_state(struct inquiry *inquiry) {
    struct repo *repo = inquiry->repo;
    find_trees(inquiry);
    inquiry->has_tables = uses_reftable(inquiry->gate, repo->is_fresh ? AFTER : BEFORE, repo->path);
    if (repo->is_fresh ? !inquiry->has_tables || inquiry->gate->secret_reach : is_touched(repo))
        refs_compare(inquiry);
    if (!repo->is_fresh)
        objects_verify(inquiry);
    else if (has_history(inquiry))
        foreign_mark(inquiry);
    if (!repo->is_fresh && !repo->held_why && !read_commits(inquiry))
        hold_unanswered(inquiry, "the new commits");
    if (!repo->is_fresh || inquiry->gate->secret_reach)
        VEC_EACH (tree, &inquiry->trees)
            index_compare(inquiry, tree);
    if (!repo->held_why)
        wants_settle(inquiry);
    if (!repo->held_why && inquiry->gate->secret_reach)
        search_for_secrets(inquiry);
}

static void judge(struct gate *gate, struct repo *repo) {
    struct inquiry inquiry = {.gate = gate, .repo = repo};
    inquiry.is_foreign = repo->is_fresh || foreign_is_marked(&inquiry);
    judge_state(&inquiry);
    git_dismiss(&inquiry);
    VEC_EACH (want, &inquiry.wants)
        if (want->suspect && want->known && !repo->held_why)
            want->suspect->excused = true;
    struct git_ids *lists[] = {&inquiry.trusted, &inquiry.upstream, &inquiry.tips, &inquiry.tags,
                               &inquiry.staged};
    ARRAY_EACH (list, lists)
        ids_free(*list);
    buf_free(&inquiry.shallow);
}

static bool is_suspect(const struct gate *gate, const char *path) {
    VEC_EACH (suspect, &gate->suspects)
        if (!suspect->home && str_eq(suspect->path, path))
            return true;
    return false;
}

static const char *work_tree_around(struct gate *gate, const char *path) {
    AUTO_BUF struct buf folder = {0};
    buf_add_str(&folder, path);
    for (char *slash; (slash = strrchr(buf_str(&folder), '/')) && slash > folder.data;) {
        size_t size = (size_t)(slash - folder.data);
        buf_resize(&folder, size);
        buf_add_str(&folder, "/.git");
        mode_t mode = gate_mode(gate, AFTER, folder.data);
        if (mode && is_suspect(gate, folder.data))
            return NULL;
        buf_resize(&folder, size);
        if (mode)
            return gate_afford(gate, 8 * size) ? buf_keep(&folder) : NULL;
    }
    return NULL;
}

/* Only the repository that a trigger lies wholly within can vouch for it. */
static void find_repository(struct gate *gate, struct suspect *suspect) {
    const char *tree = suspect->home ? work_tree_around(gate, suspect->path) : NULL;
    struct git_place git = tree && path_within(suspect->home, tree)
                               ? git_place_of(gate, AFTER, tree)
                               : (struct git_place){0};
    if (!git.common || !was_repository(gate, git.common))
        return;
    suspect->work_tree = tree;
    suspect->admin = git.admin;
    VEC_EACH (repo, &gate->repos)
        if (str_eq((*repo)->path, git.common)) {
            (*repo)->has_suspects = true;
            return;
        }
    struct repo untouched = {.path = git.common,
                             .hash_size = hash_size_of(gate, BEFORE, git.common),
                             .has_suspects = true,
                             .unit = git.common};
    VEC_PUSH(&gate->repos, keep_copy(&untouched, sizeof(untouched)));
}

void repos_judge(struct gate *gate) {
    VEC_EACH (suspect, &gate->suspects)
        find_repository(gate, suspect);
    VEC_EACH (each, &gate->repos) {
        struct repo *repo = *each;
        if ((is_touched(repo) || repo->has_suspects || repo->is_fresh) &&
            !(repo->is_gone && !repo->is_hidden) && gate_mode(gate, AFTER, repo->path) &&
            !gate->job.verdict->everything)
            judge(gate, repo);
        if (repo->held_why) /* by now it is known how much must go with it */
            repo_hold(gate, repo, repo->held_kind, repo->held_why);
        ids_free(&repo->named);
        ids_free(&repo->loose);
    }
}
