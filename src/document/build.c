#include "document/build.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/str.h"
#include "base/text.h"

bool build_fail(struct build *build, unsigned line, const char *cause) {
    if (!build->parse->cause) {
        build->parse->cause = cause;
        build->parse->line = line;
    }
    return false;
}

bool build_refuse(struct build *build, unsigned line, const char *limit) {
    build->parse->over_limit = true;
    return build_fail(build, line, limit);
}

bool build_too_deep(struct build *build, unsigned line) {
    return build_refuse(build, line, "nesting is deeper than the limit of 100 levels");
}

bool build_count(struct build *build, unsigned line, size_t nodes) {
    build->nodes += nodes;
    return build->nodes <= DOC_NODES_MAX ||
           build_refuse(build, line, "the document is over the limit of 1,000,000 values");
}

void build_begin_document(struct build *build) {
    build->root = NULL;
    build->pinned = false;
    if (build->parse->take) {
        build->nodes = 0;
        build->document_mark = keep_mark();
    }
}

void build_end_document(struct build *build) {
    struct parse *parse = build->parse;
    bool empty = !build->root || build->root->kind == NODE_NULL;
    if (parse->take) {
        if (!empty)
            parse->take(parse->context, build->root, NULL);
        keep_release(build->document_mark);
    } else if (!empty) {
        *(build->last_document ? &build->last_document->next : &parse->documents.first) =
            build->root;
        build->last_document = build->root;
    }
}

static bool in_items(const struct build *build) {
    const struct node *list = build->open[1].node;
    return build->parse->take && build->depth == 2 && list->kind == NODE_LIST && list->key &&
           str_eq(list->key, "items");
}

struct node *build_add(struct build *build, enum node_kind kind, const char *key, unsigned line) {
    bool opens = kind == NODE_LIST || kind == NODE_MAP;
    if ((opens && build->depth == DOC_DEPTH_MAX && !build_too_deep(build, line)) ||
        !build_count(build, line, 1))
        return NULL;
    bool handed_over = kind == NODE_MAP && in_items(build);
    if ((handed_over || build->depth == 0) && ++build->pieces > DOC_PIECES_MAX) {
        build_refuse(build, line, "it is over the limit of 200,000 documents and list items");
        return NULL;
    }
    if (handed_over) {
        build->item_mark = keep_mark();
        build->nodes_before_item = build->nodes - 1;
        build->pinned = false;
    }
    struct node *node = keep_alloc(sizeof(*node));
    *node = (struct node){.key = key, .file = build->parse->file, .line = line, .kind = kind};
    if (build->depth == 0) {
        build->root = node;
    } else if (!handed_over) {
        struct level *parent = &build->open[build->depth - 1];
        *(parent->last ? &parent->last->next : &parent->node->first) = node;
        parent->last = node;
    }
    if (opens)
        build->open[build->depth++] = (struct level){.node = node};
    return node;
}

void build_close(struct build *build) {
    const struct node *node = build->open[--build->depth].node;
    if (node->kind != NODE_MAP || !in_items(build))
        return;
    const void *mark = build->pinned ? keep_mark() : build->item_mark;
    build->parse->take(build->parse->context, node, build->root);
    keep_release(mark);
    if (!build->pinned)
        build->nodes = build->nodes_before_item;
}

const char *build_text(const char *data, size_t size) {
    char *text = keep_copy(data, size);
    for (char *nul = text; (nul = memchr(nul, 0, size - (size_t)(nul - text)));)
        *nul = '?';
    return text;
}

bool add_escaped_code(struct buf *out, const char *digits, size_t count) {
    char copy[9] = {0};
    for (size_t i = 0; i < count; i++) {
        if (!isxdigit((unsigned char)digits[i]))
            return false;
        copy[i] = digits[i];
    }
    static const unsigned char lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned long code = strtoul(copy, NULL, 16);
    if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        code = 0xfffd; /* no name that matters is spelt with surrogates */
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buf_add_byte(out, (char)(lead[more] | code >> (6 * more)));
    while (more--)
        buf_add_byte(out, (char)(0x80 | ((code >> (6 * more)) & 0x3f)));
    return true;
}

bool doc_decode(struct parse *parse, struct buf *text) {
    parse->line = 1;
    if (text_decode(text) < 0) {
        parse->cause = "it is broken UTF-16";
        return false;
    }
    for (size_t at = 0; at < text->size;) {
        char *byte = &text->data[at];
        uint32_t code = 0;
        size_t length = (unsigned char)*byte < 0x80 ? 1 : utf8_next(byte, text->size - at, &code);
        if (*byte == '\0') {
            parse->cause = "it holds a NUL byte, so it is not text";
            return false;
        }
        if (*byte == '\r' && byte[1] != '\n')
            *byte = '\n';
        if (length == 0) /* a legacy code page, most likely in a comment */
            *byte = '_';
        parse->line += *byte == '\n';
        at += length ? length : 1;
    }
    return true;
}

bool doc_parse(struct parse *parse, enum doc_format format, const struct buf *text) {
    struct build build = {.parse = parse};
    parse->cause = NULL;
    parse->documents = (struct node){.kind = NODE_LIST, .file = parse->file, .line = 1};
    return format == DOC_YAML   ? parse_yaml(&build, text)
           : format == DOC_JSON ? parse_json(&build, text)
                                : parse_toml(&build, text);
}
