/* JSON with comments and trailing commas, and any number of documents. json-c reads the same, but
 * keeps no line numbers and drops a repeated key unseen. */
#include "base/str.h"
#include "document/build.h"

struct json {
    struct build *build;
    const char *at;
    unsigned line;
    struct buf text;
};

static bool broken(struct json *json, const char *cause) {
    return build_fail(json->build, json->line, *json->at ? cause : "the JSON ends too early");
}

static bool skip_blank(struct json *json) {
    for (;;) {
        const char *end = json->at + strspn(json->at, " \t\r\n");
        if (end[0] == '/' && end[1] == '/') {
            end = strchrnul(end, '\n');
        } else if (end[0] == '/' && end[1] == '*') {
            end = strstr(end + 2, "*/");
            if (!end)
                return broken(json, "a comment is never closed");
            end += 2;
        }
        if (end == json->at)
            return true;
        for (; json->at < end; json->at++)
            json->line += *json->at == '\n';
    }
}

static const char *read_quoted(struct json *json) {
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    buf_resize(&json->text, 0);
    for (json->at++;;) {
        size_t plain = strcspn(json->at, "\"\\\n");
        buf_add(&json->text, json->at, plain);
        json->at += plain;
        if (*json->at == '"') {
            json->at++;
            return build_text(buf_str(&json->text), json->text.size);
        }
        if (*json->at != '\\') {
            broken(json, "a string is never closed");
            return NULL;
        }
        const char *escape = json->at[1] ? strchr(escapes, json->at[1]) : NULL;
        if (escape) {
            buf_add_byte(&json->text, meanings[escape - escapes]);
        } else if (json->at[1] != 'u' || !add_escaped_code(&json->text, json->at + 2, 4)) {
            broken(json, "a string has an unknown escape");
            return NULL;
        }
        json->at += escape ? 2 : 6;
    }
}

static const char *read_bare(struct json *json) {
    static const char *const words[] = {"true", "false", "null"};
    size_t length = strspn(json->at, "-0123456789") ? strspn(json->at, "+-.0123456789eE") : 0;
    ARRAY_EACH (word, words)
        if (strncasecmp(json->at, *word, strlen(*word)) == 0)
            length = strlen(*word);
    if (length == 0) {
        broken(json, "expected a JSON value");
        return NULL;
    }
    json->at += length;
    return keep_copy(json->at - length, length);
}

static bool read_value(struct json *json, const char *key, unsigned line);

static bool read_member(struct json *json) {
    unsigned line = json->line;
    if (*json->at != '"')
        return broken(json, "expected a key in double quotes");
    const char *key = read_quoted(json);
    if (!key || !skip_blank(json))
        return false;
    if (*json->at != ':')
        return broken(json, "expected ':' after a key");
    json->at++;
    return skip_blank(json) && read_value(json, key, line);
}

static bool read_children(struct json *json, char closer) {
    for (json->at++; skip_blank(json);) {
        if (*json->at == closer) {
            json->at++;
            build_close(json->build);
            return true;
        }
        bool read = closer == '}' ? read_member(json) : read_value(json, NULL, json->line);
        if (!read || !skip_blank(json))
            return false;
        if (*json->at == ',')
            json->at++;
        else if (*json->at != closer)
            return broken(json, closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
    }
    return false;
}

static bool read_value(struct json *json, const char *key, unsigned line) {
    char first = *json->at;
    if (first == '{' || first == '[')
        return build_add(json->build, first == '{' ? NODE_MAP : NODE_LIST, key, line) &&
               read_children(json, first == '{' ? '}' : ']');
    const char *text = first == '"' ? read_quoted(json) : read_bare(json);
    bool null = first == 'n' || first == 'N';
    struct node *node =
        text ? build_add(json->build, null ? NODE_NULL : NODE_TEXT, key, line) : NULL;
    if (node && !null)
        node->text = text;
    return node;
}

bool parse_json(struct build *build, const struct buf *text) {
    struct json json = {.build = build, .at = buf_str(text), .line = 1};
    while (skip_blank(&json) && *json.at) {
        build_begin_document(build);
        if (!read_value(&json, NULL, json.line))
            break;
        build_end_document(build);
    }
    buf_free(&json.text);
    return !build->parse->cause;
}
