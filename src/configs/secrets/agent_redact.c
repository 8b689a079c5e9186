/* Beyond what redact() finds, these files hand secrets to MCP servers: in variables and headers of
 * any name, and in arguments. */
#include "configs/secrets/agent_redact.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>

#include "base/path.h"
#include "base/text.h"
#include "configs/secrets/redact.h"
#include "configs/secrets/table.h"
#include "document/parse.h"

#define REMOVED "${REMOVED}"
#define STUCK "it holds a secret that berm cannot take out"
#define WORD_ENDS " \t\n\"'&;,(){}"

enum {
    WITHIN_LEAST = 6,
    WITHIN_MAX = 4096, /* how far into a string it looks, which takes more than linear time */
    COMMIT_ID_SIZE = 40,
    RANDOM_LEAST = 16,
    /* json-c takes about 100 bytes for a value, and 800 for an object. */
    JSON_WEIGHT_MAX = 1000000,
    CONTAINER_WEIGHT = 8,
};

static const struct syntax place_for_logins = {"", "", GRAMMAR_JSON, .logins = true};
static const char *const handed_over[] = {"env", "set", "headers", "http_headers", "query_params"};
/* Their text may hold a secret anywhere, as a part of an address too. */
static const char *const server_keys[] = {"command", "args", "url", "httpUrl"};

void json_release(json_object **value) {
    json_object_put(*value);
    *value = NULL;
}

json_object *json_object_in(const char *text, size_t size) {
    size_t weight = 0;
    for (size_t i = 0; i < size; i++)
        weight += text[i] == '{' || text[i] == '[' ? CONTAINER_WEIGHT : text[i] == ',';
    if (weight > JSON_WEIGHT_MAX)
        return NULL;
    json_tokener *tokener = size > 0 && size < INT_MAX ? json_tokener_new_ex(DOC_DEPTH_MAX) : NULL;
    if (!tokener)
        return NULL;
    json_object *value = json_tokener_parse_ex(tokener, text, (int)size);
    bool whole = json_tokener_get_parse_end(tokener) >= size;
    json_tokener_free(tokener);
    if (!whole || !json_object_is_type(value, json_type_object))
        json_release(&value);
    return value;
}

void json_add_to_buf(json_object *value, struct buf *out) {
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    buf_printf(out, "%s\n", json_object_to_json_string_ext(value, style));
}

json_object *json_pick(json_object *object, const strings *keys) {
    json_object *picked = json_object_new_object();
    json_object *value = NULL;
    VEC_EACH (key, keys)
        if (json_object_object_get_ex(object, *key, &value))
            json_object_object_add(picked, *key, json_object_get(value));
    return picked;
}

bool is_toml(const char *text) {
    AUTO_BUF struct buf copy = {0};
    buf_add_str(&copy, text);
    struct parse parse = {.file = ""};
    return doc_decode(&parse, &copy) && doc_parse(&parse, DOC_TOML, &copy);
}

/* "$TOKEN" and "Bearer ${TOKEN}" name a secret, and are none. */
static bool is_reference(const char *value) {
    const char *name = strchr(value, '$');
    if (!name || (name != value && name[-1] != ' '))
        return false;
    name += 1 + (name[1] == '{');
    name += strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    return !*name || str_eq(name, "}");
}

static bool sounds_secret(const char *key, size_t size, const char *value) {
    enum key_kind kind = key_kind_of(key, size, &place_for_logins);
    return kind != KEY_PLAIN && kind != KEY_PROXY && *value && !is_reference(value) &&
           !is_harmless_value(value, kind, &place_for_logins);
}

/* A long run of letters and digits, as no model's or host's name has. */
static bool looks_random(const char *value) {
    size_t letters = 0, digits = 0;
    for (const char *at = value; *value != '/' && *at; at++) {
        if (!isalnum((unsigned char)*at))
            letters = digits = 0;
        else
            ++*(isdigit((unsigned char)*at) ? &digits : &letters);
        if (letters && digits && letters + digits >= RANDOM_LEAST)
            return true;
    }
    return false;
}

/* `--token VALUE`, `--token=VALUE`, `TOKEN=VALUE` and "Authorization: VALUE". */
static void check_argument(const char *previous, const char *word, strings *found) {
    const char *name = word + strspn(word, "-");
    size_t length = strcspn(name, "=: ");
    const char *value = name + length + strspn(name + length, "=: ");
    const char *flag = previous + strspn(previous, "-");
    if (flag != previous && *word != '-' && sounds_secret(flag, strlen(flag), word))
        VEC_PUSH(found, word);
    else if (name[length] != ' ' && sounds_secret(name, length, value))
        VEC_PUSH(found, value);
}

static bool is_one_of(const char *key, const char *const *names, size_t count) {
    while (key && count > 0 && !str_eq(key, names[count - 1]))
        count--;
    return key && count > 0;
}

static void find_handed_over(const struct node *parent, strings *found) {
    bool hands_over = is_one_of(parent->key, handed_over, COUNT(handed_over));
    const char *previous = "";
    NODE_EACH(node, parent) {
        const char *value = node_text(node);
        if (!node_is(node, NODE_TEXT))
            find_handed_over(node, found);
        else if (!node->key && parent->key && str_eq(parent->key, "args"))
            check_argument(previous, value, found);
        else if (node->key && hands_over &&
                 (sounds_secret(node->key, strlen(node->key), value) || looks_random(value)))
            VEC_PUSH(found, value);
        previous = value;
    }
}

/* Only where it ends a string, and starts one or follows a name. False if it is spelt otherwise. */
static bool blank(struct buf *text, const char *secret, const char *instead) {
    AUTO_BUF struct buf out = {0};
    const char *rest = buf_str(text);
    size_t size = strlen(secret);
    for (const char *at = rest; (at = strstr(at, secret)); at++) {
        if (at <= rest || !strchr("\"'=: ", at[-1]) || !at[size] || !strchr("\"'", at[size]))
            continue;
        buf_printf(&out, "%.*s%s", (int)(at - rest), rest, instead);
        rest = at + size;
    }
    bool any = out.size > 0;
    buf_add_str(&out, rest);
    buf_resize(text, 0);
    buf_add(text, out.data, out.size);
    return any;
}

static bool is_commit_id(const char *word) {
    return strlen(word) == COMMIT_ID_SIZE && strspn(word, "0123456789abcdef") == COMMIT_ID_SIZE;
}

/* The size of the secret that starts at `at`, in a command, a header, an address or JSON; or 0. */
static size_t secret_within(const char *text, const char *at, bool in_address) {
    if (at == text || !strchr("/=:\"' ", at[-1]) || strchr("$=:", *at))
        return 0;
    const char *word = keep_copy(at, strcspn(at, in_address ? WORD_ENDS "/?#" : WORD_ENDS));
    if (strlen(word) < WITHIN_LEAST)
        return 0;
    if (at[-1] == '/')
        return in_address && at[-2] != '/' && looks_random(word) && !is_commit_id(word)
                   ? strlen(word)
                   : 0;
    const char *end = at;
    while (end > text && strchr("=:\"' ", end[-1]))
        end--;
    const char *key = end;
    while (key > text && (isalnum((unsigned char)key[-1]) || strchr("_-", key[-1])))
        key--;
    const char *name = keep_copy(key, (size_t)(end - key));
    bool is_named = strcspn(end, "=:") < (size_t)(at - end) && !strchr("/~", *word) &&
                    strcasecmp(word, "bearer") != 0 && sounds_secret(name, strlen(name), word);
    return is_named || strcasecmp(name, "bearer") == 0 ? strlen(word) : 0;
}

static const char *without_secrets_within(const char *text, bool may_be_address) {
    AUTO_BUF struct buf out = {0};
    bool in_address = false;
    for (const char *at = text; *at;) {
        in_address = (in_address && *at != ' ') || (may_be_address && str_after(at, "://"));
        const void *mark = keep_mark();
        size_t size = at - text < WITHIN_MAX ? secret_within(text, at, in_address) : 0;
        keep_release(mark);
        if (size > 0)
            buf_add_str(&out, REMOVED);
        else
            buf_add_byte(&out, *at);
        at += size ?: 1;
    }
    return buf_keep(&out);
}

static const char *as_in_json(const char *text) {
    AUTO_JSON json_object *string = json_object_new_string(text);
    const char *quoted = json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE);
    return keep_copy(quoted + 1, strlen(quoted) - 2);
}

/* JSON is written by json-c, so that is how it is spelt. */
static bool replace(struct buf *text, const char *old, const char *new) {
    return blank(text, as_in_json(old), as_in_json(new)) || blank(text, old, new);
}

/* `done` has the strings that were replaced already. False if one could not be. */
static bool blank_within(const struct node *parent, struct buf *text, strings *done) {
    NODE_EACH(node, parent) {
        const char *key = node->key ?: parent->key;
        bool starts_server = is_one_of(key, server_keys, COUNT(server_keys));
        const char *value = node_text(node);
        if (!node_is(node, NODE_TEXT)) {
            if (!blank_within(node, text, done))
                return false;
        } else if (starts_server || (key && str_eq(key, "allow")) ||
                   is_one_of(parent->key, handed_over, COUNT(handed_over))) {
            const char *clean = without_secrets_within(value, starts_server);
            if (str_eq(clean, value) || strings_have(done, value))
                continue;
            if (!replace(text, value, clean))
                return false;
            VEC_PUSH(done, value);
        }
    }
    return true;
}

static const char *blank_handed_over(enum doc_format format, struct buf *text, bool *redacted) {
    struct parse parse = {.file = ""};
    if (!doc_decode(&parse, text) || !doc_parse(&parse, format, text))
        return str_fmt("it cannot be checked for secrets: line %u: %s", parse.line, parse.cause);
    strings found = {0}, done = {0};
    find_handed_over(&parse.documents, &found);
    VEC_EACH (secret, &found) {
        if (strings_have(&done, *secret))
            continue;
        if (!replace(text, *secret, REMOVED))
            return STUCK;
        VEC_PUSH(&done, *secret);
    }
    *redacted |= done.count > 0;
    struct parse rest = {.file = ""};
    done = (strings){0};
    if (!doc_parse(&rest, format, text) || !blank_within(&rest.documents, text, &done))
        return STUCK;
    *redacted |= done.count > 0;
    return NULL;
}

/* An agent would take a placeholder for the key, and prefer it to the one that was passed. */
static void drop_placeholders(json_object *value) {
    if (json_object_is_type(value, json_type_array))
        for (size_t i = 0; i < json_object_array_length(value); i++)
            drop_placeholders(json_object_array_get_idx(value, i));
    if (!json_object_is_type(value, json_type_object))
        return;
    json_object_object_foreach(value, key, member) {
        const char *text =
            json_object_is_type(member, json_type_string) ? json_object_get_string(member) : "";
        if (is_reference(text) && (strstr(text, REMOVED) || strstr(text, "${CONFIG_TOKEN")))
            json_object_object_del(value, key);
        else
            drop_placeholders(member);
    }
}

static const char *redact_json(const char *path, json_object *object, struct buf *out,
                               bool *redacted) {
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf clean = {0};
    json_add_to_buf(object, &text);
    const char *refusal = blank_handed_over(DOC_JSON, &text, redacted);
    if (refusal)
        return refusal;
    *redacted |= redact_as(&(struct redactor){0}, path, ".json", text.data, text.size, &clean,
                           &(bool){false});
    AUTO_JSON json_object *rest = json_object_in(clean.data, clean.size);
    if (!rest)
        return STUCK;
    drop_placeholders(rest);
    json_add_to_buf(rest, out);
    return NULL;
}

const char *redact_agent_file(const char *path, const strings *keys, const struct buf *text,
                              struct buf *out, bool *redacted) {
    AUTO_BUF struct buf plain = {0};
    buf_add(&plain, buf_str(text), text->size);
    bool is_json = (keys->count > 0 || str_ends(path, ".json")) && text_decode(&plain) == 0;
    AUTO_JSON json_object *object = is_json ? json_object_in(plain.data, plain.size) : NULL;
    *redacted = false;
    if (keys->count > 0) {
        AUTO_JSON json_object *picked = json_pick(object, keys);
        return object ? redact_json(path, picked, out, redacted) : "it is not a JSON object";
    }
    if (object) {
        const char *refusal = redact_json(path, object, out, redacted);
        if (refusal || *redacted)
            return refusal;
        buf_resize(out, 0); /* it keeps its comments, once those are checked too */
    } else if ((is_json || str_ends(path, ".toml")) && *str_trim(buf_str(&plain))) {
        const char *refusal = blank_handed_over(is_json ? DOC_JSON : DOC_TOML, &plain, redacted);
        if (refusal)
            return refusal;
    }
    /* In prose, "token:" is only a word. */
    *redacted |= (str_ends(path, ".md") ? redact_source : redact)(
        &(struct redactor){0}, path, plain.data, plain.size, out, &(bool){false});
    return NULL;
}
