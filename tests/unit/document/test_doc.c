#include "unit.h"

#include "base/str.h"
#include "document/parse.h"

static void write_node(struct buf *out, const struct node *node, bool with_lines) {
    if (node->key)
        buf_printf(out, "%s=", node->key);
    if (node->kind == NODE_NULL || node->kind == NODE_TEXT) {
        buf_add_str(out, node->text ? node->text : "~");
        if (with_lines)
            buf_printf(out, "@%u", node->line);
        return;
    }
    buf_add_byte(out, node->kind == NODE_MAP ? '{' : '[');
    NODE_EACH(child, node) {
        write_node(out, child, with_lines);
        buf_add_str(out, child->next ? " " : "");
    }
    buf_add_byte(out, node->kind == NODE_MAP ? '}' : ']');
}

static const char *tree_of(enum doc_format format, const char *text, bool with_lines) {
    AUTO_BUF struct buf input = {0};
    AUTO_BUF struct buf out = {0};
    struct parse parse = {0};
    buf_add_str(&input, text);
    if (!doc_parse(&parse, format, &input))
        return str_fmt("error on %u", parse.line);
    write_node(&out, &parse.documents, with_lines);
    return buf_keep(&out);
}

#define SAME(format, text, tree) assert_string_equal(tree_of(format, text, false), tree)

TEST(one_tree_for_every_format) {
    const char *tree = "[{a={b=[1@3 two@4]} c=true@5}]";
    assert_string_equal(tree_of(DOC_YAML, "a:\n b:\n - 1\n - two\nc: true", true), tree);
    assert_string_equal(
        tree_of(DOC_JSON, "{\"a\": /*\n*/ {\"b\": [ //\n1,\n\"two\",]},\n\"c\": true,}", true),
        tree);
    assert_string_equal(tree_of(DOC_TOML, "#\na.b = [\n1, # one\n'two',]\nc = true", true), tree);
}

TEST(yaml_merges_prefer_own_keys_then_earlier_maps) {
    SAME(DOC_YAML, "[&a {x: 1, y: 1}, &b {y: 2, z: 2}, {<<: [*a, *b], x: 3}]",
         "[[{x=1 y=1} {y=2 z=2} {x=3 y=1 z=2}]]");
    SAME(DOC_YAML, "[&a {x: 1}, {'<<': *a}]", "[[{x=1} {<<={x=1}}]]");
    SAME(DOC_YAML, "[&k key, {*k : 'null', b: null}]", "[[key {key=null b=~}]]");
    SAME(DOC_YAML, "&a x\n---\n*a", "error on 3");
}

TEST(escapes_cannot_hide_a_name) {
    SAME(DOC_JSON, "{\"\\u0070id\": \"a\\/\\u00e9\\u0000b\"}", "[{pid=a/\xc3\xa9?b}]");
    SAME(DOC_YAML, "\"\\x70id\\0x\": 1", "[{pid?x=1}]");
    SAME(DOC_TOML, "\"\\U00000070id\" = '\\u0070'", "[{pid=\\u0070}]");
    SAME(DOC_JSON, "\"\\u00", "error on 1");
}

TEST(toml_tables_and_strings) {
    SAME(DOC_TOML, "[[a]]\nx=1\n[a.b]\ny=2\n[[a]]\n[[a.c]]", "[{a=[{x=1 b={y=2}} {c=[{}]}]}]");
    SAME(DOC_TOML, "[a.'b.c']\n[a]\nd = {e.f = 1979-05-27 07:32:00}",
         "[{a={b.c={} d={e={f=1979-05-27 07:32:00}}}}]");
    SAME(DOC_TOML, "a = \"\"\"\nx\\\n  y\"\"\"\"\nb = ''", "[{a=xy\" b=}]");
    SAME(DOC_TOML, "a = 1\na.b = 2", "error on 2");
    SAME(DOC_TOML, "a = 'x' b = 2", "error on 1");
    SAME(DOC_TOML, "a = 1 b = 2", "error on 1");
    SAME(DOC_TOML, "a.b = 1\n[a.c]", "[{a={b=1 c={}}}]");
    SAME(DOC_TOML, "a.b = 1\n[a]", "error on 2");
    SAME(DOC_TOML, "a = {}\n[a.b]", "error on 2");
    SAME(DOC_TOML, "[a.b]\n[a]\nb.c = 1", "error on 3");
}

static void write_each(void *context, const struct node *document, const struct node *list) {
    buf_add_str(context, list ? "item " : "document ");
    write_node(context, document, false);
    buf_add_str(context, "; ");
}

TEST(items_come_one_by_one_and_their_anchors_last) {
    AUTO_BUF struct buf input = {0};
    AUTO_BUF struct buf out = {0};
    buf_add_str(&input, "items: [{a: &a [1]}, {b: 2}, {c: *a}]\nkind: List");
    assert_true(doc_parse(&(struct parse){.take = write_each, .context = &out}, DOC_YAML, &input));
    assert_string_equal(out.data,
                        "item {a=[1]}; item {b=2}; item {c=[1]}; document {items=[] kind=List}; ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_tree_for_every_format),
        cmocka_unit_test(yaml_merges_prefer_own_keys_then_earlier_maps),
        cmocka_unit_test(escapes_cannot_hide_a_name),
        cmocka_unit_test(toml_tables_and_strings),
        cmocka_unit_test(items_come_one_by_one_and_their_anchors_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
