#include "scan/variables.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/path.h"
#include "catalog/host_access.h"

enum {
    VALUE_MAX = 64 << 10,
    NESTING_MAX = 16,
};

struct expanding {
    struct reading *reading;
    const struct node *at;
    struct buf out;
    const char *gap, *source, *veil;
};

size_t variable_name_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static void leave_gap(struct expanding *state, const char *reason) {
    buf_add_str(&state->out, GAP);
    state->gap = state->gap ? state->gap : reason;
}

static const char *find_in(struct expanding *state, const struct variables *variables,
                           const char *name) {
    if (!variables)
        return NULL;
    const char *value = variables->from_environment ? getenv(name) : NULL;
    if (value || (value = find_in(state, variables->stronger, name)))
        return value;
    for (const struct variable *each = variables->latest;
         each && scan_spend(state->reading->scan, state->at, 1); each = each->earlier) {
        if (!str_eq(each->value->key, name) || !each->value->text)
            continue;
        if (!variables->is_script)
            return each->value->text;
        value = value ? GAP : each->value->text;
    }
    return value;
}

/* Places that differ between machines keep their names, which the checks know. */
static const char *symbol_for(const struct reading *reading, const char *name) {
    if (str_eq(name, "HOME") || str_eq(name, "USERPROFILE"))
        return "~";
    if (str_eq(name, "PWD") || str_eq(name, "GITHUB_WORKSPACE"))
        return reading->folder;
    if (str_eq(name, "SSH_AUTH_SOCK") || str_eq(name, "XDG_RUNTIME_DIR"))
        return str_fmt("$%s", name);
    return NULL;
}

static const char *value_of(struct expanding *state, const char *name) {
    const struct variables *variables = state->reading->variables;
    if (!state->source || identity_of_variable(name))
        state->source = name;
    const char *symbol = symbol_for(state->reading, name);
    const char *value =
        symbol && !(variables && variables->is_script) ? NULL : find_in(state, variables, name);
    if (value && strstr(value, GAP))
        state->gap = str_fmt("the value of $%.60s is not known", name);
    else if (value && !state->veil)
        state->veil = name;
    if (!value && !symbol && is_one_of(name, WORDS("UID", "EUID")))
        return "1000"; /* shells do not export it, and any user's will do */
    if (!value && state->reading->dialect == DIALECT_COMPOSE &&
        str_eq(name, "COMPOSE_PROJECT_NAME"))
        return path_name(state->reading->folder);
    return value ? value : symbol;
}

static const char *unset(const char *name) {
    return str_fmt("$%.60s is not set", name);
}

/* The "}" that closes a "${" just before `text`, or NULL. */
static const char *closing_brace(const char *text, const char *end) {
    for (size_t open = 1; text < end; text++) {
        open += *text == '{';
        if (*text == '}' && --open == 0)
            return text;
    }
    return NULL;
}

static void expand_span(struct expanding *state, const char *text, const char *end, unsigned depth);

/* NAME, then perhaps one of - + ? with or without a colon, and more text. */
static void expand_posix(struct expanding *state, const char *text, const char *end,
                         unsigned depth) {
    size_t length = variable_name_length(text);
    const char *name = keep_copy(text, length), *rest = text + length;
    bool colon = rest < end && *rest == ':';
    int operator= rest + colon<end ? rest[colon] : 0;
    if (!length || (rest < end && (!operator|| !strchr("-+?=", operator)))) {
        leave_gap(state, "a ${...} has a form that berm does not know");
        return;
    }
    const char *value = value_of(state, name);
    bool given = value && (*value || !colon || rest == end);
    if (operator== '+') {
        if (given)
            expand_span(state, rest + colon + 1, end, depth + 1);
        else if (!value) /* whoever runs it may well have it set */
            leave_gap(state, unset(name));
    } else if (given) {
        buf_add_str(&state->out, value);
    } else if (operator== '-' || operator== '=') {
        expand_span(state, rest + colon + 1, end, depth + 1);
    } else {
        leave_gap(state, unset(name));
    }
}

static void expand_devcontainer(struct expanding *state, const char *inner) {
    const char *name = str_after(inner, "localEnv:");
    name = name ? name : str_after(inner, "env:");
    const char *project = state->reading->project;
    if (name) {
        const char *fallback = strchrnul(name, ':');
        name = keep_copy(name, (size_t)(fallback - name));
        const char *value = value_of(state, name);
        /* "${localEnv:HOME}${localEnv:USERPROFILE}" means whichever of the two exists. */
        if (value && str_eq(value, "~") && str_ends(buf_str(&state->out), "~"))
            return;
        if (value || *fallback)
            buf_add_str(&state->out, value ? value : fallback + 1);
        else
            leave_gap(state, unset(name));
    } else if (str_eq(inner, "localWorkspaceFolder")) {
        buf_add_str(&state->out, project);
    } else if (str_ends(inner, "WorkspaceFolderBasename")) {
        buf_add_str(&state->out, path_name(project));
    } else if (str_eq(inner, "containerWorkspaceFolder")) {
        buf_printf(&state->out, "/workspaces/%s", path_name(project));
    } else if (str_eq(inner, "devcontainerId")) {
        buf_add_str(&state->out, "id");
    } else {
        leave_gap(state, str_fmt("${%.*s} is not known", (int)variable_name_length(inner), inner));
    }
}

/* GitHub's ${{ ... }} */
static void expand_expression(struct expanding *state, const char *inner) {
    size_t length =
        strspn(inner, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    const char *name = keep_copy(inner, length), *secret = str_after(name, "secrets.");
    if (str_eq(inner, "github.workspace") && state->reading->folder) {
        buf_add_str(&state->out, state->reading->folder);
        return;
    }
    if (str_eq(name, "github.token") ||
        (secret && (!state->source || identity_of_variable(secret))))
        state->source = secret ? secret : "GITHUB_TOKEN";
    leave_gap(state, str_fmt("${{ %.60s%s }} is only known when the job runs", name,
                             inner[length] ? "..." : ""));
}

/* `text` is at a "$". Returns where to go on. */
static const char *expand_dollar(struct expanding *state, const char *text, const char *end,
                                 unsigned depth) {
    enum dialect dialect = state->reading->dialect;
    size_t bare = dialect == DIALECT_DEVCONTAINER ? 0 : variable_name_length(text + 1);
    if (bare) {
        expand_posix(state, text + 1, text + 1 + bare, depth);
        return text + 1 + bare;
    }
    if (text[1] != '{') {
        buf_add_byte(&state->out, '$');
        return text + 1 + (text[1] == '$' && dialect != DIALECT_DEVCONTAINER);
    }
    const char *close = closing_brace(text + 2, end);
    if (!close || depth == NESTING_MAX)
        leave_gap(state, close ? "${...} is nested deeper than 16 levels" : "a ${ is never closed");
    else if (text[2] == '{')
        expand_expression(state, str_trim(keep_copy(text + 3, (size_t)(close - text - 4))));
    else if (dialect == DIALECT_DEVCONTAINER)
        expand_devcontainer(state, keep_copy(text + 2, (size_t)(close - text - 2)));
    else
        expand_posix(state, text + 2, close, depth);
    return close ? close + 1 : end;
}

static void expand_span(struct expanding *state, const char *text, const char *end,
                        unsigned depth) {
    while (text < end && state->out.size <= VALUE_MAX) {
        if (*text == '$')
            text = expand_dollar(state, text, end, depth);
        else
            buf_add_byte(&state->out, *text++);
    }
}

bool is_unrendered(const char *text) {
    const char *dollar = strchr(text, '$');
    return strstr(text, "{{") ||
           (dollar && (isalpha((unsigned char)dollar[1]) || dollar[1] == '{' || dollar[1] == '('));
}

struct expansion expand(struct reading *reading, const struct node *node) {
    if (!node || node->kind == NODE_NULL)
        return (struct expansion){0};
    if (node->kind != NODE_TEXT) {
        malformed(reading, node, "text");
        return (struct expansion){0};
    }
    size_t length = strlen(node->text);
    if (!scan_spend(reading->scan, node, 1 + length))
        return (struct expansion){0};
    if (reading->dialect == DIALECT_LITERAL)
        return (struct expansion){.node = node};
    if (reading->dialect == DIALECT_TEMPLATE)
        return (struct expansion){.node = node,
                                  .gap =
                                      is_unrendered(node->text)
                                          ? str_fmt("%s holds a placeholder that is not rendered",
                                                    node->key ? node->key : "an item")
                                          : NULL};
    struct expanding state = {.reading = reading, .at = node, .veil = node->veil};
    expand_span(&state, node->text, node->text + length, 0);
    if (state.out.size > VALUE_MAX) {
        buf_resize(&state.out, 0);
        leave_gap(&state, "a value is over the limit of 64 KiB");
    }
    if (!state.gap && strstr(buf_str(&state.out), GAP))
        state.gap = "it takes a command's output or a script's argument, and berm runs nothing";
    if (!state.gap && str_after(node->text, "{{"))
        state.gap = "it holds a placeholder that is not rendered";
    scan_spend(reading->scan, node, state.out.size);
    struct node *value = node_saying(node, buf_keep(&state.out));
    value->veil = state.veil;
    buf_free(&state.out);
    return (struct expansion){value, state.gap, state.source};
}

void variables_set(struct variables *variables, const struct node *value) {
    struct variable *variable = keep_alloc(sizeof(*variable));
    *variable = (struct variable){value, variables->latest};
    variables->latest = variable;
}

void variables_add(struct reading *reading, struct variables *variables, const struct node *map) {
    const struct variables *outer = reading->variables;
    reading->variables = variables;
    NODE_EACH(line, map) {
        const struct node *value = expand(reading, line).node;
        if (value)
            variables_set(variables, value);
    }
    reading->variables = outer;
}

/* `text` is past the "=". Returns the end of the value. */
static const char *read_env_value(const char *text, struct buf *value) {
    text += strspn(text, " \t");
    char quote = *text == '"' || *text == '\'' ? *text++ : '\n';
    for (; *text && *text != quote; text++) {
        if (quote == '\n' && *text == '#' && isspace((unsigned char)text[-1]))
            break;
        bool escaped = *text == '\\' && quote != '\n' && text[1] &&
                       (text[1] == quote || (quote == '"' && strchr("\\$", text[1])));
        text += escaped;
        if (*text == '$' && (escaped || quote == '\''))
            buf_add_byte(value, '$');
        buf_add_byte(value, *text);
    }
    return text;
}

const struct node *env_file_parse(const char *file, const char *text) {
    struct node *map = keep_alloc(sizeof(*map)), **end = &map->first;
    *map = (struct node){.kind = NODE_MAP, .file = file, .line = 1};
    for (unsigned line = 1; *text;) {
        const char *at = text + strspn(text, " \t"), *exported = str_after(at, "export ");
        at = exported ? exported + strspn(exported, " \t") : at;
        size_t length = variable_name_length(at);
        const char *rest = at + length + strspn(at + length, " \t\r");
        if (length && strchr("=:\n", *rest)) {
            *end = keep_alloc(sizeof(**end));
            **end = (struct node){.key = keep_copy(at, length), .file = file, .line = line};
            if (*rest == '=' || *rest == ':') {
                AUTO_BUF struct buf value = {0};
                rest = read_env_value(rest + 1, &value);
                (*end)->kind = NODE_TEXT;
                (*end)->text = str_trim(buf_str(&value));
            }
            end = &(*end)->next;
        }
        rest = strchrnul(rest, '\n');
        for (rest += *rest != '\0'; text < rest; text++)
            line += *text == '\n';
    }
    return map;
}
