/* TOML: a tree that is written out again, in inline tables, reads back the same. */
#include "document/parse.h"
#include "fuzz.h"

static void write_string(const char *text, struct buf *out) {
    buf_add_byte(out, '"');
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            buf_printf(out, "\\u%04x", *text);
        else
            buf_add_byte(out, *text);
    buf_add_byte(out, '"');
}

static void write_members(const struct node *parent, unsigned depth, struct buf *out) {
    REQUIRE(depth <= DOC_DEPTH_MAX);
    NODE_EACH(node, parent) {
        REQUIRE(node->kind != NODE_NULL && node->line > 0);
        REQUIRE((node->key != NULL) == (parent->kind == NODE_MAP));
        if (node->key) {
            write_string(node->key, out);
            buf_add_byte(out, '=');
        }
        if (node->kind == NODE_TEXT) {
            write_string(node->text, out);
        } else {
            buf_add_byte(out, node->kind == NODE_MAP ? '{' : '[');
            write_members(node, depth + 1, out);
            buf_add_byte(out, node->kind == NODE_MAP ? '}' : ']');
        }
        buf_add_byte(out, depth > 0 ? ',' : '\n');
    }
}

static bool rewrite(const struct buf *text, struct buf *out) {
    struct parse parse = {.file = "a.toml"};
    struct buf exact = as_buf(reader_over(text->data, text->size));
    if (!doc_parse(&parse, DOC_TOML, &exact)) {
        REQUIRE(parse.cause && parse.line > 0 && parse.line <= text->size + 1);
        return false;
    }
    write_members(parse.documents.first, 0, out);
    return true;
}

void fuzz(struct reader input) {
    AUTO_BUF struct buf text = {0}, once = {0}, twice = {0};
    buf_add(&text, input.at, input.left);
    if (doc_decode(&(struct parse){0}, &text) && rewrite(&text, &once))
        REQUIRE(rewrite(&once, &twice) && str_eq(buf_str(&once), buf_str(&twice)));
}
