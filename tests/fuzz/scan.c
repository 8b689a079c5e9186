/* A file for `berm scan`, then a file that it refers to. json-c is the second opinion on JSON. */
#include "scan/agents/agents.h"
#include "scan/kubernetes/accounts.h"
#include "scan/readers.h"
#include "verdict.h"

static const char *const names[] = {
    "pod.yaml",
    "config.json",
    "compose.yaml",
    ".devcontainer/devcontainer.json",
    ".github/workflows/ci.yml",
    ".claude/settings.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".gemini/.env",
    ".mcp.json",
    ".srt-settings.json",
    "unknown",
};

static void require_same(const struct node *ours, json_object *theirs) {
    size_t count = 0;
    if (json_object_is_type(theirs, json_type_object)) {
        REQUIRE(ours->kind == NODE_MAP);
        json_object_object_foreach(theirs, key, value) {
            const struct node *last = NULL; /* json-c keeps only that one */
            NODE_EACH(member, ours) {
                last = str_eq(member->key, key) ? member : last;
            }
            REQUIRE(last);
            require_same(last, value);
        }
    } else if (json_object_is_type(theirs, json_type_array)) {
        NODE_EACH(item, ours) {
            require_same(item, json_object_array_get_idx(theirs, count++));
        }
        REQUIRE(ours->kind == NODE_LIST && count == json_object_array_length(theirs));
    } else if (json_object_is_type(theirs, json_type_string)) {
        REQUIRE(ours->kind == NODE_TEXT && str_eq(ours->text, json_object_get_string(theirs)));
    } else {
        REQUIRE(ours->kind == (theirs ? NODE_TEXT : NODE_NULL));
    }
}

/* Where both accept a text. berm replaces NULs and surrogates, so those are left out. */
static void compare_json(struct reader file) {
    AUTO_BUF struct buf text = {0};
    struct parse parse = {0};
    buf_add(&text, file.at, file.left);
    if (!doc_decode(&parse, &text) || strstr(buf_str(&text), "\\u0000") ||
        strcasestr(buf_str(&text), "\\ud") || !doc_parse(&parse, DOC_JSON, &text))
        return;
    json_object *theirs = json_tokener_parse(buf_str(&text));
    if (theirs && parse.documents.first)
        require_same(parse.documents.first, theirs);
    json_object_put(theirs);
}

void fuzz(struct reader input) {
    struct written_report written;
    report_begin(&written, take_format(&input));
    const char *name = TAKE_ONE_OF(&input, names);
    struct reader file = take_part(&input);
    if (str_ends(name, ".json"))
        compare_json(file);

    struct scan scan = scan_for(&written);
    struct source source = source_named(&scan, name);
    pretend_files(file, input);
    scan_file(&scan, &source, false);
    claude_finish(&scan);
    accounts_finish(&scan);
    buf_free(&scan.taken);
    report_end(&written);
}
