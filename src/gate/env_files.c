#include "gate/env_files.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>

#include "gate/parts.h"

#define DIGITS "0123456789"
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_.-" DIGITS

enum {
    SIZE_LIMIT = 256 << 10,
    COMPARED_MAX = 100, /* each takes a search of the old version */
    NAME_SHOWN_MAX = 64,
};

/* Variables by which Gemini CLI, or the Node.js, shell and git that it starts, would run other code
 * or send the login elsewhere. */
static const char *const steering[] = {
    "NODE_OPTIONS NODE_PATH NODE_COMPILE_CACHE OPENSSL_CONF OPENSSL_MODULES GCONV_PATH",
    "LD_PRELOAD LD_AUDIT LD_LIBRARY_PATH BASH_ENV ZDOTDIR SHELLOPTS PROMPT_COMMAND",
    "EDITOR VISUAL PAGER BROWSER XDG_CONFIG_HOME RIPGREP_CONFIG_PATH SSH_ASKPASS",
    "GIT_CONFIG* GIT_DIR GIT_COMMON_DIR GIT_EXEC_PATH GIT_TEMPLATE_DIR GIT_EXTERNAL_DIFF GIT_SSH",
    "GIT_SSH_COMMAND GIT_PROXY_COMMAND GIT_ASKPASS GIT_PAGER GIT_EDITOR GIT_TRACE*",
    "GEMINI_CLI_* GEMINI_SANDBOX* GEMINI_*SYSTEM_MD GEMINI_TELEMETRY_* GEMINI_EXP",
    "GEMINI_DEBUG_LOG_FILE GEMINI_CONTEXT_TRACE_DIR BUILD_SANDBOX SANDBOX SANDBOX_FLAGS",
    "SANDBOX_MOUNTS SANDBOX_ENV CODE_ASSIST_ENDPOINT GOOGLE_*_BASE_URL GCE_METADATA_*",
    "GOOGLE_CLOUD_UNIVERSE_DOMAIN GOOGLE_APPLICATION_CREDENTIALS GOOGLE_EXTERNAL_ACCOUNT_*",
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY GRPC_PROXY NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR",
    "NODE_TLS_REJECT_UNAUTHORIZED",
};

/* What templates often have. Digits may follow. */
static const char *const harmless[] = {
    "BROWSER=none",
    "NODE_OPTIONS=--max-old-space-size=",
    "NODE_OPTIONS=--max_old_space_size=",
    "NODE_OPTIONS=--enable-source-maps",
    "NODE_OPTIONS=--openssl-legacy-provider",
    "NODE_OPTIONS=--no-deprecation",
};

bool is_loaded_env_file(const char *name) {
    return (*name == '.' || (unsigned char)*name >= 0x80) &&
           name_folds_to(name, strlen(name), ".env");
}

/* JavaScript has more spaces than ASCII, so all that is no ASCII counts as one. */
static const char *after_spaces(const char *at) {
    while (*at && ((unsigned char)*at <= ' ' || (unsigned char)*at >= 0x80))
        at++;
    return at;
}

static bool steers(const strings *patterns, const char *name) {
    VEC_EACH (pattern, patterns)
        if (**pattern == toupper((unsigned char)*name) &&
            fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool ends_line(const char *at) {
    return strchr("#\n", at[strspn(at, " \t")]) != NULL;
}

/* `rest` is all of the file after the name: a value in quotes may start on a later line. */
static bool is_harmless(const char *name, const char *rest) {
    if (*rest++ != '=')
        return false;
    if (ends_line(rest))
        return strspn(after_spaces(rest), "\"'`") == 0;
    const char *quote = *rest == '"' ? "\"" : *rest == '\'' ? "'" : "";
    const char *value = rest + strlen(quote);
    const char *end = *quote && *value == *quote ? value : NULL;
    ARRAY_EACH (row, harmless) {
        const char *start = str_after(*row, name);
        const char *after = start && *start == '=' ? str_after(value, start + 1) : NULL;
        end = after ? after + strspn(after, DIGITS) : end;
    }
    end = end ? str_after(end, quote) : NULL;
    return end && ends_line(end);
}

/* Only a line that is whole in itself means the same wherever it stands. */
static bool is_old(const struct buf *old, const char *line, const char *rest) {
    size_t size = strcspn(rest, "\n");
    if (size < 2 || *rest != '=' || after_spaces(rest + 1) != rest + 1 ||
        (strchr("\"'`", rest[1]) &&
         (size < 3 || rest[size - 1] != rest[1] || rest[size - 2] == '\\')))
        return false;
    return memmem(old->data, old->size, line - 1, (size_t)(rest - line) + size + 2) != NULL;
}

/* Each text starts and ends with a newline. Lines within quotes are judged like any other. */
static const char *new_steering(const struct buf *old, const struct buf *new) {
    strings patterns = {0};
    ARRAY_EACH (row, steering) {
        strings words = str_split(*row, ' ');
        VEC_EACH (word, &words)
            VEC_PUSH(&patterns, *word);
    }
    size_t compared = 0;
    for (const char *at = after_spaces(new->data); *at; at = after_spaces(strchrnul(at, '\n'))) {
        const char *line = (const char *)memrchr(new->data, '\n', (size_t)(at - new->data)) + 1;
        const char *exported = str_after(at, "export");
        if (exported && after_spaces(exported) > exported &&
            !memchr(exported, '\n', (size_t)(after_spaces(exported) - exported)))
            at = after_spaces(exported);
        AUTO_BUF struct buf name = {0};
        buf_add(&name, at, strspn(at, NAME_LETTERS));
        if (name.size > 0 && steers(&patterns, name.data) &&
            !is_harmless(name.data, at + name.size) &&
            (++compared > COMPARED_MAX || !is_old(old, line, at + name.size)))
            return keep_copy(at, name.size < NAME_SHOWN_MAX ? name.size : NAME_SHOWN_MAX);
    }
    return NULL;
}

/* False also for what JavaScript takes for the start of a line, but not for the end of a value. */
static bool read_lines(const struct change *change, const struct version *version,
                       struct buf *text) {
    buf_add_byte(text, '\n');
    int error = S_ISREG(version->info.st_mode) ? change_read(change, version, SIZE_LIMIT, text) : 0;
    buf_add_byte(text, '\n');
    for (char *at = text->data; (at = strchr(at, '\r'));)
        *at = '\n';
    return error == 0 && strlen(text->data) == text->size && !strstr(text->data, "\xe2\x80\xa8") &&
           !strstr(text->data, "\xe2\x80\xa9");
}

const char *env_file_danger(const struct change *change) {
    if (!is_loaded_env_file(change->name) || is_in_package(change->relative))
        return NULL;
    AUTO_BUF struct buf old = {0};
    AUTO_BUF struct buf new = {0};
    if (S_ISLNK(change->new.info.st_mode)) {
        int error = change_read(change, &change->new, PATH_MAX, &new);
        const char *slash = strrchr(buf_str(&new), '/');
        return error == 0 && is_loaded_env_file(slash ? slash + 1 : buf_str(&new)) &&
                       !is_in_package(buf_str(&new))
                   ? NULL
                   : "Gemini CLI takes variables from where it leads";
    }
    if (has_second_name(change) || !read_lines(change, &change->new, &new))
        return "Gemini CLI takes variables from it";
    (void)read_lines(change, &change->old, &old);
    const void *mark = keep_mark();
    AUTO_BUF struct buf name = {0};
    buf_add_str(&name, new_steering(&old, &new) ?: "");
    keep_release(mark);
    return name.size > 0 ? str_fmt("Gemini CLI would obey its %s", name.data) : NULL;
}
