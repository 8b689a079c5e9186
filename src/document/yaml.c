/* libyaml's events, with aliases and "<<" resolved. */
#include <yaml.h>

#include "base/str.h"
#include "document/build.h"

enum {
    EXPANSION_MAX = 5 * DOC_NODES_MAX
};

/* What a node would cost if its aliases were written out. */
struct bulk {
    size_t nodes, height;
};

struct anchor {
    const char *name;
    const struct node *node;
    struct bulk bulk;
};

struct yaml {
    struct build *build;
    const struct buf *text;
    yaml_parser_t parser;
    yaml_event_t event;
    struct anchor *anchors; /* owned */
    size_t anchor_count;
};

static const char merge_key[] = "<<"; /* known by its address: a quoted "<<" is an ordinary key */

static unsigned line_of(const struct yaml *yaml) {
    return (unsigned)yaml->event.start_mark.line + 1;
}

static bool advance(struct yaml *yaml) {
    yaml_event_delete(&yaml->event);
    if (yaml_parser_parse(&yaml->parser, &yaml->event))
        return true;
    size_t line = yaml->parser.problem_mark.line + 1;
    if (yaml->parser.error == YAML_READER_ERROR)
        for (size_t at = 0; at < yaml->parser.problem_offset && at < yaml->text->size; at++)
            line += yaml->text->data[at] == '\n';
    return build_fail(yaml->build, (unsigned)line,
                      yaml->parser.problem ? yaml->parser.problem : "it is not YAML");
}

static bool expand(struct yaml *yaml, size_t nodes) {
    struct build *build = yaml->build;
    build->expanded += nodes;
    return (build->expanded <= EXPANSION_MAX && build->nodes + nodes <= DOC_NODES_MAX) ||
           build_refuse(build, line_of(yaml), "aliases expand past the limit of 1,000,000 values");
}

static bool add_anchor(struct yaml *yaml, struct anchor anchor) {
    if (yaml->anchor_count == DOC_ANCHORS_MAX)
        return build_refuse(yaml->build, line_of(yaml), "it is over the limit of 2,000 anchors");
    yaml->anchors = xrealloc(yaml->anchors, yaml->anchor_count + 1, sizeof(anchor));
    yaml->anchors[yaml->anchor_count++] = anchor;
    yaml->build->pinned = true;
    return true;
}

static const struct anchor *find_anchor(struct yaml *yaml) {
    for (size_t i = yaml->anchor_count; i-- > 0;) {
        if (!str_eq(yaml->anchors[i].name, (const char *)yaml->event.data.alias.anchor))
            continue;
        if (yaml->anchors[i].node)
            return &yaml->anchors[i];
        build_fail(yaml->build, line_of(yaml), "an alias lies inside its own anchor");
        return NULL;
    }
    build_fail(yaml->build, line_of(yaml), "an alias names no earlier anchor");
    return NULL;
}

static bool tag_is(const yaml_char_t *tag, const char *name) {
    return tag && str_eq((const char *)tag, name);
}

static const char *scalar_text(const yaml_event_t *event) {
    /* Go's parsers decode it, so it may stand for anything. */
    if (tag_is(event->data.scalar.tag, "tag:yaml.org,2002:binary"))
        return "{{binary}}";
    return build_text((const char *)event->data.scalar.value, event->data.scalar.length);
}

static bool is_null(const yaml_event_t *event) {
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL"};
    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
        ARRAY_EACH (spelling, spellings)
            if (str_eq(*spelling, (const char *)event->data.scalar.value))
                return true;
    return tag_is(event->data.scalar.tag, YAML_NULL_TAG);
}

static const char *read_key(struct yaml *yaml) {
    const yaml_event_t *event = &yaml->event;
    if (event->type == YAML_ALIAS_EVENT) {
        const struct anchor *anchor = find_anchor(yaml);
        if (anchor && anchor->node->text)
            return anchor->node->text;
    } else if (event->type == YAML_SCALAR_EVENT &&
               !tag_is(event->data.scalar.tag, "tag:yaml.org,2002:binary")) {
        const char *key = scalar_text(event), *name = (const char *)event->data.scalar.anchor;
        struct node place = {.file = yaml->build->parse->file, .line = line_of(yaml)};
        if (name &&
            !add_anchor(yaml, (struct anchor){str_dup(name), node_saying(&place, key), {1, 0}}))
            return NULL;
        bool bare = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE || event->data.scalar.tag;
        return bare && str_eq(key, merge_key) ? merge_key : key;
    }
    build_fail(yaml->build, line_of(yaml), "a key is not plain text");
    return NULL;
}

/* Adds what `source` has and `map` lacks. By the standard, the map's own key wins; to Kubernetes,
 * whichever comes later does. */
static bool merge_one(struct yaml *yaml, struct node *map, const struct node *merge,
                      const struct node *source, bool repeated) {
    if (source->kind != NODE_MAP)
        return build_fail(yaml->build, merge->line, "'<<' takes a map, or a list of maps");
    NODE_EACH(member, source) {
        struct node **end = &map->first;
        size_t steps = 0;
        bool earlier = true;
        for (; *end && !str_eq((*end)->key, member->key); end = &(*end)->next, steps++)
            earlier = earlier && *end != merge;
        if (!expand(yaml, steps / 8))
            return false;
        if (!*end)
            *end = node_copy(member);
        else if (earlier || repeated || node_member(source, member->key) != member)
            (*end)->traits |= NODE_CONTESTED;
    }
    return true;
}

static bool merge_into(struct yaml *yaml, struct node *map) {
    bool repeated = false;
    for (struct node **link = &map->first; *link;) {
        const struct node *merge = *link;
        if (merge->key != merge_key) {
            link = &(*link)->next;
            continue;
        }
        if (merge->kind != NODE_LIST && !merge_one(yaml, map, merge, merge, repeated))
            return false;
        NODE_EACH(source, merge->kind == NODE_LIST ? merge : NULL)
        if (!merge_one(yaml, map, merge, source, repeated))
            return false;
        *link = merge->next;
        repeated = true;
    }
    return true;
}

static bool read_value(struct yaml *yaml, const char *key, unsigned line, struct bulk *bulk);

static bool read_children(struct yaml *yaml, struct node *node, struct bulk *bulk) {
    bool merges = false;
    while (advance(yaml)) {
        if (yaml->event.type == YAML_MAPPING_END_EVENT ||
            yaml->event.type == YAML_SEQUENCE_END_EVENT)
            return !merges || merge_into(yaml, node);
        unsigned line = line_of(yaml);
        const char *key = NULL;
        if (node->kind == NODE_MAP && (!(key = read_key(yaml)) || !advance(yaml)))
            return false;
        merges = merges || key == merge_key;
        struct bulk child = {0};
        if (!read_value(yaml, key, line, &child))
            return false;
        bulk->nodes += child.nodes;
        if (child.height >= bulk->height)
            bulk->height = child.height + 1;
    }
    return false;
}

static bool read_alias(struct yaml *yaml, const char *key, unsigned line, struct bulk *bulk) {
    const struct anchor *anchor = find_anchor(yaml);
    if (!anchor || !expand(yaml, anchor->bulk.nodes))
        return false;
    if (yaml->build->depth + anchor->bulk.height > DOC_DEPTH_MAX)
        return build_too_deep(yaml->build, line);
    struct node *node = build_add(yaml->build, NODE_NULL, key, line);
    if (!node)
        return false;
    node->kind = anchor->node->kind;
    node->text = anchor->node->text;
    node->first = anchor->node->first;
    node->traits = anchor->node->traits & (NODE_RESET | NODE_OVERRIDE);
    *bulk = anchor->bulk;
    return build_count(yaml->build, line, bulk->nodes - 1);
}

static bool read_value(struct yaml *yaml, const char *key, unsigned line, struct bulk *bulk) {
    const yaml_event_t *event = &yaml->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(yaml, key, line, bulk);
    bool scalar = event->type == YAML_SCALAR_EVENT, map = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *name = scalar ? event->data.scalar.anchor
                              : map  ? event->data.mapping_start.anchor
                                     : event->data.sequence_start.anchor;
    const yaml_char_t *tag = scalar ? event->data.scalar.tag
                             : map  ? event->data.mapping_start.tag
                                    : event->data.sequence_start.tag;
    enum node_kind kind = map              ? NODE_MAP
                          : !scalar        ? NODE_LIST
                          : is_null(event) ? NODE_NULL
                                           : NODE_TEXT;
    struct node *node = build_add(yaml->build, kind, key, line);
    size_t slot = yaml->anchor_count;
    if (!node || (name && !add_anchor(yaml, (struct anchor){.name = str_dup((const char *)name)})))
        return false;
    node->traits = tag_is(tag, "!reset")      ? NODE_RESET
                   : tag_is(tag, "!override") ? NODE_OVERRIDE
                                              : 0;
    *bulk = (struct bulk){1, !scalar};
    if (kind == NODE_TEXT) {
        node->text = scalar_text(event);
        bulk->nodes += event->data.scalar.length / 64; /* each alias has it read again */
    }
    if (!scalar && !read_children(yaml, node, bulk))
        return false;
    if (name) {
        yaml->anchors[slot].node = node;
        yaml->anchors[slot].bulk = *bulk;
    }
    if (!scalar)
        build_close(yaml->build);
    return true;
}

bool parse_yaml(struct build *build, const struct buf *text) {
    struct yaml yaml = {.build = build, .text = text};
    if (!yaml_parser_initialize(&yaml.parser))
        return build_fail(build, 1, "out of memory");
    yaml_parser_set_input_string(&yaml.parser, (const unsigned char *)buf_str(text), text->size);
    while (advance(&yaml) && yaml.event.type != YAML_STREAM_END_EVENT) {
        if (yaml.event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        build_begin_document(build);
        yaml.anchor_count = 0;
        struct bulk bulk;
        if (!advance(&yaml) || !read_value(&yaml, NULL, line_of(&yaml), &bulk))
            break;
        build_end_document(build);
    }
    yaml_event_delete(&yaml.event);
    yaml_parser_delete(&yaml.parser);
    free(yaml.anchors);
    return !build->parse->cause;
}
