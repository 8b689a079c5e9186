/* A line with a secret is written up to twice: as a comment that shows the placeholder, and, if it
 * sets anything else, once more without the secret. So tools work without the grant. */
#include "configs/secrets/redact.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "configs/secrets/git_respell.h"
#include "configs/secrets/scan.h"

enum {
    /* Equal values share a name, so a file of guesses could test them against a real password. */
    NAMES_MAX = 32,
};

static const char byte_order_mark[] = "\xef\xbb\xbf";

struct scanned {
    struct buf text;
    findings found;
    bool lost_secret; /* with a comment, when `text` was respelled */
};

/* What stands in for one finding. */
struct stand_in {
    const struct finding *finding;
    const char *name; /* NULL: nothing can bring it back */
    const char *value;
    bool granted;
};

struct writer {
    const struct syntax *syntax;
    const char *text;
    struct buf *out;
    bool filled;
};

static void scanned_free(struct scanned *scanned) {
    buf_free(&scanned->text);
}

/* NULs are dropped, which lays bare ASCII in any wide encoding, even one that changes mid-file. */
static struct scanned scan_bytes(const struct syntax *syntax, const char *data, size_t size) {
    struct scanned scanned = {0};
    AUTO_BUF struct buf plain = {0};
    bool wide = memchr(data, '\0', size) != NULL;
    if (!wide)
        buf_add(&plain, data, size);
    for (size_t i = 0; wide && i < size; i++)
        if (data[i] && (unsigned char)data[i] < 0xfe)
            buf_add_byte(&plain, data[i]);
    if (syntax->grammar == GRAMMAR_GIT)
        respell_git_secrets(buf_str(&plain), syntax, &scanned.text);
    else
        buf_add_str(&scanned.text, buf_str(&plain));
    scanned.found = scan_secrets(buf_str(&scanned.text), syntax);
    scanned.lost_secret = !scanned.found.count &&
                          !str_eq(buf_str(&scanned.text), buf_str(&plain)) &&
                          scan_secrets(buf_str(&plain), syntax).count;
    return scanned;
}

static struct scanned scan(const struct syntax *syntax, const char *data, size_t size) {
    struct scanned raw = scan_bytes(syntax, data, size);
    AUTO_BUF struct buf decoded = {0};
    if (!memchr(data, '\0', size))
        return raw;
    buf_add(&decoded, data, size);
    if (text_decode(&decoded) < 0)
        return raw;
    struct scanned proper = scan_bytes(syntax, buf_str(&decoded), decoded.size);
    bool better = proper.found.count + proper.lost_secret >= raw.found.count + raw.lost_secret;
    scanned_free(better ? &raw : &proper);
    return better ? proper : raw;
}

static bool is_name_taken(const struct redactor *redactor, const char *name) {
    VEC_EACH (secret, &redactor->removed)
        if (str_eq(secret->name, name))
            return true;
    return strings_have(&redactor->reserved, name);
}

static const struct removed_secret *name_secret(struct redactor *redactor, const char *family,
                                                const char *path, const char *original) {
    VEC_EACH (secret, &redactor->removed)
        if (str_eq(secret->original, original))
            return secret;
    if (redactor->removed.count >= NAMES_MAX)
        return NULL;
    const char *name = family;
    for (unsigned number = 2; is_name_taken(redactor, name); number++)
        name = str_fmt("%s_%u", family, number);
    const char *given = strings_have(&redactor->granted, name) ? getenv(name) : NULL;
    VEC_PUSH(&redactor->removed,
             {name, given && *given ? str_dup(given) : original, str_dup(path), original});
    return &redactor->removed.at[redactor->removed.count - 1];
}

static struct stand_in stand_in_for(struct redactor *redactor, const struct syntax *syntax,
                                    const char *path, const struct finding *finding) {
    struct stand_in stand_in = {.finding = finding, .name = finding->variable};
    /* A token that was commented out must not take the name of the one in use. */
    if (!finding->variable && !finding->in_comment) {
        const struct removed_secret *secret =
            name_secret(redactor, syntax->family, path, finding->value);
        stand_in.name = secret ? secret->name : NULL;
        stand_in.value = secret ? secret->value : NULL;
    }
    stand_in.granted =
        stand_in.name && (strings_have(&redactor->granted, stand_in.name) ||
                          (finding->variable && strings_have(&redactor->passed, stand_in.name)));
    return stand_in;
}

static void write_placeholder(struct writer *writer, const struct stand_in *stand_in) {
    /* In a JavaScript template it would be evaluated. */
    const char *escape = stand_in->finding->quote == '`' ? "\\" : "";
    buf_printf(writer->out, "%s${%s}", escape, stand_in->name ?: "REMOVED");
}

static void write_value(struct writer *writer, const struct stand_in *stand_in) {
    const struct finding *finding = stand_in->finding;
    writer->filled = true;
    if (str_eq(stand_in->value, finding->value)) {
        buf_add(writer->out, writer->text + finding->secret.start,
                finding->secret.end - finding->secret.start);
        return;
    }
    bool add_quotes = !finding->in_url && !finding->quote && finding->whole_line &&
                      writer->syntax->grammar != GRAMMAR_INI &&
                      strpbrk(stand_in->value, "#;\"\\\n");
    buf_add_str(writer->out, add_quotes ? "\"" : "");
    for (const char *at = stand_in->value; *at; at++) {
        if (finding->in_url && !isalnum((unsigned char)*at) && !strchr("-._~", *at))
            buf_printf(writer->out, "%%%02X", (unsigned char)*at);
        else if (*at == '\n')
            buf_add_str(writer->out, "\\n");
        else if ((add_quotes || finding->quote == '"') && (*at == '"' || *at == '\\'))
            buf_printf(writer->out, "\\%c", *at);
        else
            buf_add_byte(writer->out, *at);
    }
    buf_add_str(writer->out, add_quotes ? "\"" : "");
}

static void write_text_between(struct writer *writer, size_t start, size_t end, bool comment) {
    for (size_t at = start; at < end; at++) {
        char c = writer->text[at];
        buf_add_byte(writer->out, comment && (c == '\n' || c == '\r') ? ' ' : c);
    }
}

static void write_line(struct writer *writer, struct span line, const struct stand_in *stand_ins,
                       size_t count, bool comment) {
    size_t at = line.start;
    for (const struct stand_in *each = stand_ins; each < stand_ins + count; each++) {
        const struct finding *finding = each->finding;
        bool shown = comment || finding->in_comment || is_code(writer->syntax);
        struct span span = shown || each->granted ? finding->secret : finding->cut;
        write_text_between(writer, at, span.start, comment);
        at = span.end;
        if (each->granted && !comment && !writer->syntax->expands)
            write_value(writer, each);
        else if (shown || each->granted)
            write_placeholder(writer, each);
    }
    write_text_between(writer, at, line.end, comment);
}

static void write_lines(struct writer *writer, struct span line, const struct stand_in *stand_ins,
                        size_t count) {
    bool withheld = false;
    bool nothing_left = false;
    for (const struct stand_in *each = stand_ins; each < stand_ins + count; each++) {
        bool off = !each->granted && !each->finding->in_comment;
        withheld = withheld || off;
        nothing_left = nothing_left || (off && each->finding->whole_line);
    }
    if (withheld && !is_code(writer->syntax)) {
        size_t indent = strspn(writer->text + line.start, " \t");
        buf_printf(writer->out, "%.*s# ", (int)indent, writer->text + line.start);
        write_line(writer, (struct span){line.start + indent, line.end}, stand_ins, count, true);
        if (nothing_left)
            return;
        buf_add_str(writer->out, str_after(writer->text + line.end, "\r\n") ? "\r\n" : "\n");
    }
    write_line(writer, line, stand_ins, count, false);
}

/* A YAML value may sit below its key, which has to go with it. */
static size_t start_of(const struct finding *finding) {
    return finding->whole_line ? finding->key_start : finding->cut.start;
}

static void write_all_lines(struct writer *writer, const struct stand_in *stand_ins, size_t count) {
    const char *text = writer->text;
    size_t copied = str_after(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    buf_add(writer->out, text, copied);
    for (size_t first = 0, next = 0; first < count; first = next) {
        size_t start = start_of(stand_ins[first].finding);
        struct span line = {start > copied ? start : copied, copied};
        while (line.start > copied && !strchr("\r\n", text[line.start - 1]))
            line.start--;
        do {
            size_t end = stand_ins[next++].finding->cut.end;
            line.end = end > line.end ? end + strcspn(text + end, "\r\n") : line.end;
        } while (next < count && start_of(stand_ins[next].finding) < line.end);
        buf_add(writer->out, text + copied, line.start - copied);
        write_lines(writer, line, stand_ins + first, next - first);
        copied = line.end;
    }
    buf_add_str(writer->out, text + copied);
}

static bool redact_by(struct redactor *redactor, const char *path, const struct syntax *syntax,
                      const char *text, size_t size, struct buf *out, bool *filled) {
    __attribute__((cleanup(scanned_free))) struct scanned scanned = scan(syntax, text, size);
    /* Reusing one of these names would send a token to another line's registry. */
    VEC_EACH (finding, &scanned.found)
        if (finding->variable && redactor->reserved.count < NAMES_MAX)
            strings_add_once(&redactor->reserved, finding->variable);

    VEC(struct stand_in) stand_ins = {0};
    VEC_EACH (finding, &scanned.found) {
        struct stand_in stand_in = stand_in_for(redactor, syntax, path, finding);
        if (!finding->variable || !stand_in.granted)
            VEC_PUSH(&stand_ins, stand_in);
    }
    if (stand_ins.count == 0 && !scanned.lost_secret) {
        buf_add(out, text, size);
        return false;
    }
    struct writer writer = {syntax, buf_str(&scanned.text), out, false};
    write_all_lines(&writer, stand_ins.at, stand_ins.count);
    if (writer.filled)
        *filled = true;
    return true;
}

bool redact_as(struct redactor *redactor, const char *path, const char *like, const char *text,
               size_t size, struct buf *out, bool *filled) {
    text = size ? text : "";
    return redact_by(redactor, path, syntax_of(like, text, size), text, size, out, filled);
}

bool redact_source(struct redactor *redactor, const char *path, const char *text, size_t size,
                   struct buf *out, bool *filled) {
    return redact_by(redactor, path, &source_syntax, size ? text : "", size, out, filled);
}

bool redact(struct redactor *redactor, const char *path, const char *text, size_t size,
            struct buf *out, bool *filled) {
    return redact_as(redactor, path, path, text, size, out, filled);
}

bool holds_secret(const char *path, const char *text, size_t size) {
    text = size ? text : "";
    __attribute__((cleanup(scanned_free))) struct scanned scanned =
        scan(syntax_of(path, text, size), text, size);
    VEC_EACH (finding, &scanned.found)
        if (!finding->variable)
            return true;
    return scanned.lost_secret;
}
