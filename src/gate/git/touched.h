/* What the gate knows about each git folder that a run touched. */
#pragma once

#include "gate/parts.h"

enum {
    TREES_MAX = 256 /* of one repository */
};

/* Owned memory. */
struct git_ids {
    struct git_id *at;
    size_t count, room;
};

#define AUTO_IDS __attribute__((cleanup(ids_free)))

void ids_add(struct git_ids *ids, struct git_id id);
void ids_sort(struct git_ids *ids); /* and drops repeats */
bool ids_have(const struct git_ids *sorted, const struct git_id *id);
/* Appends a line for each. */
void ids_write(const struct git_ids *ids, size_t hash_size, const char *prefix, struct buf *out);
void ids_free(struct git_ids *ids);

/* A folder with objects and refs. Its linked worktrees belong to it; its submodules do not. */
struct repo {
    const char *path;
    struct repo *outer;
    size_t hash_size;
    bool is_hidden; /* in or below a `.git`, where no other kind of trigger is looked for */
    bool is_fresh;  /* the run made it */
    bool is_gone;

    /* What the run changed. */
    bool state_changed, objects_changed;
    bool has_suspects;    /* in its work trees */
    strings indexes;      /* the folders whose index did */
    strings next_indexes; /* paths of those that a waiting `git commit` has locked */
    struct git_ids named; /* new in reflogs, and in files such as MERGE_HEAD */
    strings abbreviated;  /* the same, in a list of steps */
    struct git_ids loose; /* objects */
    strings packs;        /* their names, without an ending */
    bool graph_changed, graph_chain_changed, graph_part_added, pack_index_changed;

    const char *unit;     /* the outermost git folder, as landing sees it */
    bool lands_apart;     /* landing would not keep its index and refs together */
    const char *held_why; /* or NULL */
    enum hold_kind held_kind;
};

/* folders.c */

/* Follows the walk in and out of git folders, and judges what is in them. True if the table of
 * other triggers does not apply to this change. */
bool repo_see(struct gate *gate, const struct change *change);
bool was_repository(const struct gate *gate, const char *folder);
/* Holds the index and the refs. */
void repo_hold(struct gate *gate, struct repo *repo, enum hold_kind kind, const char *why);
/* Does that and gives true, if the change is one of those. */
bool hold_with_state(struct gate *gate, const struct change *change, enum hold_kind kind,
                     const char *why);
/* True for objects, and for a redacted config, whose stand-in may show a granted secret. */
bool is_searched_elsewhere(const struct gate *gate, const struct change *change);

/* settings.c */

/* Where a work tree's HEAD is, and where its objects are. Both are NULL if it has no git folder. */
struct git_place {
    const char *admin, *common;
};
struct git_place git_place_of(struct gate *gate, enum side side, const char *work_tree);
/* The work tree of a git folder, or NULL. */
const char *work_tree_of(struct gate *gate, enum side side, const char *admin);
size_t hash_size_of(struct gate *gate, enum side side, const char *common);
bool uses_reftable(struct gate *gate, enum side side, const char *common);
/* True for a submodule's or a linked worktree's place, relative to a git folder. */
bool is_nested_place(const char *relative);

void see_dot_git(struct gate *gate, const struct change *change, const struct trigger *trigger);
void see_git_trigger(struct gate *gate, const struct change *change, const char *relative,
                     const struct trigger *trigger);

/* records.c: `relative` starts at the folder with the HEAD that it belongs to. */
void see_git_record(struct gate *gate, const struct change *change, const char *relative);
/* objects.c: `relative` starts at the folder of objects. */
void see_git_object(struct gate *gate, const struct change *change, const char *relative);

/* history.c: holds what commits and indexes would deliver, and excuses what git restored. */
void repos_judge(struct gate *gate);
