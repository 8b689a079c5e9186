#include "document/node.h"

#include "base/str.h"

const struct node *node_member(const struct node *map, const char *key) {
    if (node_is(map, NODE_MAP))
        NODE_EACH(member, map)
    if (str_eq(member->key, key))
        return member;
    return NULL;
}

const char *node_text(const struct node *node) {
    return node_is(node, NODE_TEXT) ? node->text : "";
}

struct node *node_copy(const struct node *node) {
    struct node *copy = keep_alloc(sizeof(*copy));
    *copy = *node;
    copy->next = NULL;
    return copy;
}

struct node *node_saying(const struct node *place, const char *text) {
    struct node *node = node_copy(place);
    node->kind = NODE_TEXT;
    node->text = text;
    node->first = NULL;
    return node;
}
