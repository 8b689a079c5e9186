/* Takes the secrets out of a launcher's command line, and out of what it prints. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/path.h"
#include "checks/rules.h"
#include "configs/secrets/options.h"
#include "configs/secrets/table.h"
#include "verify/trial/launcher.h"

enum {
    SECRET_LEAST = 6,
    SECRET_NAME_MAX = 128,
    SCRIPT_DEPTH = 4,
};

#define HIDDEN "[secret]"
#define WORD_ENDS " \t\n;&|()"

/* What launcher_text has hidden, since a launcher may repeat its words. */
static strings hidden_words;

/* A launcher may also repeat a part: one word of a phrase, or the password of a login. */
static const char *hide(const char *secret) {
    strings parts = str_split(secret, ' ');
    VEC_PUSH(&parts, secret);
    if (strchr(secret, ':'))
        VEC_PUSH(&parts, strchr(secret, ':') + 1);
    VEC_EACH (part, &parts)
        if (strlen(*part) >= SECRET_LEAST && !str_eq(*part, HIDDEN))
            strings_add_once(&hidden_words, *part);
    return HIDDEN;
}

/* The length of the value at `at`, if it follows a secret's name and "=" in `text`; else 0. */
static size_t assigned_length(const char *text, const char *at) {
    if (at == text || at[-1] != '=')
        return 0;
    const char *name = at - 1;
    while (name > text && at - name < SECRET_NAME_MAX &&
           (isalnum((unsigned char)name[-1]) || strchr("_-", name[-1])))
        name--;
    size_t length = strcspn(at, " \t\n");
    if (*at == '\'' || *at == '"')
        length = 1 + strcspn(at + 1, *at == '"' ? "\"" : "'");
    else if (name > text && name[-1] == '\'')
        length = strcspn(at, "'");
    const char *value = keep_copy(at, length);
    bool sure = false;
    return variable_secret(keep_copy(name, (size_t)(at - 1 - name)), value, &sure) ? length : 0;
}

static const char *without_known(const char *text, bool assignments_too) {
    strings secrets = {0};
    VEC_EACH (word, &hidden_words)
        VEC_PUSH(&secrets, *word);
    bool sure = false;
    for (char **assignment = environ; *assignment; assignment++) {
        const char *value = strchrnul(*assignment, '=');
        const char *name = keep_copy(*assignment, (size_t)(value - *assignment));
        if (strlen(value) > SECRET_LEAST && variable_secret(name, value + 1, &sure))
            VEC_PUSH(&secrets, value + 1);
    }
    AUTO_BUF struct buf out = {0};
    for (const char *at = text; *at;) {
        size_t length = token_shape_length(at) ?: assignments_too ? assigned_length(text, at) : 0;
        VEC_EACH (secret, &secrets)
            if (str_after(at, *secret) && strlen(*secret) > length)
                length = strlen(*secret);
        buf_add(&out, length ? HIDDEN : at, length ? strlen(HIDDEN) : 1);
        at += length ? length : 1;
    }
    return buf_keep(&out);
}

const char *without_secrets(const char *text) {
    return without_known(text, true);
}

/* What follows an option like curl's -u in the same word; NULL if the word is none. */
static const char *after_login_option(const char *word) {
    const char *rest = NULL;
    const struct secret_option *option = secret_option_at(word, &rest, NULL, NULL);
    return option && option->takes == TAKES_LOGIN ? rest : NULL;
}

static bool names_a_secret(const char *name, const char *value) {
    bool sure = false;
    /* With -u, an engine takes a numeric user and group, and curl a login. */
    const char *joined = after_login_option(name);
    if (joined && !*joined && !str_ends(name, "creds"))
        return strchr(value, ':') && strlen(strchr(value, ':')) > SECRET_LEAST &&
               !isdigit((unsigned char)*value) && *value != '$';
    return fnmatch("--*creds", name, 0) == 0 || strcasecmp(name, "bearer") == 0 ||
           str_eq(name, "Basic") || variable_secret(name, value, &sure);
}

static bool is_secret_header(const char *name, const char *value) {
    bool sure = false;
    return strcasestr(name, "authorization") || strcasecmp(name, "cookie") == 0 ||
           (*value != '/' && !strchr(name, '/') && variable_secret(name, NULL, &sure));
}

/* NAME=VALUE, also after an option's own "="; "Header: value"; or a value that follows its name. */
static const char *word_without_secret(const char *word, const char *before) {
    bool follows_name = word[0] != '-' && !str_eq(before, "--secret") && !strpbrk(before, "= ");
    bool has_own_name = strchr(word, '=') && names_a_secret("", word);
    if (follows_name && !has_own_name && names_a_secret(before, word))
        return hide(word);
    const char *joined = after_login_option(word);
    if (joined && !strchr("= ", *joined) && names_a_secret("-u", joined))
        return str_fmt("%.*s%s", (int)(joined - word), word, hide(joined));
    for (const char *name = word, *end = NULL; *(end = name + strcspn(name, "=: ")) && *end != ' ';
         name = end + 1) {
        const char *key = keep_copy(name, (size_t)(end - name));
        const char *value = end + 1 + strspn(end + 1, " ");
        if (*end == '=' ? names_a_secret(key, value) : is_secret_header(key, value))
            return str_fmt("%.*s%s", (int)(value - word), word, hide(value));
    }
    return !strpbrk(word, WORD_ENDS) && names_a_secret("", word) ? hide(word) : word;
}

/* Takes one word off a script, and returns it without its quotes. */
static const char *take_shell_word(const char **script) {
    AUTO_BUF struct buf word = {0};
    const char *at = *script;
    for (char quote = 0; *at && (quote || !strchr(WORD_ENDS, *at)); at++) {
        if (*at == '\\' && at[1] && quote != '\'')
            buf_add_byte(&word, *++at);
        else if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '\'' || *at == '"'))
            quote = *at;
        else
            buf_add_byte(&word, *at);
    }
    *script = at;
    return buf_keep(&word);
}

/* Any word may be a script, whose words may be scripts. */
// NOLINTNEXTLINE(misc-no-recursion): SCRIPT_DEPTH bounds it
static const char *script_without_secrets(const char *script, const char *before, unsigned depth) {
    bool is_script = fnmatch("-*c", before, 0) == 0 && before[1] != '-';
    const char *whole = is_script ? script : word_without_secret(script, before);
    if (whole != script || (!is_script && !strpbrk(script, WORD_ENDS "'\"")))
        return whole;
    if (depth == SCRIPT_DEPTH)
        return HIDDEN;
    AUTO_BUF struct buf out = {0};
    before = "";
    for (const char *at = script; *at;) {
        if (strchr(WORD_ENDS, *at)) {
            buf_add_byte(&out, *at++);
            continue;
        }
        const char *start = at;
        const char *word = take_shell_word(&at);
        const char *clean = script_without_secrets(word, before, depth + 1);
        if (str_eq(clean, word))
            buf_add(&out, start, (size_t)(at - start));
        else
            buf_add_str(&out, strchr(clean, ' ') ? str_shell_word(clean) : clean);
        before = word;
    }
    return buf_keep(&out);
}

const char *launcher_text(const strings *words) {
    strings clean = {0};
    for (size_t i = 0; i < words->count; i++)
        VEC_PUSH(&clean, script_without_secrets(words->at[i], i ? words->at[i - 1] : "", 0));
    /* A second pass, since a value may appear before the word that shows it to be a secret. */
    VEC_EACH (word, &clean) {
        const char *text = without_known(*word, false);
        *word = strchr(text, ' ') || !*text ? str_shell_word(text) : text;
    }
    return strings_join(&clean, " ");
}
