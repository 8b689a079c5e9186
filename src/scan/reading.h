/* What every reader uses: checked access to a document, and the way to state a fact. */
#pragma once

#include "base/buf.h"
#include "checks/report.h"
#include "document/node.h"

struct scan {
    struct check_report *report;
    struct workload *sink; /* gets the facts if there is no report */
    const struct claims *claims;
    const char *cwd, *home; /* free of links */
    strings roots;          /* a file may refer to others only below these */
    size_t understood;      /* documents, errors included */
    long steps_left;        /* for the file at hand */
    unsigned files_left;
    struct origin last_error; /* only compared */
    struct buf taken; /* Compose files that belong to a dev container; NULs on both sides of each */
    struct accounts *accounts;
    struct claude_files *claude;
};

/* How "$" and "{{" are read. */
enum dialect {
    DIALECT_LITERAL,
    DIALECT_TEMPLATE, /* Kubernetes: any placeholder is something not yet rendered */
    DIALECT_COMPOSE,
    DIALECT_SHELL, /* words from shell_commands() */
    DIALECT_DEVCONTAINER,
};

struct variables;

/* One workload, while it is being read. */
struct reading {
    struct scan *scan;
    struct workload workload;
    enum dialect dialect;
    const struct variables *variables;
    const char *folder;  /* what relative paths start from; NULL if the host is another machine */
    const char *project; /* mounts below it are the project's own */
    const char *via;
    unsigned traits;  /* for every fact */
    bool any_case;    /* keys match as in Go's JSON decoder */
    bool own_secrets; /* its variables are for itself, not for the agent */
    results veiled;
};

static inline struct origin origin_of(const struct node *node) {
    return (struct origin){node->file, node->line};
}

struct reading reading_begin(struct scan *scan, enum runtime runtime, const char *name);
void reading_end(struct reading *reading);

void scan_error(struct scan *scan, struct origin origin, const char *cause);
/* Makes every container check unknown, for something that cannot be looked into. */
void scan_unknown(struct scan *scan, struct origin origin, const char *reason);
/* Counts work. False once the file has had its share, which is reported once. */
bool scan_spend(struct scan *scan, const struct node *at, size_t steps);

/* States a fact that stands at `at`. If that came from a variable, the evidence only names it. */
void tell(struct reading *reading, const struct node *at, struct fact fact);
/* A FACT_MOUNT, and the keys or the trigger that its path shows it to be. */
void tell_host_path(struct reading *reading, const struct node *at, struct fact mount);
void note(struct reading *reading, const struct node *at, enum check_id check, enum status status,
          const char *evidence);
void unknown(struct reading *reading, const struct node *at, check_set affected,
             const char *reason);
void malformed(struct reading *reading, const struct node *at, const char *expected);

/* A member, even if it is null. A key that is given twice, in different ways, is an error. */
const struct node *member(struct reading *reading, const struct node *map, const char *key);
/* Follows keys with dots between them. NULL if absent or null. */
const struct node *field(struct reading *reading, const struct node *map, const char *path);
/* `node` if it is of that kind. Any other is an error, or unknown if it is a placeholder. */
const struct node *expect(struct reading *reading, const struct node *node, enum node_kind kind);
const struct node *map_at(struct reading *reading, const struct node *map, const char *path);
const struct node *list_at(struct reading *reading, const struct node *map, const char *path);
/* A list, or a list of the one value that stands in its place. */
const struct node *as_list(const struct node *node);

/* A scalar with its variables filled in. If it cannot be, `affected` become unknown: NULL. */
const struct node *resolved(struct reading *reading, const struct node *node, check_set affected);
/* True for true, yes, on and so on, quoted or not. What is neither makes `affected` unknown. */
bool is_on(struct reading *reading, const struct node *node, check_set affected);
/* True only if it is given, and plainly false. */
bool is_off(const struct node *node);
bool is_one_of(const char *word, const char *const *words); /* ends with NULL */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
