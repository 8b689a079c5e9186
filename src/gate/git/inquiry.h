/* The look into one repository: at its new objects, its refs, its indexes and its new commits. */
#pragma once

#include "gate/git/touched.h"
#include "sandbox/consultant.h"

struct work_tree {
    const char *admin;  /* the folder with its HEAD and index */
    const char *path;   /* or NULL */
    struct git_id head; /* after the run; null if it has no commit */
};

enum want_source {
    IN_COMMIT,
    IN_INDEX,
    IN_WORK_TREE,
};

/* A version of a trigger that needs vouching for. Mode 0 stands for its deletion. */
struct want {
    enum want_source source;
    const char *path; /* relative to the work tree */
    uint32_t mode;
    struct git_id id;
    const char *why; /* NULL for a link whose target has yet to be read */
    const struct work_tree *tree;
    struct suspect *suspect; /* IN_WORK_TREE */
    bool known;
};

struct inquiry {
    struct gate *gate;
    struct repo *repo;
    /* A run brought its history, so what is in there was never the user's. */
    bool is_foreign;
    bool has_tables; /* its refs are in the reftable format */
    VEC(struct work_tree) trees;
    const char *own_tree; /* the one that the user works in, or NULL */

    struct git_ids trusted;    /* what the repository had before */
    struct git_ids upstream;   /* its remote-tracking refs */
    struct git_ids tips, tags; /* new */
    struct git_ids staged;     /* new blobs, if there are secrets to search for */
    struct buf shallow;
    VEC(struct want) wants;

    struct consultant consultant;
    const char *git;
    int timeout_ms; /* for each question; 0 for the usual */
    bool started;
    const char *failure; /* why git cannot be asked */
};

/* consult_plan.c and consult.c */

/* The objects that git sees. */
enum store {
    STORE_ALL,
    STORE_OLD,
    STORE_LOOSE, /* only the new loose ones */
};

#define NEW_OBJECTS "/berm/new"
#define LANDED_OBJECTS "/berm/landed" /* the caches that changed, as they would land */

extern const char *const git_folders[];
/* A git folder with a copy of one work tree's reftable. */
const char *tables_folder(const struct inquiry *inquiry, const struct work_tree *tree,
                          enum side side);
/* Returns why it failed, or NULL. */
const char *consult_start(struct inquiry *inquiry);

struct git_question {
    enum store store;
    const char *words; /* the command, split at spaces */
    const strings *paths;
    const struct buf *input;
    /* One of these takes the answer. A negative result ends it, and is passed on. */
    struct buf *answer;
    int (*take)(void *context, const char *data, size_t size);
    int (*take_record)(void *context, const char *record); /* each that a NUL ends */
    void *context;
    const char *git_folder; /* in place of the store's */
};

/* 0 if git ran and succeeded. Starts the sandbox at the first question. */
int git_ask(struct inquiry *inquiry, struct git_question question);
void git_dismiss(struct inquiry *inquiry);
/* Holds the index and refs because a question got no answer. */
void hold_unanswered(struct inquiry *inquiry, const char *subject);

/* objects.c */

/* Holds new objects unless each has the content that its name promises. */
void objects_verify(struct inquiry *inquiry);
/* Hears of an object's true id, and of its content if that is small; false ends the reading. */
typedef bool object_reader(void *context, const struct git_id *asked, const struct git_id *real,
                           const struct buf *small);
int objects_read(struct inquiry *inquiry, enum store store, const struct git_ids *ids,
                 object_reader *each, void *context);

/* refs.c: fills in the ids and the HEADs. */
void refs_compare(struct inquiry *inquiry);

#define LOGGED_PREFIX "logged/"
/* reftable.c: calls `each` with a work tree's refs, and with what their logs name. */
int tables_read(struct inquiry *inquiry, const struct work_tree *tree, enum side side,
                void (*each)(void *context, const char *name, struct git_id id), void *context);

/* foreign.c: what landed without a look, and so vouches for nothing later. */
bool foreign_is_marked(const struct inquiry *inquiry);
void foreign_mark(struct inquiry *inquiry);
void fetched_read(const struct inquiry *inquiry, struct git_ids *ids);
void fetched_write(struct inquiry *inquiry, const struct git_ids *ids);

/* wants.c */

/* Adds the want if its path is a trigger's. `was` is the mode that it had. */
void want_consider(struct inquiry *inquiry, struct want want, uint32_t was);
/* Looks each want up, and holds the repository if a commit or an index has one that is unknown. */
void wants_settle(struct inquiry *inquiry);
/* Gives git's mode and id for an entry of the tree; mode 0 if there is none. False if neither. */
bool blob_at(const struct inquiry *inquiry, enum side side, const char *path, struct want *blob);

/* Turns the records of `git diff-tree --raw -z` into entries. */
struct raw_reader {
    size_t hash_size;
    int (*each)(void *context, const struct want *entry, uint32_t was);
    void *context;
    struct want entry;
    uint32_t was;
    bool has_entry;
};
int raw_take_record(void *context, const char *record);
/* The same for a record of `git ls-tree -z`. */
bool listed_entry(const char *record, size_t hash_size, struct want *entry);

/* indexes.c: considers what was staged, and matches the suspects in a work tree with its index. */
void index_compare(struct inquiry *inquiry, const struct work_tree *tree);
