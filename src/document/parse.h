/* Turns hostile text into trees, within fixed limits. A cause never quotes the text. */
#pragma once

#include "base/buf.h"
#include "document/node.h"

enum {
    DOC_SIZE_MAX = 64 << 20,
    DOC_DEPTH_MAX = 100,
    DOC_NODES_MAX = 1000000, /* in one document, with aliases expanded */
    DOC_ANCHORS_MAX = 2000,
    DOC_PIECES_MAX = 200000, /* documents and handed-over items in one file */
};

enum doc_format {
    DOC_YAML,
    DOC_JSON, /* with comments and trailing commas */
    DOC_TOML,
};

struct parse {
    const char *file;
    /* Gets each document, whose memory is released afterwards. The maps in a top-level `items`
     * list are handed over one by one, before the rest, with `list` as far as it is known.
     * Without this function, the documents are kept and become the items of `documents`. */
    void (*take)(void *context, const struct node *document, const struct node *list);
    void *context;
    struct node documents;

    const char *cause; /* why it failed; static */
    unsigned line;
    bool over_limit;
};

/* Makes `text` valid UTF-8 without a byte order mark. */
bool doc_decode(struct parse *parse, struct buf *text);
bool doc_parse(struct parse *parse, enum doc_format format, const struct buf *text);
