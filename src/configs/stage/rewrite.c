/* Mends the paths inside a config that `berm stage` has moved. */
#include "configs/stage/staging.h"

#include <fnmatch.h>

#include "base/diag.h"
#include "base/path.h"
#include "configs/references.h"
#include "configs/settings.h"
#include "configs/tokens.h"

enum role {
    MAYBE_PATH, /* a path if it starts like one */
    ALWAYS_PATH,
    ROOT_PATH, /* a folder that has to hold the workspace */
    PATTERN,   /* files below the config's folder; without a slash, at any depth */
    COMMAND,
};

static const struct {
    const char *key;
    enum config_kind kind;
    enum role role;
} roles[] = {
    {"compilerOptions>rootDir", CONFIG_TSCONFIG, ROOT_PATH},
    {"compilerOptions>*Dir*", CONFIG_TSCONFIG, ALWAYS_PATH},
    {"compilerOptions>*File", CONFIG_TSCONFIG, ALWAYS_PATH},
    {"compilerOptions>baseUrl", CONFIG_TSCONFIG, ALWAYS_PATH},
    {"compilerOptions>typeRoots", CONFIG_TSCONFIG, ALWAYS_PATH},
    {"compilerOptions>paths>*", CONFIG_TSCONFIG, ALWAYS_PATH},
    {"references>path", CONFIG_TSCONFIG, ALWAYS_PATH},
    {"??clude", CONFIG_TSCONFIG, ALWAYS_PATH},
    {"files", CONFIG_TSCONFIG, ALWAYS_PATH},
    {"overrides>*[fF]iles", CONFIG_LINT, PATTERN},
    {"ignore*", CONFIG_LINT, PATTERN},
    {"*>include*", CONFIG_LINT, PATTERN},
    {"files>ignore", CONFIG_LINT, PATTERN},
    {"scripts>*", CONFIG_PACKAGE, COMMAND},
    {"*extend", CONFIG_PYPROJECT, ALWAYS_PATH},
    {"*[pP]ath", CONFIG_YARNRC, ALWAYS_PATH},
};

static const char *const path_prefixes[] = {"file:", "link:", "portal:", "<rootDir>/", "!"};

struct rewriter {
    struct staging *staging;
    const char *path, *text;
    const char *old_folder, *new_folder; /* what its paths start from */
    struct buf out;
    size_t copied;
};

static bool segment_matches(const char *pattern, const char *name) {
    AUTO_BUF struct buf extended = {0};
    for (int depth = 0; *pattern; pattern++) {
        depth += (*pattern == '{') - (*pattern == '}');
        if (*pattern == '{' || *pattern == '}' || (*pattern == ',' && depth > 0))
            buf_add_str(&extended, *pattern == '{' ? "@(" : *pattern == '}' ? ")" : "|");
        else
            buf_add_byte(&extended, *pattern);
    }
    return fnmatch(buf_str(&extended), name, FNM_EXTMATCH) == 0;
}

const char *rebase_pattern(const char *pattern, const char *way) {
    pattern = str_after(pattern, "./") ?: str_after(pattern, "/") ?: pattern;
    strings names = str_split(way, '/');
    VEC_EACH (name, &names) {
        if (!*pattern || str_after(pattern, "**"))
            break;
        size_t length = strcspn(pattern, "/");
        if (!segment_matches(keep_copy(pattern, length), *name))
            return NULL;
        pattern += length + (pattern[length] == '/');
    }
    return *pattern ? pattern : "**/*";
}

static const char *moved_pattern(const struct rewriter *rewriter, const char *pattern) {
    const char *way = path_below(rewriter->staging->request->workspace, rewriter->old_folder);
    const char *slash = strchr(pattern, '/');
    if (!way || !*way || !slash || !slash[1] ||
        !str_eq(rewriter->new_folder, rewriter->staging->staged_workspace))
        return pattern;
    const char *rebased = rebase_pattern(pattern, way);
    /* What matched nothing in the workspace must not start to. */
    if (!rebased)
        return str_fmt("%s/%s",
                       path_relative(staged_path(rewriter->staging, rewriter->old_folder),
                                     rewriter->new_folder),
                       pattern);
    return strchr(rebased, '/') ? rebased : str_fmt("./%s", rebased);
}

static const char *moved_path(const struct rewriter *rewriter, const char *value, enum role role) {
    const struct staging *staging = rewriter->staging;
    const char *workspace = staging->request->workspace;
    const char *target = path_clean(path_join(rewriter->old_folder, value));
    const char *way = path_below(workspace, rewriter->old_folder);
    const char *inside = way && *way && strchr(value, '*') && !str_after(value, "..")
                             ? rebase_pattern(value, way)
                             : NULL;
    if (inside && role != MAYBE_PATH)
        target = path_join(workspace, inside);
    else if (role == ROOT_PATH && path_within(workspace, target))
        target = workspace;
    const char *staged = staged_path(staging, target);
    if (!staged || str_eq(staged, path_clean(path_join(rewriter->new_folder, value))))
        return value;
    const char *relative = path_relative(staged, rewriter->new_folder);
    return str_fmt("%s%s%s", is_relative_path(relative) ? "" : "./", relative,
                   str_ends(value, "/") ? "/" : "");
}

static void rewrite_value(struct rewriter *rewriter, const char *value, size_t start, size_t end,
                          enum role role) {
    const char *rest = value;
    ARRAY_EACH (prefix, path_prefixes)
        rest = str_after(rest, *prefix) ?: rest;
    bool is_path = role == ALWAYS_PATH || role == ROOT_PATH || is_relative_path(rest) ||
                   (*rest == '/' && rest[1] && staged_path(rewriter->staging, path_clean(rest)));
    if (end <= start || start < rewriter->copied || strstr(rest, "${") ||
        !(is_path || role == PATTERN))
        return;
    const char *moved =
        role == PATTERN ? moved_pattern(rewriter, rest) : moved_path(rewriter, rest, role);
    if (str_eq(moved, rest))
        return;
    /* A folder's name must not be able to end the string. */
    if (strpbrk(moved, "\"'`\\\n") || strstr(moved, "${") || strstr(moved, " #") ||
        strstr(moved, ": ")) {
        VEC_PUSH(&rewriter->staging->left_out, str_fmt("%s: its path %s could not be rewritten",
                                                       shown(rewriter->path), shown(value)));
        return;
    }
    buf_add(&rewriter->out, rewriter->text + rewriter->copied, start - rewriter->copied);
    buf_printf(&rewriter->out, "%.*s%s", (int)(rest - value), value, moved);
    rewriter->copied = end;
}

static void rewrite_command(struct rewriter *rewriter, const struct setting *setting) {
    for (size_t at = setting->start; at < setting->end;) {
        size_t length = strcspn(rewriter->text + at, " =\\\"';&|");
        const char *word = keep_copy(rewriter->text + at, length);
        if (str_after(word, "../"))
            rewrite_value(rewriter, word, at, at + length, MAYBE_PATH);
        at += length + 1;
    }
}

static enum role role_of(enum config_kind kind, const char *key) {
    ARRAY_EACH (row, roles)
        if (row->kind == kind && fnmatch(row->key, key, 0) == 0)
            return row->role;
    return MAYBE_PATH;
}

static void rewrite_settings(struct rewriter *rewriter, enum config_kind kind) {
    settings all = read_settings(path_name(rewriter->path), rewriter->text);
    const char *base_url = settings_get(&all, "compilerOptions>baseUrl");
    const char *old_folder = rewriter->old_folder;
    const char *new_folder = rewriter->new_folder;
    const char *old_base = path_clean(path_join(old_folder, base_url ?: "."));
    const char *new_base = base_url ? staged_path(rewriter->staging, old_base) : NULL;
    VEC_EACH (setting, &all) {
        bool from_base = new_base && str_after(setting->key, "compilerOptions>paths>");
        rewriter->old_folder = from_base ? old_base : old_folder;
        rewriter->new_folder = from_base ? new_base : new_folder;
        enum role role = role_of(kind, setting->key);
        if (setting->value && role == COMMAND)
            rewrite_command(rewriter, setting);
        else if (setting->value)
            rewrite_value(rewriter, setting->value, setting->start, setting->end, role);
    }
}

/* Only whole strings: a part of path.join(__dirname, "..", "x") means nothing by itself. */
static void rewrite_script(struct rewriter *rewriter) {
    tokens all = tokenize(rewriter->text, SLASH_COMMENTS);
    VEC_EACH (token, &all)
        if (token->type == TOKEN_STRING && is_relative_path(token->text) &&
            token->text[strspn(token->text, "./")])
            rewrite_value(rewriter, token->text, token->start, token->end, MAYBE_PATH);
}

const char *stage_rewrite(struct staging *staging, const char *path, enum config_kind kind,
                          const char *text, const char *new_folder) {
    struct rewriter rewriter = {staging, path, text, path_parent(path), new_folder, .copied = 0};
    if (kind == CONFIG_SCRIPT || (kind == CONFIG_SOURCE && is_script_name(path)))
        rewrite_script(&rewriter);
    else if (kind == CONFIG_TSCONFIG || kind == CONFIG_LINT || kind == CONFIG_PACKAGE ||
             kind == CONFIG_PYPROJECT || kind == CONFIG_YARNRC)
        rewrite_settings(&rewriter, kind);
    if (rewriter.copied > 0) {
        buf_add_str(&rewriter.out, text + rewriter.copied);
        text = buf_keep(&rewriter.out);
    }
    buf_free(&rewriter.out);
    return text;
}
