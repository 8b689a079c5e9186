/* Git's records: the index, reflogs, the state of a stopped rebase, and files such as MERGE_HEAD.
 * Each commit that they newly name could be checked out later, so it is collected for history.c. */
#include <fnmatch.h>
#include <limits.h>

#include "changes/git_state.h"
#include "gate/git/touched.h"
#include "git/config.h"
#include "git/todo.h"

enum {
    RECORD_MAX = 64 << 20,
    TODO_MAX = 256 << 10,
    ABBREVIATION_LEAST = 4,
};

enum reading {
    READ_NEVER, /* git takes no commit from it unasked */
    READ_LATER, /* with all the refs */
    READ_INDEX,
    READ_NEXT_INDEX, /* git commits it once its hooks have ended */
    READ_LOG,
    READ_TODO,
    READ_STRATEGY, /* names a program */
    READ_OPTIONS,
    READ_ONE_ID,
    READ_LINES,  /* any may be an id */
    READ_AS_REF, /* any file in a git folder can be named as one */
    READ_UNABLE,
};

/* The first row that matches decides. */
static const struct record {
    const char *pattern;
    enum reading reading;
    const char *why;
} records[] = {
    {"index", READ_INDEX, NULL},
    {"sharedindex.*", READ_INDEX, NULL},
    {"index.lock", READ_NEXT_INDEX, NULL},
    {"next-index-*.lock", READ_NEXT_INDEX, NULL},
    {"HEAD", READ_LATER, NULL},
    {"refs/*", READ_LATER, NULL},
    {"reftable/*", READ_LATER, NULL},
    {"packed-refs", READ_LATER, NULL},
    {"shallow", READ_LATER, NULL},
    {"FETCH_HEAD", READ_NEVER, NULL},
    {"logs/refs/remotes/*", READ_NEVER, NULL},
    {"logs/refs/prefetch/*", READ_NEVER, NULL},
    {"logs/*", READ_LOG, NULL},
    {"rebase-merge/git-rebase-todo", READ_TODO, "a stopped rebase has a command to run"},
    {"sequencer/todo", READ_TODO, "a stopped cherry-pick has a command to run"},
    {"rebase-merge/strategy", READ_STRATEGY, "a stopped rebase names a program to merge with"},
    {"sequencer/opts", READ_OPTIONS, "a stopped cherry-pick names a program to merge with"},
    {"rebase-merge/autostash", READ_ONE_ID, NULL},
    {"rebase-merge/onto", READ_ONE_ID, NULL},
    {"rebase-merge/orig-head", READ_ONE_ID, NULL},
    {"sequencer/head", READ_ONE_ID, NULL},
    {"rebase-merge/update-refs", READ_LINES, NULL},
    {"rebase-merge/message*", READ_NEVER, NULL},
    {"rebase-apply/*", READ_UNABLE, "a stopped git am has patches left, which berm cannot check"},
    {"*MSG", READ_NEVER, NULL},
    {"info/*", READ_NEVER, NULL},
    {"hooks/*", READ_NEVER, NULL},
    {"lfs/*", READ_NEVER, NULL},
    {"annex/*", READ_NEVER, NULL},
    {"rr-cache/*", READ_NEVER, NULL},
    {"modules/*", READ_NEVER, NULL},
    {"*", READ_AS_REF, NULL},
};

static bool is_builtin_strategy(const char *name) {
    static const char *const builtin[] = {"ort",     "recursive", "resolve",
                                          "octopus", "ours",      "subtree"};
    ARRAY_EACH (row, builtin)
        if (str_eq(name, *row))
            return true;
    return false;
}

static bool options_are_harmless(const struct buf *text) {
    git_settings settings = {0};
    if (text->size > PATH_MAX || git_config_parse(buf_str(text), text->size, &settings) != 0)
        return false;
    const char *strategy = git_config_get(&settings, "options.strategy");
    return !strategy || is_builtin_strategy(strategy);
}

/* The id at the start of each line, and in a reflog the one after it. */
static void collect_ids(const struct buf *text, size_t hash_size, bool is_log,
                        struct git_ids *ids) {
    const char *end = buf_str(text) + text->size;
    for (const char *line = buf_str(text); line && line < end;) {
        struct git_id id;
        for (int field = 0; field <= is_log && git_id_parse(line, hash_size, &id); field++) {
            if (!git_id_is_null(&id))
                ids_add(ids, id);
            line += (2 * hash_size) + (line[2 * hash_size] == ' ');
        }
        line = memchr(line, '\n', (size_t)(end - line));
        line = line ? line + 1 : NULL;
    }
}

static void add_new_ids(struct gate *gate, const struct buf *before, const struct buf *after,
                        bool is_log) {
    struct repo *repo = gate->inside;
    AUTO_IDS struct git_ids old = {0};
    AUTO_IDS struct git_ids new = {0};
    collect_ids(before, repo->hash_size, is_log, &old);
    collect_ids(after, repo->hash_size, is_log, &new);
    ids_sort(&old);
    ids_sort(&new);
    VEC_EACH (id, &new)
        if (!ids_have(&old, id) && gate_afford(gate, 2 * sizeof(*id)))
            ids_add(&repo->named, *id);
}

struct stepping {
    struct gate *gate;
    const char *admin;
};

static bool name_step(void *context, const char *word, bool may_be_label) {
    const struct stepping *stepping = context;
    struct gate *gate = stepping->gate;
    if (!gate_afford(gate, strlen(stepping->admin) + (2 * strlen(word)) + 64))
        return false;
    if (may_be_label && !strpbrk(word, "/.") &&
        gate_mode(gate, AFTER, str_fmt("%s/refs/rewritten/%s", stepping->admin, word)))
        return true;
    if (strlen(word) < ABBREVIATION_LEAST || word[strspn(word, "0123456789abcdef")])
        return false;
    VEC_PUSH(&gate->inside->abbreviated, str_dup(word));
    return true;
}

static bool is_harmless(struct gate *gate, const struct change *change, enum reading reading,
                        const char *admin) {
    AUTO_BUF struct buf before = {0};
    AUTO_BUF struct buf after = {0};
    size_t limit = reading == READ_TODO ? TODO_MAX : RECORD_MAX;
    if (reading == READ_UNABLE || (size_t)change->new.info.st_size > limit ||
        change_read(change, &change->new, limit, &after) < 0)
        return false;
    (void)change_read(change, &change->old, limit, &before);
    struct git_id id;
    bool starts_with_id = git_id_parse(buf_str(&after), gate->inside->hash_size, &id);
    switch (reading) {
    case READ_TODO:
        return git_todo_harmless(
            &(struct git_todo){&before, &after, name_step, &(struct stepping){gate, admin}});
    case READ_STRATEGY:
        return after.size < PATH_MAX && is_builtin_strategy(str_trim(buf_str(&after)));
    case READ_OPTIONS:
        return options_are_harmless(&after);
    case READ_ONE_ID:
        if (!starts_with_id || after.data[(2 * gate->inside->hash_size) +
                                          strspn(after.data + (2 * gate->inside->hash_size), "\n")])
            return false;
        break;
    case READ_AS_REF:
        if (!starts_with_id)
            return !str_after(buf_str(&after), "ref:") || str_eq(change->name, "NOTES_MERGE_REF");
        break;
    default:
        break;
    }
    add_new_ids(gate, &before, &after, reading == READ_LOG);
    return true;
}

void see_git_record(struct gate *gate, const struct change *change, const char *relative) {
    struct repo *repo = gate->inside;
    const struct record *record = records;
    while (fnmatch(record->pattern, relative, FNM_CASEFOLD) != 0)
        record++;
    if (record->reading == READ_NEVER)
        return;
    /* On a filesystem that folds case, it would replace a file that berm reads as unchanged. */
    if (record->reading != READ_AS_REF && fnmatch(record->pattern, relative, 0) != 0)
        repo_hold(gate, repo, HOLD_UNCHECKED, "one of git's files has its name in another case");
    repo->lands_apart |= record->reading != READ_AS_REF && git_part_of(change) != GIT_STATE;
    bool is_index = record->reading == READ_INDEX || record->reading == READ_NEXT_INDEX;
    repo->state_changed |= !is_index;
    if (record->reading == READ_LATER || !gate_afford(gate, strlen(change->path)))
        return;
    const char *admin = keep_copy(change->path, (size_t)(relative - change->path) - 1);
    if (record->reading == READ_NEXT_INDEX)
        VEC_PUSH(&repo->next_indexes, str_dup(change->path));
    if (is_index && repo->indexes.count > TREES_MAX)
        repo_hold(gate, repo, HOLD_UNCHECKED, "it has too many worktrees to check");
    else if (is_index)
        strings_add_once(&repo->indexes, admin);
    else if (S_ISREG(change->new.info.st_mode) &&
             !is_harmless(gate, change, record->reading, admin))
        repo_hold(gate, repo,
                  record->why && record->reading != READ_UNABLE ? HOLD_TRIGGER : HOLD_UNCHECKED,
                  record->why ?: "berm cannot read one of git's records");
}
