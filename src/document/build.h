/* What the parsers share: a tree is built from the top down, and the limits are counted here. */
#pragma once

#include "document/parse.h"

struct level {
    struct node *node, *last;
};

struct build {
    struct parse *parse;
    struct level open[DOC_DEPTH_MAX];
    size_t depth;
    size_t nodes; /* in this document */
    size_t pieces;
    size_t expanded; /* by aliases and merges, in the whole file */
    struct node *root, *last_document;
    const void *document_mark, *item_mark;
    size_t nodes_before_item;
    bool pinned; /* something refers into the item being built, so it must stay */
};

/* These two record the cause, and return false. */
bool build_fail(struct build *build, unsigned line, const char *cause);
bool build_refuse(struct build *build, unsigned line, const char *limit);
bool build_too_deep(struct build *build, unsigned line);
bool build_count(struct build *build, unsigned line, size_t nodes);

void build_begin_document(struct build *build);
void build_end_document(struct build *build);
/* Adds to the open list or map. A new list or map is open until build_close. NULL at a limit. */
struct node *build_add(struct build *build, enum node_kind kind, const char *key, unsigned line);
void build_close(struct build *build);

/* A kept copy in which no NUL can hide what follows it. */
const char *build_text(const char *data, size_t size);
/* Reads the digits of a \u escape and appends the character. False if they are not digits. */
bool add_escaped_code(struct buf *out, const char *digits, size_t count);

bool parse_yaml(struct build *build, const struct buf *text);
bool parse_json(struct build *build, const struct buf *text);
bool parse_toml(struct build *build, const struct buf *text);
