#include "supervisor/log/scrub.h"

#include <ctype.h>
#include <strings.h>
#include <sys/param.h>

#include "audit/log/fields.h"
#include "base/path.h"
#include "configs/secrets/options.h"
#include "configs/secrets/table.h"

#define STARS "***"
#define VALUE_ENDS " \t\r\n\"'&;,|<>()`"

enum {
    SCANNED_MAX = 2 * FIELD_TEXT_MAX,
    WORDS_BACK = 64, /* how far a program's name is looked for */
    BYTES_BACK = 512,
    TOKEN_LEAST = 12,
};

static const struct mask *granted;
static struct mask lowered; /* a secret that was put in a host name has lost its capitals */

void scrub_begin(const struct mask *mask, const strings *secrets) {
    granted = mask;
    lowered = (struct mask){0};
    VEC_EACH (secret, secrets) {
        char *lower = keep_copy(*secret, strlen(*secret));
        for (char *at = lower; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        if (!str_eq(lower, *secret))
            mask_add(&lowered, lower);
    }
}

static bool is_name_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-';
}

static bool is_word(const char *text, size_t size, const char *word) {
    return size == strlen(word) && strncasecmp(text, word, size) == 0;
}

static bool is_scheme(const char *text, size_t size) {
    return is_word(text, size, "bearer") || is_word(text, size, "basic") ||
           is_word(text, size, "token");
}

static bool names_a_secret(const char *text, size_t size) {
    static const struct syntax arguments = {.grammar = GRAMMAR_INI};
    size_t dashes = strspn(text, "-");
    if (dashes >= size)
        return false;
    enum key_kind kind = key_kind_of(text + dashes, size - dashes, &arguments);
    size_t stem = size > strlen("cookie") ? size - strlen("cookie") : 0;
    return kind == KEY_SECRET || kind == KEY_PHRASE || is_word(text + stem, size - stem, "cookie");
}

static bool is_secret_flag(const char *text, size_t size) {
    return size > 2 && text[0] == '-' && !str_after(text, "--no-") && names_a_secret(text, size);
}

/* A place in one of a command's arguments. */
struct place {
    const char *const *words;
    size_t index;
    const char *before; /* the argument before it, or NULL */
    const char *text, *at;
};

/* In a script, the program stands in the same command; else it is an earlier argument. */
static bool follows_program(const void *context, const char *program) {
    const struct place *place = context;
    for (const char *at = place->at; at > place->text; at--) {
        if (place->at - at > BYTES_BACK || strchr(";|&", at[-1]))
            return false;
        if ((at - 1 == place->text || !is_name_byte(at[-2])) && str_after(at - 1, program))
            return true;
    }
    for (size_t back = 1; back <= place->index && back <= WORDS_BACK; back++)
        if (str_after(path_name(place->words[place->index - back]), program))
            return true;
    return false;
}

struct stretch {
    const char *start;
    size_t size;
};

/* `whole`: the value is all the rest, since a shell has split the words already. */
static struct stretch value_at(const char *text, bool whole) {
    text += strspn(text, " ");
    size_t scheme = strcspn(text, " ");
    if (text[scheme] && is_scheme(text, scheme))
        text += scheme + 1;
    if (whole)
        return (struct stretch){text, strlen(text)};
    text += text[0] == '\\' && text[1] == '"';
    if (*text == '"' || *text == '\'')
        return (struct stretch){
            text + 1, text[1] == '$' ? 0 : (size_t)(strchrnul(text + 1, *text) - text - 1)};
    if (*text == '$' || str_after(text, "--"))
        return (struct stretch){text, 0};
    return (struct stretch){text, strcspn(text, VALUE_ENDS)};
}

/* A shell's word, with its quotes. */
static size_t shell_word_size(const char *text) {
    const char *at = text;
    while (*at && (!strchr(VALUE_ENDS, *at) || strchr("\"'", *at))) {
        const char *closing = strchr("\"'", *at) ? strchr(at + 1, *at) : NULL;
        at = (closing ?: at) + 1;
    }
    return (size_t)(at - text);
}

/* The password of NAME:PASSWORD. A long name with none is a token. */
static struct stretch password_at(const char *text, bool whole) {
    text += strspn(text, " \t");
    const char *end = text + (whole ? strlen(text) : shell_word_size(text));
    const char *colon = memchr(text, ':', (size_t)(end - text));
    if (!colon || str_after(colon, "://"))
        return (struct stretch){text, 0};
    const char *quotes = whole ? "" : "\\\"'", *start = colon + 1;
    while (end > start && strchr(quotes, end[-1]))
        end--;
    if (end == start || str_after(start, "x-oauth-basic")) {
        text += strspn(text, quotes);
        bool is_token = colon - text >= TOKEN_LEAST && (whole || *text != '$');
        return (struct stretch){text, is_token ? (size_t)(colon - text) : 0};
    }
    start += strspn(start, quotes);
    bool is_variable = !whole && *start == '$' && !memchr(text, '\'', (size_t)(start - text));
    return (struct stretch){start, is_variable ? 0 : (size_t)(end - start)};
}

static struct stretch login_in_url(const char *authority) {
    const char *at = memrchr(authority, '@', strcspn(authority, "/ \t\n\"'"));
    size_t size = at ? (size_t)(at - authority) : 0;
    return (struct stretch){authority, is_word(authority, size, "git") ? 0 : size};
}

/* True if the argument is one name and its value, joined by `joint`, rather than a script. */
static bool is_one_setting(const char *text, char joint, const char *before) {
    if (*text == '-' || !before)
        return *text == '-';
    if (joint == ':')
        return str_eq(before, "-H") || str_eq(before, "--header");
    return !(before[0] == '-' && before[1] != '-' && str_ends(before, "c"));
}

static struct stretch value_of(const struct secret_option *option, const char *text, bool whole) {
    if (option->takes == TAKES_PROXY)
        return login_in_url(text + strspn(text, " \"'"));
    return option->takes == TAKES_LOGIN ? password_at(text, whole) : value_at(text, whole);
}

/* The secret after an option of the table, in the same argument. */
static struct stretch option_value(const struct place *place) {
    const char *rest = NULL;
    const struct secret_option *option = secret_option_at(place->at, &rest, follows_program, place);
    bool is_apart = option && (*rest == ' ' || *rest == '\t');
    if (!option || (is_apart && option->takes == TAKES_JOINED_SECRET))
        return (struct stretch){place->at, 0};
    return value_of(option, rest + (is_apart || *rest == '='),
                    place->at == place->text && !is_apart);
}

/* The secret that the name of `size` bytes at this place announces. */
static struct stretch announced(const struct place *place, size_t size) {
    const char *name = place->at, *after = name + size;
    if (str_after(after, "://"))
        return login_in_url(after + 3);
    if (*after == ' ' && (is_secret_flag(name, size) || is_word(name, size, "bearer")))
        return value_at(after + 1, false);
    after += strspn(after, "\\\"'");
    if ((*after != '=' && *after != ':') || !names_a_secret(name, size))
        return option_value(place);
    bool is_whole = name == place->text ? is_one_setting(name, *after, place->before)
                                        : str_after(place->text, "--header=") == name;
    /* A header in quotes runs to their end. */
    const char *quote = name > place->text && strchr("\"'", name[-1]) ? name - 1 : NULL;
    const char *closing = quote && name[size] == ':' ? strchr(after, *quote) : NULL;
    struct stretch value = value_at(after + 1, is_whole);
    if (closing && value.size > 0 && closing > value.start + value.size)
        value.size = (size_t)(closing - value.start);
    return value;
}

/* A well-known shape of token in the name of `size` bytes at `at`. */
static struct stretch token_in(const char *at, size_t size) {
    struct stretch token = {at, 0};
    for (size_t i = 0; i < size && token.size == 0; i++)
        if (i == 0 || at[i - 1] == '-' || at[i - 1] == '_' || isdigit((unsigned char)at[i - 1]) ||
            (i == 2 && *at == '-'))
            token = (struct stretch){at + i, token_shape_length(at + i)};
    return token;
}

/* Appends what is not yet copied before `secret`, and stars unless they are there already. */
static void hide(struct stretch secret, const char **copied, struct buf *out) {
    if (secret.start >= *copied) {
        buf_add(out, *copied, (size_t)(secret.start - *copied));
        buf_add_str(out, STARS);
    }
    if (secret.start + secret.size > *copied)
        *copied = secret.start + secret.size;
}

static void add_without_shapes(struct place place, struct buf *out) {
    const char *copied = place.text;
    struct stretch ahead = {0}; /* announced; a token may come first, as a login's name */
    for (const char *at = place.text; *at;) {
        size_t size = 0;
        while (is_name_byte(at[size]))
            size++;
        place.at = at;
        struct stretch token = token_in(at, size);
        if (size > 0 && token.size == 0 && ahead.size == 0)
            ahead = announced(&place, size);
        if (token.size > 0 && (ahead.size == 0 || token.start < ahead.start))
            hide(token, &copied, out);
        at += size ? size : 1;
        if (ahead.size > 0 && MAX(at, copied) >= ahead.start) {
            hide(ahead, &copied, out);
            ahead.size = 0;
        }
        at = MAX(at, copied);
    }
    buf_add_str(out, copied);
}

static void apply(const struct mask *mask, struct buf *text) {
    if (!mask || mask->patterns.count == 0)
        return;
    struct buf masked = {0};
    mask_text((void *)mask, buf_str(text), text->size, &masked);
    buf_free(text);
    *text = masked;
}

/* If the argument before is an option of the table, this one is its value. */
static void hide_option_value(const struct place *place, struct buf *text) {
    const char *rest = NULL;
    const struct secret_option *option =
        place->before ? secret_option_at(place->before, &rest, follows_program, place) : NULL;
    if (!option || *rest || option->takes == TAKES_JOINED_SECRET)
        return;
    struct stretch secret = value_of(option, buf_str(text), true);
    if (secret.size == 0)
        return;
    struct buf hidden = {0};
    buf_add(&hidden, text->data, (size_t)(secret.start - text->data));
    buf_printf(&hidden, STARS "%s", secret.start + secret.size);
    buf_free(text);
    *text = hidden;
}

void scrub(const char *const *words, size_t index, struct buf *out) {
    const char *text = words[index], *before = index > 0 ? words[index - 1] : NULL;
    struct place place = {words, index, before, text, text};
    if (before && !strchr(before, '=') && !strchr(before, ' ') && !str_after(text, "--") &&
        is_secret_flag(before, strlen(before))) {
        buf_add_str(out, STARS);
        return;
    }
    AUTO_BUF struct buf copy = {0};
    buf_add_str(&copy, text);
    apply(granted, &copy);
    apply(&lowered, &copy);
    hide_option_value(&place, &copy);
    if (copy.size > SCANNED_MAX) {
        buf_resize(&copy, SCANNED_MAX);
        buf_add_str(&copy, " " FIELD_CUT);
    }
    place.text = buf_str(&copy);
    add_without_shapes(place, out);
}
