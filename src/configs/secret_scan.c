#include "configs/secret_scan.h"

#include <ctype.h>
#include <strings.h>

#include "base/str.h"
#include "base/text.h"
#include "git/config.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define NAME_CHARS "abcdefghijklmnopqrstuvwxyz_" CAPITALS DIGITS
#define LINE_ENDS "\r\n"
#define URL_ENDS " \t\r\n\"`<>\\"

enum {
    USER_NAME_MAX = 20,
    USERINFO_MAX = 8192,
    VALUE_MAX = 16384,
    KEY_PREFIX_MAX = 512,
    JOINED_WORD_MAX = 256,
    WORK_PER_BYTE = 4,
    WORK_SPARE = 2048, /* so that one dense line does not cut a small file short */
};

struct scanner {
    const char *text;
    const struct syntax *syntax;
    const char *line;    /* where this line starts */
    const char *content; /* ...and its first word, past any comment mark */
    bool is_inner;       /* of a piece that another scan passes over */
    bool in_comment;
    bool in_aliases;  /* git's [alias], where the user makes up the keys */
    bool after_curl;  /* on this line */
    const char *done; /* the end of the last finding */
    findings found;
    size_t work; /* bytes read ahead so far */
};

/* A value as written, without its quotes. */
struct value {
    const char *start, *end;
    char quote;
};

static findings scan(const char *text, const struct syntax *syntax, bool is_inner);

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static bool is_word_char(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '-';
}

/* Pasted text brings no-break and zero-width spaces, which tools trim like any other. */
static const char *skip_blanks(const char *at) {
    for (;;) {
        at += strspn(at, " \t\f\v");
        uint32_t code = 0;
        size_t length = *at & 0x80 ? utf8_next(at, strnlen(at, 4), &code) : 0;
        bool blank = code == 0xa0 || (code >= 0x2000 && code <= 0x200f) || code == 0x202f ||
                     code == 0x3000 || code == 0xfeff;
        if (!length || !blank)
            return at;
        at += length;
    }
}

static const char *line_end(const char *at) {
    return at + strcspn(at, LINE_ENDS);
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

static struct value quoted_value(const char *at) {
    char quote = *at;
    char triple[] = {quote, quote, quote, '\0'};
    if (str_after(at, triple)) {
        const char *start = at + 3 + strspn(at + 3, LINE_ENDS);
        const char *end = strstr(start, triple);
        return (struct value){start, end ? end : line_end(start), quote};
    }
    const char *end = at + 1;
    while (*end && *end != quote && end < at + VALUE_MAX) {
        bool escaped = *end == '\\' && end[1] && quote != '\'';
        /* A quote that is never closed ends with its line. */
        if (is_one_of(*end, LINE_ENDS) && !is_one_of(end[strspn(end, LINE_ENDS)], " \t"))
            break;
        end += escaped ? 2 : 1;
    }
    return (struct value){at + 1, *end == quote ? end : line_end(at), quote};
}

/* A YAML scalar on the lines below its key. A nested mapping or list is not one. */
static struct value value_below(const struct scanner *scanner, const char *at) {
    struct value value = {0};
    for (const char *line = line_end(at); *line && !scanner->in_comment; line = line_end(line)) {
        line += strspn(line, LINE_ENDS);
        const char *first = skip_blanks(line);
        const char *end = line_end(first);
        if (first == end || *first == '#')
            continue;
        if (first - line <= scanner->content - scanner->line)
            break;
        bool block = is_one_of(*at, "|>");
        if (!value.start && !block && is_one_of(*first, "\"'"))
            return quoted_value(first);
        if (!block && (end[-1] == ':' || str_after(first, "- ") || is_one_of(*first, "[{") ||
                       memmem(first, (size_t)(end - first), ": ", 2)))
            break;
        value = (struct value){value.start ? value.start : first, end, 0};
    }
    return value;
}

static struct value read_value(const struct scanner *scanner, const char *at, bool leads) {
    enum grammar grammar = scanner->syntax->grammar;
    if (is_code(scanner->syntax)) {
        at += strspn(at, " \t\r\n");
        return is_one_of(*at, "\"'`") ? quoted_value(at) : (struct value){0};
    }
    if (grammar == GRAMMAR_YAML && (*at == '&' || str_after(at, "!!")) &&
        at[strcspn(at, " \r\n")] == ' ')
        at = skip_blanks(at + strcspn(at, " "));
    if (!leads && str_after(at, "\\\""))
        return (struct value){at + 2, at + 2 + strcspn(at + 2, "\\\"\r\n"), '"'};
    /* In git, a quote in mid-line may be the one that closes the whole value. */
    if (*at == '\'' || (*at == '"' && (leads || grammar != GRAMMAR_GIT)))
        return quoted_value(at);
    if (!leads)
        return (struct value){at, at + strcspn(at, *at == '$' ? ";,&" URL_ENDS : ";,&}'" URL_ENDS),
                              0};
    const char *after_mark = skip_blanks(at + strspn(at, "|>+-"));
    if (grammar != GRAMMAR_GIT && (!*after_mark || strchr("#\r\n", *after_mark)) && *at != '#')
        return value_below(scanner, at);
    if (grammar == GRAMMAR_YAML && *at == '#')
        return value_below(scanner, at);
    if (grammar != GRAMMAR_INI && grammar != GRAMMAR_GIT && is_one_of(*at, "[{*"))
        return (struct value){0};
    struct value more = grammar == GRAMMAR_YAML ? value_below(scanner, at) : (struct value){0};
    return (struct value){at, more.start ? more.end : line_end(at), 0};
}

/* Leaves "Name:" and "Bearer" in place, so that the placeholder stands for the token alone. */
static const char *past_scheme(const char *at, const char *end, enum key_kind key) {
    static const char *const schemes[] = {"basic ", "bearer ", "token "};
    const char *colon = key == KEY_HEADER ? memchr(at, ':', (size_t)(end - at)) : NULL;
    at = colon ? skip_blanks(colon + 1) : at;
    ARRAY_EACH (scheme, schemes)
        if (strncasecmp(at, *scheme, strlen(*scheme)) == 0)
            at = skip_blanks(at + strlen(*scheme));
    return at < end ? at : end;
}

/* The value without escapes, or without the comment that follows a bare one. */
static const char *as_read(const struct scanner *scanner, struct value value) {
    AUTO_BUF struct buf out = {0};
    enum grammar grammar = scanner->syntax->grammar;
    for (const char *at = value.start; at < value.end; at++) {
        bool ini = grammar == GRAMMAR_INI || grammar == GRAMMAR_GIT;
        if (!value.quote && at > value.start &&
            (ini ? is_one_of(*at, "#;") : *at == '#' && is_one_of(at[-1], " \t")))
            break;
        if (value.quote == '"' && *at == '\\' && is_one_of(at[1], "\\\"/"))
            at++;
        buf_add_byte(&out, *at);
    }
    return str_trim(buf_str(&out));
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
                             : read_value(scanner, at, leads);
    if (!value.start)
        return NULL;
    if (key == KEY_HEADER && !leads && !value.quote)
        value.end = value.start + strcspn(value.start, "\"'\\" LINE_ENDS);
    scanner->work += (size_t)(value.end - word);
    const char *scheme = value.start;
    value.start = past_scheme(value.start, value.end, key);
    if (!leads && !value.quote && value.start == value.end && scheme < value.end) {
        value.start = skip_blanks(value.end); /* the bare word was only the scheme */
        value.end = value.start + strcspn(value.start, "'" URL_ENDS);
    }
    struct finding finding = finding_at(scanner, value.start, value.end);
    finding.value = as_read(scanner, value);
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

static void spell_git_setting(const char *text, const struct git_setting *setting,
                              struct buf *out) {
    const char *name = text + setting->start;
    buf_printf(out, "%.*s = \"", (int)strspn(name, NAME_CHARS "-"), name);
    for (const char *at = setting->value; *at; at++) {
        if (strchr("\\\"\n", *at))
            buf_add_byte(out, '\\');
        buf_add_byte(out, *at == '\n' ? 'n' : *at);
    }
    buf_add_byte(out, '"');
}

void respell_git_secrets(const char *text, const struct syntax *syntax, struct buf *out) {
    git_settings settings = {0};
    git_config_parse(text, strlen(text), &settings);
    size_t copied = 0;
    VEC_EACH (setting, &settings) {
        size_t gap = setting->start - setting->header_end;
        bool shares_line = setting->header_end && !memchr(text + setting->header_end, '\n', gap);
        bool plain = setting->start + strcspn(text + setting->start, "\"\\\r\n") >= setting->end;
        /* Lone carriage returns end lines for the scan, though not for git. */
        if (!setting->value || strchr(setting->value, '\r') || (plain && !shares_line))
            continue;
        AUTO_BUF struct buf line = {0};
        AUTO_BUF struct buf written = {0};
        spell_git_setting(text, setting, &line);
        buf_add(&written, text + setting->start, setting->end - setting->start);
        if (!scan_secrets(line.data, syntax).count && !scan_secrets(written.data, syntax).count)
            continue;
        buf_add(out, text + copied, setting->start - copied);
        buf_printf(out, "%s%s", shares_line ? "\n\t" : "", line.data);
        copied = setting->end;
    }
    buf_add_str(out, text + copied);
}
