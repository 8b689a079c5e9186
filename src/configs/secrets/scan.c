#include "configs/secrets/scan.h"

#include <ctype.h>
#include <strings.h>

#include "configs/secrets/scanner.h"

enum {
    USER_NAME_MAX = 20,
    USERINFO_MAX = 8192,
    KEY_PREFIX_MAX = 512,
    JOINED_WORD_MAX = 256,
    WORK_PER_BYTE = 4,
    WORK_SPARE = 2048, /* so that one dense line does not cut a small file short */
};

static findings scan(const char *text, const struct syntax *syntax, bool is_inner);

static bool is_word_char(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '-';
}

static void start_line(struct scanner *scanner, const char *line) {
    const char *first = skip_blanks(line);
    bool code = is_code(scanner->syntax);
    scanner->line = line;
    scanner->in_comment = code ? str_after(first, "//") != NULL : is_one_of(*first, "#;");
    scanner->content = scanner->in_comment ? first + strspn(first, "#;/ \t") : first;
    scanner->after_curl = false;
    /* A second header may follow on the same line. */
    if (scanner->syntax->grammar == GRAMMAR_GIT && *first == '[')
        scanner->in_aliases = strncasecmp(first, "[alias]", 7) == 0 &&
                              first[1 + strcspn(first + 1, "[" LINE_ENDS)] != '[';
}

/* The name in "${NAME}", "$NAME" and their like, "" if it has a fallback or is some other
 * template, and NULL for a literal. */
static const char *variable_in(const char *value) {
    const char *name = str_after(value, "${");
    if (name) {
        size_t length = strspn(name, NAME_CHARS);
        const char *rest = name + length;
        if (str_eq(rest, "}"))
            return keep_copy(name, length);
        bool fallback = (*rest == '-' || str_after(rest, ":-")) && !str_ends(rest, "-}");
        return !fallback && str_ends(value, "}") ? "" : NULL;
    }
    if (value[0] == '$' && !value[1 + strspn(value + 1, CAPITALS "_" DIGITS)] &&
        (strchr(value, '_') || !strpbrk(value, DIGITS)))
        return "";
    return str_after(value, "$(") || str_after(value, "{{") || str_after(value, "{env:") ||
                   str_after(value, "%(")
               ? ""
               : NULL;
}

/* Records a secret, or a variable that would stop its tool if unset. Returns where to go on. */
static const char *add(struct scanner *scanner, struct finding finding) {
    const char *variable = variable_in(finding.value);
    if (variable && (!*variable || !scanner->syntax->expands || scanner->in_comment))
        return NULL;
    if (!*finding.value || scanner->text + finding.cut.start < scanner->done)
        return NULL;
    finding.variable = variable;
    finding.in_comment = scanner->in_comment;
    VEC_PUSH(&scanner->found, finding);
    return scanner->done = scanner->text + finding.cut.end;
}

static struct finding finding_at(const struct scanner *scanner, const char *start,
                                 const char *end) {
    struct span span = {(size_t)(start - scanner->text), (size_t)(end - scanner->text)};
    return (struct finding){span, span, .value = keep_copy(start, (size_t)(end - start))};
}

/* The '@' that ends a URL's user and password, or NULL. */
static const char *userinfo_end(struct scanner *scanner, const char *start) {
    const char *found = NULL;
    const char *colon = NULL;
    for (const char *at = start; *at && !strchr(URL_ENDS, *at) && at < start + USERINFO_MAX; at++) {
        scanner->work++;
        if (*at == '@')
            found = at;
        if (*at == ':' && !colon)
            colon = at;
        if (!strchr(found && colon && colon < found ? "/'," : "/?#',", *at))
            continue;
        /* Before any '@', these belong to a password only if what follows the colon is no port. */
        bool port = colon && colon + 1 + strspn(colon + 1, DIGITS) == at;
        if (found || !colon || port || *start == '[' || colon[1] == '$' || str_after(at, "//"))
            break;
    }
    return found;
}

static bool is_plain_word(const char *word, size_t length) {
    return length < 16 && strspn(word, "abcdefghijklmnopqrstuvwxyz.-_") >= length;
}

/* A user without a password is often a token. Plain words, and an owner that the path repeats,
 * are names. */
static bool is_user_name(const char *user, const char *end) {
    size_t length = (size_t)(end - user);
    const char *path = end + strcspn(end, "/" URL_ENDS);
    if (*path == '/' && strncmp(path + 1, user, length) == 0 && path[1 + length] == '/')
        return true;
    return is_plain_word(user, length);
}

static const char *scan_userinfo(struct scanner *scanner, const char *user, bool ssh) {
    const char *end = userinfo_end(scanner, user);
    if (!end)
        return NULL;
    const char *colon = memchr(user, ':', (size_t)(end - user));
    struct finding finding;
    if (!colon || colon + 1 == end || str_after(colon, ":x-oauth-basic@")) {
        const char *user_end = colon ? colon : end;
        if (!token_shape_length(user) && (ssh || (!colon && is_user_name(user, user_end))))
            return NULL;
        finding = finding_at(scanner, user, user_end);
    } else {
        size_t length = (size_t)(colon - user);
        bool named = length < USER_NAME_MAX || *user == '$' || memchr(user, '@', length) ||
                     memmem(user, length, "%40", 3);
        finding = finding_at(scanner, named ? colon + 1 : user, end);
    }
    finding.cut = (struct span){(size_t)(user - scanner->text), (size_t)(end + 1 - scanner->text)};
    finding.in_url = true;
    return add(scanner, finding);
}

static const char *scan_url(struct scanner *scanner, const char *colon) {
    const char *user = str_after(colon, "://");
    user = user ? user : str_after(colon, ":\\/\\/");
    bool ssh = colon - scanner->text >= 3 && strncasecmp(colon - 3, "ssh", 3) == 0;
    return user ? scan_userinfo(scanner, user, ssh) : NULL;
}

/* Whether the word is the line's own key, as in `//host/:_authToken` or `export TOKEN`. */
static bool leads_line(const struct scanner *scanner, const char *word) {
    const char *first = str_after(scanner->content, "export ");
    first = first ? first : scanner->content;
    if (word - first > KEY_PREFIX_MAX || is_code(scanner->syntax))
        return false;
    for (; first < word; first++)
        if (strchr(" \t={,?", *first) || (*first == '[' && first == scanner->content))
            return false;
    return true;
}

/* Where the value after a key starts, or NULL if the word is no key. */
static const char *past_separator(const struct scanner *scanner, const char *word, const char *end,
                                  bool leads) {
    bool is_argument = word - scanner->text >= 2 && word[-2] == '(' && *end == word[-1];
    const char *at = end + is_one_of(*end, "\"'");
    at += str_after(at, "[]") ? 2 : *at == ']' && at > end;
    const char *mark = skip_blanks(at);
    if (is_code(scanner->syntax))
        mark += strspn(mark, " \t\r\n");
    /* A fallback: `env.TOKEN || "..."`, `getenv("TOKEN", "...")`. */
    if (scanner->syntax->grammar == GRAMMAR_CODE && isupper((unsigned char)end[-1]) &&
        (str_after(mark, "||") || str_after(mark, "??") || (*mark == ',' && is_argument)))
        return skip_blanks(mark + 1 + (*mark != ','));
    if (*mark == '=')
        return is_one_of(mark[1], "=>") ? NULL : skip_blanks(mark + 1);
    /* A bare colon also joins the halves of a refspec, a port or a script's name. */
    if (*mark == ':' && (at > end || is_one_of(mark[1], " \t\r\n\"'`") ||
                         (leads && !memchr(mark, '=', strcspn(mark, "\r\n") / 2))))
        return skip_blanks(mark + 1);
    /* Yarn 1 puts only a space between them. */
    bool spaced = leads && mark > at && scanner->syntax->logins;
    return spaced && (!scanner->in_comment || *mark == '"' || (at > end && *mark != '\n')) ? mark
                                                                                           : NULL;
}

static const char *scan_key(struct scanner *scanner, const char *word, const char *end) {
    const struct syntax *syntax = scanner->syntax;
    char before = word > scanner->text ? word[-1] : '\n';
    if (scanner->in_aliases && !scanner->in_comment && word == scanner->content)
        return NULL;
    if (!is_one_of(*skip_blanks(end), "=:\"'[|?") && !syntax->logins)
        return NULL;
    enum key_kind key = key_kind_of(word, (size_t)(end - word), syntax);
    /* After a slash it names a package or a rule. */
    if (key == KEY_PLAIN || (before == '/' && !syntax->logins))
        return NULL;
    bool leads = leads_line(scanner, word);
    const char *at = past_separator(scanner, word, end, leads);
    if (!at)
        return NULL;
    if (key == KEY_PROXY)
        return scan_userinfo(scanner, at + is_one_of(*at, "\"'"), true);
    /* `?token=...` in a URL, or `--token=...` in a command. */
    bool inline_word = *end == '=' && (is_one_of(before, "?&") || *word == '-' ||
                                       syntax->grammar == GRAMMAR_JSON ||
                                       (before == ':' && *word == '_' && !leads));
    struct value value = inline_word && !leads && !is_one_of(*at, "\"'")
                             ? (struct value){at, at + strcspn(at, "&'" URL_ENDS), 0}
                             : value_at(scanner, at, leads);
    if (!value.start)
        return NULL;
    if (key == KEY_HEADER && !leads && !value.quote)
        value.end = value.start + strcspn(value.start, "\"'\\" LINE_ENDS);
    scanner->work += (size_t)(value.end - word);
    const char *scheme = value.start;
    value.start = value_past_scheme(value.start, value.end, key);
    if (!leads && !value.quote && value.start == value.end && scheme < value.end) {
        value.start = skip_blanks(value.end); /* the bare word was only the scheme */
        value.end = value.start + strcspn(value.start, "'" URL_ENDS);
    }
    struct finding finding = finding_at(scanner, value.start, value.end);
    finding.value = value_as_read(scanner, value);
    finding.quote = value.quote;
    bool prose = scanner->in_comment && !value.quote && *skip_blanks(end) != '=' &&
                 strchr(finding.value, ' ');
    if (prose || is_harmless_value(finding.value, key, syntax) ||
        (value.quote == '`' && strstr(finding.value, "${")))
        return NULL;
    const char *rest = skip_blanks(value.end + strspn(value.end, "\"'"));
    finding.whole_line = leads && !is_one_of(*rest, ",}]");
    finding.key_start = (size_t)(word - scanner->text);
    /* The scan goes on after the value, so a secret before it has to go with it: in a comment, an
     * anchor or a header's name. */
    if (!scanner->is_inner && scan(keep_copy(at, (size_t)(value.start - at)), syntax, true).count) {
        if (variable_in(finding.value))
            return NULL;
        finding.secret.start = finding.cut.start =
            (size_t)(at - scanner->text) + (value.quote && *at == value.quote);
    }
    return add(scanner, finding);
}

/* Where the login starts if the word is curl's `-u` or a form of it, or NULL. */
static const char *past_login_option(const char *word, const char *end) {
    const char *at = str_after(word, "--user") ?: str_after(word, "--proxy-user");
    if (at)
        return at == end ? skip_blanks(at + (*at == '=')) : NULL;
    if (*word != '-')
        return NULL;
    at = word + 1 + strspn(word + 1, "fiksSLv"); /* switches that are often joined to it */
    return is_one_of(*at, "uU") ? skip_blanks(at + 1) : NULL;
}

static const char *scan_login(struct scanner *scanner, const char *user) {
    user += str_after(user, "\\\"") != NULL;
    const char *ends = *user == '\''  ? "'" LINE_ENDS
                       : *user == '"' ? "\"" LINE_ENDS
                                      : " \t;\"'`" LINE_ENDS;
    user += is_one_of(*user, "\"'");
    const char *end = user + strcspn(user, ends);
    end -= end > user && end[-1] == '\\';
    scanner->work += (size_t)(end - user);
    const char *colon = memchr(user, ':', (size_t)(end - user));
    size_t length = colon ? (size_t)(colon - user) : 0;
    if (!colon || (colon + 1 == end && is_plain_word(user, length)))
        return NULL;
    bool user_is_token =
        colon + 1 == end || str_after(colon, ":x-oauth-basic") || token_shape_length(user);
    return add(scanner,
               finding_at(scanner, user_is_token ? user : colon + 1, end - (colon + 1 == end)));
}

/* What a word says about the value after it. */
static const char *scan_name(struct scanner *scanner, const char *word, const char *end) {
    if (scanner->syntax->grammar == GRAMMAR_SOURCE)
        return NULL;
    scanner->after_curl = scanner->after_curl || str_after(word, "curl") == end;
    const char *login = scanner->after_curl ? past_login_option(word, end) : NULL;
    return login ? scan_login(scanner, login) : scan_key(scanner, word, end);
}

static const char *scan_word(struct scanner *scanner, const char *word) {
    const char *end = word;
    while (is_word_char(*end))
        end++;
    size_t length = end - word >= 3 ? token_shape_length(word) : 0;
    const char *start = word;
    /* It may be joined to another word, as in token_ghp_... */
    for (const char *at = word + 1; !length && at < end && end - word < JOINED_WORD_MAX; at++)
        if (at[-1] == '_' || at[-1] == '-')
            length = token_shape_length(start = at);
    const char *next = length ? add(scanner, finding_at(scanner, start, start + length))
                              : scan_name(scanner, word, end);
    return next ? next : end;
}

static findings scan(const char *text, const struct syntax *syntax, bool is_inner) {
    struct scanner scanner = {.text = text, .syntax = syntax, .is_inner = is_inner, .done = text};
    size_t size = strlen(text);
    start_line(&scanner, text);
    for (const char *at = text; *at;) {
        const char *next = NULL;
        /* Only a file made to stall berm gets here. What is not read does not go in. */
        if (scanner.work > size * WORK_PER_BYTE + WORK_SPARE) {
            struct finding rest = finding_at(&scanner, at, text + size);
            rest.in_comment = true;
            VEC_PUSH(&scanner.found, rest);
            break;
        }
        if (*at == '\n' || *at == '\r')
            start_line(&scanner, at + 1);
        else if (*at == ':')
            next = scan_url(&scanner, at);
        else if (is_word_char(*at))
            next = scan_word(&scanner, at);
        else if (str_after(at, "\\n"))
            next = at + 2;
        at = next ? next : at + 1;
    }
    return scanner.found;
}

findings scan_secrets(const char *text, const struct syntax *syntax) {
    return scan(text, syntax, false);
}
