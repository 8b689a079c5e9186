/* One tree for YAML, JSON and TOML, in kept memory. Every function takes NULL for "absent". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum node_kind {
    NODE_NULL,
    NODE_TEXT, /* any scalar, as it was spelt */
    NODE_LIST,
    NODE_MAP,
};

enum node_trait {
    NODE_RESET = 1 << 0,     /* Compose's !reset */
    NODE_OVERRIDE = 1 << 1,  /* Compose's !override */
    NODE_CONTESTED = 1 << 2, /* a later "<<" has this key too, and parsers differ on which wins */
    NODE_SEALED = 1 << 3,    /* TOML: already defined, so no header may open it again */
    NODE_SUBSHELL = 1 << 4,  /* a command in parentheses */
    NODE_DOTTED = 1 << 5,    /* TOML: defined by a dotted key, so others may add to it */
    NODE_INLINE = 1 << 6,    /* TOML: a value, to which nothing may be added */
};

struct node {
    const char *key;    /* in a map */
    const char *text;   /* NODE_TEXT only */
    struct node *first; /* an alias shares its children with the anchor */
    struct node *next;
    const char *file;
    const char *veil; /* the variable that `text` came from, if it may be secret */
    unsigned line;    /* in a map, the key's */
    unsigned char kind, traits;
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define NODE_EACH(child, parent)                                                                   \
    for (const struct node *child = node_first(parent); child; child = child->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline const struct node *node_first(const struct node *node) {
    return node ? node->first : NULL;
}

static inline bool node_is(const struct node *node, enum node_kind kind) {
    return node && node->kind == kind;
}

/* The first member with this key, even if it is null. Readers use scan/reading.h instead. */
const struct node *node_member(const struct node *map, const char *key);
/* A scalar's text, else "". */
const char *node_text(const struct node *node);
/* A copy that belongs to no parent, and shares the children. */
struct node *node_copy(const struct node *node);
/* A scalar that stands where `place` does. */
struct node *node_saying(const struct node *place, const char *text);
