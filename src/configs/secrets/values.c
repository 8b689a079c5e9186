/* Finds where the value after a key starts and ends, in each grammar. */
#include <strings.h>

#include "configs/secrets/scanner.h"

enum {
    VALUE_MAX = 16384
};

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

struct value value_at(const struct scanner *scanner, const char *at, bool leads) {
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

const char *value_past_scheme(const char *at, const char *end, enum key_kind key) {
    static const char *const schemes[] = {"basic ", "bearer ", "token "};
    const char *colon = key == KEY_HEADER ? memchr(at, ':', (size_t)(end - at)) : NULL;
    at = colon ? skip_blanks(colon + 1) : at;
    ARRAY_EACH (scheme, schemes)
        if (strncasecmp(at, *scheme, strlen(*scheme)) == 0)
            at = skip_blanks(at + strlen(*scheme));
    return at < end ? at : end;
}

const char *value_as_read(const struct scanner *scanner, struct value value) {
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
