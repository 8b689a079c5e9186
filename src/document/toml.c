/* TOML 1.1. Numbers and dates stay text. Debian has no C library for it. */
#include "base/str.h"
#include "document/build.h"

#define BARE_KEY "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

struct toml {
    struct build *build;
    const char *at;
    unsigned line;
    size_t steps; /* spent looking for keys */
    struct buf text;
};

static void *broken(struct toml *toml, const char *cause) {
    build_fail(toml->build, toml->line, cause);
    return NULL;
}

static bool eat(struct toml *toml, const char *word) {
    const char *rest = str_after(toml->at, word);
    if (rest)
        toml->at = rest;
    return rest;
}

static void skip_space(struct toml *toml) {
    toml->at += strspn(toml->at, " \t\r");
}

static void skip_lines(struct toml *toml) {
    for (;; toml->line++) {
        skip_space(toml);
        if (*toml->at == '#')
            toml->at = strchrnul(toml->at, '\n');
        if (!eat(toml, "\n"))
            return;
    }
}

static bool read_escape(struct toml *toml, bool long_form) {
    static const char escapes[] = "\"\\befnrt", meanings[] = "\"\\\b\033\f\n\r\t";
    char letter = *toml->at;
    if (long_form && toml->at[strspn(toml->at, " \t\r")] == '\n') {
        for (; *toml->at && strchr(" \t\r\n", *toml->at); toml->at++)
            toml->line += *toml->at == '\n';
        return true;
    }
    const char *escape = letter ? strchr(escapes, letter) : NULL;
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (escape)
        buf_add_byte(&toml->text, meanings[escape - escapes]);
    else if (!digits || !add_escaped_code(&toml->text, toml->at + 1, digits))
        return broken(toml, "a string has an unknown escape");
    toml->at += 1 + digits;
    return true;
}

static const char *read_quoted(struct toml *toml) {
    const char quote[] = {*toml->at, 0}, triple[] = {*quote, *quote, *quote, 0};
    bool long_form = eat(toml, triple);
    if (!long_form)
        toml->at++;
    else if (eat(toml, "\n") || eat(toml, "\r\n"))
        toml->line++;
    buf_resize(&toml->text, 0);
    /* Up to two quotes may stand just before the closing three. */
    while (long_form ? !str_after(toml->at, triple) || toml->at[3] == *quote
                     : *toml->at != *quote) {
        char byte = *toml->at;
        if (!byte || (byte == '\n' && !long_form))
            return broken(toml, "a string is never closed");
        toml->at++;
        toml->line += byte == '\n';
        if (byte != '\\' || *quote == '\'')
            buf_add_byte(&toml->text, byte);
        else if (!read_escape(toml, long_form))
            return NULL;
    }
    toml->at += long_form ? 3 : 1;
    return build_text(buf_str(&toml->text), toml->text.size);
}

static struct node *new_node(struct toml *toml, const char *key, size_t depth) {
    if ((depth > DOC_DEPTH_MAX && !build_too_deep(toml->build, toml->line)) ||
        !build_count(toml->build, toml->line, 1))
        return NULL;
    struct node *node = keep_alloc(sizeof(*node));
    *node = (struct node){.key = key, .file = toml->build->parse->file, .line = toml->line};
    return node;
}

/* The member with this key, which is NODE_NULL if it is new. Without a key, the end of a list. */
static struct node **find(struct toml *toml, struct node *parent, const char *key) {
    struct node **link = &parent->first;
    for (; *link && !(key && str_eq((*link)->key, key)); link = &(*link)->next)
        toml->steps++;
    if (toml->steps < 50 * (size_t)DOC_NODES_MAX)
        return link;
    build_refuse(toml->build, toml->line, "a table is over the limit of about 10,000 keys");
    return NULL;
}

/* Follows a dotted key from `table`. What it names is NODE_NULL if it is new. */
static struct node *read_key(struct toml *toml, struct node *table, size_t *depth, bool in_header) {
    for (;;) {
        skip_space(toml);
        size_t length = strspn(toml->at, BARE_KEY);
        if (!length && *toml->at != '"' && *toml->at != '\'')
            return broken(toml, "expected a key");
        const char *key = length ? keep_copy(toml->at, length) : read_quoted(toml);
        toml->at += length;
        struct node **link = key ? find(toml, table, key) : NULL;
        ++*depth;
        if (!link || (!*link && !(*link = new_node(toml, key, *depth))))
            return NULL;
        table = *link;
        skip_space(toml);
        if (!eat(toml, "."))
            return table;
        if (table->kind == NODE_NULL)
            table->kind = NODE_MAP;
        if (table->kind == NODE_LIST && in_header && !(table->traits & NODE_INLINE))
            for (table = table->first, ++*depth; table->next; toml->steps++)
                table = table->next;
        if (table->kind != NODE_MAP || table->traits & NODE_INLINE)
            return broken(toml, "a key is both a value and a table");
        if (!in_header && table->traits == NODE_SEALED)
            return broken(toml, "a table is given twice");
        table->traits |= in_header ? 0 : NODE_SEALED | NODE_DOTTED;
    }
}

static bool read_pair(struct toml *toml, struct node *table, size_t depth);
static bool read_value(struct toml *toml, struct node *node, size_t depth);

static bool read_children(struct toml *toml, struct node *node, size_t depth) {
    const char *closer = node->kind == NODE_MAP ? "}" : "]";
    struct node **end = &node->first;
    for (skip_lines(toml); !eat(toml, closer); skip_lines(toml)) {
        if (node->kind == NODE_MAP) {
            if (!read_pair(toml, node, depth))
                return false;
        } else {
            if (!(*end = new_node(toml, NULL, depth + 1)) || !read_value(toml, *end, depth + 1))
                return false;
            end = &(*end)->next;
        }
        skip_lines(toml);
        if (!eat(toml, ",") && *toml->at != *closer)
            return broken(toml, *closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
    }
    return true;
}

static bool read_value(struct toml *toml, struct node *node, size_t depth) {
    char first = *toml->at;
    node->traits |= NODE_SEALED | NODE_INLINE;
    node->kind = first == '{' ? NODE_MAP : first == '[' ? NODE_LIST : NODE_TEXT;
    if (eat(toml, "{") || eat(toml, "["))
        return read_children(toml, node, depth);
    if (first == '"' || first == '\'')
        return (node->text = read_quoted(toml));
    static const char *const words[] = {"true", "false", "inf", "nan"};
    size_t length = strcspn(toml->at, ",]}#\r\n");
    node->text = str_trim(keep_copy(toml->at, length));
    toml->at += length;
    ARRAY_EACH (word, words)
        if (strcasecmp(node->text, *word) == 0)
            return true;
    return (strspn(node->text, "+-0123456789") &&
            !node->text[strspn(node->text, BARE_KEY "+.: ")]) ||
           broken(toml, "expected a value; text needs quotes");
}

static bool read_pair(struct toml *toml, struct node *table, size_t depth) {
    struct node *node = read_key(toml, table, &depth, false);
    if (!node)
        return false;
    if (node->kind != NODE_NULL)
        return broken(toml, "a key is given twice");
    if (!eat(toml, "="))
        return broken(toml, "expected '=' after a key");
    skip_space(toml);
    return read_value(toml, node, depth);
}

static struct node *read_header(struct toml *toml, struct node *root, size_t *depth) {
    bool repeats = eat(toml, "[");
    *depth = 1;
    struct node *table = read_key(toml, root, depth, true);
    if (!table)
        return NULL;
    if (!eat(toml, repeats ? "]]" : "]"))
        return broken(toml, "expected ']' after a table's name");
    enum node_kind kind = repeats ? NODE_LIST : NODE_MAP;
    if ((table->kind != NODE_NULL && table->kind != kind) || table->traits & NODE_SEALED)
        return broken(toml, "a table is given twice");
    table->kind = kind;
    if (repeats) {
        struct node **end = find(toml, table, NULL);
        if (!end || !(table = *end = new_node(toml, NULL, ++*depth)))
            return NULL;
        table->kind = NODE_MAP;
    }
    table->traits |= NODE_SEALED;
    return table;
}

bool parse_toml(struct build *build, const struct buf *text) {
    struct toml toml = {.build = build, .at = buf_str(text), .line = 1};
    build_begin_document(build);
    struct node *root = build_add(build, NODE_MAP, NULL, 1), *table = root;
    size_t depth = 1;
    for (skip_lines(&toml); table && *toml.at && !build->parse->cause; skip_lines(&toml)) {
        if (eat(&toml, "["))
            table = read_header(&toml, root, &depth);
        else
            read_pair(&toml, table, depth);
        skip_space(&toml);
        if (!strchr("#\n", *toml.at))
            broken(&toml, "expected the end of the line");
    }
    buf_free(&toml.text);
    if (!build->parse->cause)
        build_end_document(build);
    return !build->parse->cause;
}
