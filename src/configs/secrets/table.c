#include "configs/secrets/table.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "base/path.h"
#include "configs/secrets/redact.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum {
    SECRET_LEAST = 4,
    PRIVATE_KEY_MAX = 16384,
};

/* The first match counts. */
static const struct syntax syntaxes[] = {
    {"*npmrc", "NPM_TOKEN", GRAMMAR_INI, true, true},
    {"*/pnpm/rc", "NPM_TOKEN", GRAMMAR_INI, true, true},
    {"*.yarnrc.yml", "NPM_TOKEN", GRAMMAR_YAML, true, true},
    {"*.yarnrc", "NPM_TOKEN", GRAMMAR_INI, true, false},
    {"*bunfig.toml", "NPM_TOKEN", GRAMMAR_TOML, true, false},
    {"*pip.conf", "PIP_TOKEN", GRAMMAR_INI, true, false},
    {"*pip.ini", "PIP_TOKEN", GRAMMAR_INI, true, false},
    {"*.pypirc", "PIP_TOKEN", GRAMMAR_INI, true, false},
    {"*uv.toml", "PIP_TOKEN", GRAMMAR_TOML, true, false},
    {"*pyproject.toml", "PIP_TOKEN", GRAMMAR_TOML, false, false},
    {"*cargo/config", "CARGO_TOKEN", GRAMMAR_TOML, true, false},
    {"*cargo/config.toml", "CARGO_TOKEN", GRAMMAR_TOML, true, false},
    {"*Cargo.toml", "CARGO_TOKEN", GRAMMAR_TOML, false, false},
    {"*Cargo.lock", "CARGO_TOKEN", GRAMMAR_TOML, false, false},
    {"*/go/env", "GO_TOKEN", GRAMMAR_INI, true, false},
    {"*.bundle/config", "CONFIG_TOKEN", GRAMMAR_YAML, true, false},
    {"*/config", "GIT_TOKEN", GRAMMAR_GIT, true, false},
    {"config", "GIT_TOKEN", GRAMMAR_GIT, true, false},
    {"*config.worktree", "GIT_TOKEN", GRAMMAR_GIT, true, false},
    {"*gitconfig", "GIT_TOKEN", GRAMMAR_GIT, true, false},
    {"*.gitmodules", "GIT_TOKEN", GRAMMAR_GIT, true, false},
    {"*.toml", "CONFIG_TOKEN", GRAMMAR_TOML, false, false},
};

static const struct syntax json = {"", "CONFIG_TOKEN", GRAMMAR_JSON, false, false};
static const struct syntax code = {"", "CONFIG_TOKEN", GRAMMAR_CODE, false, false};
static const struct syntax other = {"", "CONFIG_TOKEN", GRAMMAR_YAML, false, false};
const struct syntax source_syntax = {"", "CONFIG_TOKEN", GRAMMAR_SOURCE, false, false};

static const char *const code_endings[] = {
    ".json", ".jsonc", ".json5", ".js", ".cjs", ".mjs", ".jsx", ".ts",
    ".cts",  ".mts",   ".tsx",   ".py", ".pyi", ".rs",  ".go",
};

static const char *const login_files[] = {
    ".npmrc",   ".yarnrc", ".yarnrc.yml", "bunfig.toml", ".bunfig.toml",
    "pip.conf", "pip.ini", ".pypirc",     "uv.toml",
};

enum fit {
    ENDING,    /* the key ends so */
    LAST_WORD, /* ...at a word's start: "db_pass" but not "bypass" */
    WHOLE,
};

/* Keys are compared in lower case, without '-' and '_'. The first match counts. */
static const struct {
    const char *word;
    enum fit fit;
    enum key_kind kind;
    bool logins_only;
} key_words[] = {
    {"signingkey", ENDING, KEY_PLAIN, false}, /* git's names a key, and is none */
    {"password", WHOLE, KEY_PHRASE, false},    {"passphrase", ENDING, KEY_PHRASE, false},
    {"secret", WHOLE, KEY_PHRASE, false},      {"token", ENDING, KEY_SECRET, false},
    {"password", ENDING, KEY_SECRET, false},   {"passwd", ENDING, KEY_SECRET, false},
    {"secret", ENDING, KEY_SECRET, false},     {"apikey", ENDING, KEY_SECRET, false},
    {"accesskey", ENDING, KEY_SECRET, false},  {"secretkey", ENDING, KEY_SECRET, false},
    {"privatekey", ENDING, KEY_SECRET, false}, {"authkey", ENDING, KEY_SECRET, false},
    {"licensekey", ENDING, KEY_SECRET, false}, {"encryptionkey", ENDING, KEY_SECRET, false},
    {"authident", ENDING, KEY_SECRET, false},  {"authorization", ENDING, KEY_SECRET, false},
    {"smtppass", ENDING, KEY_SECRET, false},   {"pass", LAST_WORD, KEY_SECRET, false},
    {"auth", WHOLE, KEY_SECRET, false},        {"auth", LAST_WORD, KEY_SECRET, true},
    {"pwd", LAST_WORD, KEY_SECRET, true},      {"pat", LAST_WORD, KEY_SECRET, true},
    {"key", LAST_WORD, KEY_SECRET, true},      {"otp", WHOLE, KEY_SECRET, true},
    {"cookie", ENDING, KEY_SECRET, true},      {"extraheader", ENDING, KEY_HEADER, false},
    {"proxy", ENDING, KEY_PROXY, false},
};

static const char *const switches[] = {"true", "false", "null", "none", "yes", "no",
                                       "on",   "off",   "0",    "1",    "~"};

static const char *const harmless_words[] = {
    "error", "warn",   "warning", "info",   "always", "never",    "allow",    "deny",
    "auto",  "latest", "next",    "string", "ignore", "readonly", "writable", "required",
};

static const char *const harmless_starts[] = {
    "workspace:", "npm:", "file:", "link:", "catalog:", "github:", "portal:",
    "patch:",     "./",   "../",   "~/",    "src/",     "<",
};

static const struct {
    const char *prefix;
    size_t least; /* characters after the prefix */
    const char *alphabet;
} shapes[] = {
#define WORD LOWER UPPER DIGITS "_"
    {"ghp_", 20, WORD},
    {"gho_", 20, WORD},
    {"ghu_", 20, WORD},
    {"ghs_", 20, WORD},
    {"ghr_", 20, WORD},
    {"github_pat_", 20, WORD},
    {"glpat-", 16, WORD "-."},
    {"gldt-", 16, WORD "-"},
    {"glrt-", 16, WORD "-"},
    {"npm_", 30, LOWER UPPER DIGITS},
    {"pypi-Ag", 30, WORD "-"},
    {"xoxb-", 16, WORD "-"},
    {"xoxp-", 16, WORD "-"},
    {"xapp-", 16, WORD "-"},
    {"sk-", 30, WORD "-"},
    {"sk_live_", 16, WORD},
    {"rk_live_", 16, WORD},
    {"sk_test_", 16, WORD},
    {"hf_", 30, LOWER UPPER DIGITS},
    {"AKIA", 16, UPPER DIGITS},
    {"ASIA", 16, UPPER DIGITS},
    {"AIza", 35, WORD "-"},
    {"AKCp", 40, WORD},
    {"dckr_pat_", 20, WORD "-"},
    {"dop_v1_", 40, WORD},
    {"hvs.", 24, WORD "-"},
    {"sntrys_", 40, WORD "+/="},
    {"eyJhbGci", 30, WORD "-."},
};

static bool has_code_ending(const char *name) {
    ARRAY_EACH (ending, code_endings)
        if (str_ends(name, *ending))
            return true;
    return false;
}

const struct syntax *syntax_of(const char *path, const char *text, size_t size) {
    ARRAY_EACH (row, syntaxes)
        if (fnmatch(row->pattern, path, FNM_CASEFOLD) == 0)
            return row;
    /* `.eslintrc` and its like are JSON or YAML. */
    size_t at = 0;
    while (at < size && (unsigned char)(text[at] - '!') > '~' - '!')
        at++;
    bool braced = at < size && (text[at] == '{' || text[at] == '/') && !strstr(path, "ignore");
    if (has_code_ending(path))
        return strstr(path_name(path), ".json") ? &json : &code;
    return braced ? &json : &other;
}

bool redact_wants(const char *name) {
    ARRAY_EACH (known, login_files)
        if (strcasecmp(path_name(name), *known) == 0)
            return true;
    return false;
}

static bool is_joint(char c) {
    return c == '-' || c == '_';
}

/* Where `word` starts if `key` ends with it, or NULL. */
static const char *ending_at(const char *key, size_t size, const char *word) {
    const char *at = key + size;
    for (size_t left = strlen(word); left > 0;) {
        if (at == key)
            return NULL;
        if (!is_joint(*--at) && (*at | 0x20) != word[--left])
            return NULL;
    }
    return at;
}

enum key_kind key_kind_of(const char *key, size_t size, const struct syntax *syntax) {
    /* TOKEN_2 is a token too. */
    while (size > 0 && (isdigit((unsigned char)key[size - 1]) || is_joint(key[size - 1])))
        size--;
    ARRAY_EACH (row, key_words) {
        const char *at = ending_at(key, size, row->word);
        if (!at || (row->logins_only && !syntax->logins))
            continue;
        bool whole = at == key || (at == key + 1 && *key == '_');
        bool word = whole || is_joint(at[-1]) ||
                    (isupper((unsigned char)at[0]) && islower((unsigned char)at[-1]));
        if (row->fit == ENDING || (row->fit == WHOLE ? whole : word))
            return row->kind;
    }
    return KEY_PLAIN;
}

static bool is_version(const char *value) {
    const char *number = value + strspn(value, "^~<>=!v ");
    size_t digits = strspn(number, DIGITS "x*");
    return digits > 0 && digits <= 4 && strchr(". ,", number[digits]) && strlen(value) < 32;
}

/* Python's "package.module:function". */
static bool is_entry_point(const char *value) {
    const char *colon = value + strspn(value, LOWER "_.");
    return *colon == ':' && memchr(value, '.', (size_t)(colon - value)) &&
           !colon[1 + strspn(colon + 1, LOWER "_")];
}

bool is_harmless_value(const char *value, enum key_kind key, const struct syntax *syntax) {
    ARRAY_EACH (word, switches)
        if (strcasecmp(value, *word) == 0)
            return true;
    if (syntax->logins)
        return syntax->grammar == GRAMMAR_GIT && value[0] == '!' && strchr(value, ' '); /* alias */
    ARRAY_EACH (word, harmless_words)
        if (strcasecmp(value, *word) == 0)
            return true;
    ARRAY_EACH (start, harmless_starts)
        if (str_after(value, *start))
            return true;
    return strlen(value) < SECRET_LEAST || is_entry_point(value) || is_version(value) ||
           has_code_ending(value) || strstr(value, "://") ||
           (key != KEY_PHRASE && strchr(value, ' '));
}

static size_t private_key_length(const char *text) {
    const char *label = str_after(text, "-----BEGIN ");
    if (!label || !memmem(label, strspn(label, UPPER DIGITS " "), "PRIVATE KEY", 11))
        return 0;
    const char *last = memmem(label, strnlen(label, PRIVATE_KEY_MAX), "-----END ", 9);
    if (!last)
        return (size_t)(label - text) + strspn(label, WORD " +/=-\\\r\n");
    last += strlen("-----END ");
    last += strspn(last, UPPER DIGITS " ");
    return (size_t)(last - text) + strspn(last, "-");
}

size_t token_shape_length(const char *text) {
    if (text[0] == '-')
        return private_key_length(text);
    ARRAY_EACH (shape, shapes) {
        const char *rest = text[0] == shape->prefix[0] ? str_after(text, shape->prefix) : NULL;
        size_t length = rest ? strspn(rest, shape->alphabet) : 0;
        /* A long name in lower case, such as a CSS class, is not random enough. */
        bool wordy = rest && strspn(rest, LOWER "-") >= length && memchr(rest, '-', length);
        if (length >= shape->least && !wordy)
            return (size_t)(rest - text) + length;
    }
    return 0;
}
