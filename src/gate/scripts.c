/* Finds the scripts that a trigger names. Triggers come in a dozen syntaxes, so this goes by words:
 * a file counts if an interpreter comes before it, if it is a shell script, or if it is executable.
 * A file that is only some tool's input, as in "eslint src/a.js", does not. */
#include <fnmatch.h>
#include <limits.h>

#include "gate/parts.h"

#define BREAKS " \t\r\n\"'`;|&()<>[]{},=!\\:"

/* The last few are keys, in files that are no scripts themselves. */
static const char *const interpreters[] = {
    ".",
    "source",
    "source_env*",
    "sh",
    "bash",
    "dash",
    "zsh",
    "fish",
    "pwsh",
    "node",
    "bun",
    "deno",
    "tsx",
    "zx",
    "ts-node",
    "python",
    "python[23]*",
    "uv",
    "ruby",
    "perl",
    "php",
    "go",
    "Rscript",
    "lua",
    "dofile",
    "luafile",
    "load-file",
    "extends",
    "rc",
    "local",
    "entry",
    "docker[Ff]ile",
    "dockerComposeFile",
};

/* These may stand between an interpreter and its script. */
static const char *const fillers[] = {"-*", "args", "run"};

static const char *const shell_scripts[] = {"*.sh", "*.bash", "*.zsh", "*.fish", "*.ps1"};

static bool matches_any(const char *word, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if ((patterns[i][0] == '*' || patterns[i][0] == word[0]) &&
            fnmatch(patterns[i], word, 0) == 0)
            return true;
    return false;
}

static void guard_word(struct gate *gate, const char *word, bool is_run, const char *folder,
                       struct guard like) {
    if (strpbrk(word, "*?") || str_after(word, "//") || str_ends(word, "/") || str_eq(word, "."))
        return;
    if (is_run || matches_any(word, shell_scripts, COUNT(shell_scripts)))
        like.kind = GUARD_SCRIPT;
    else if (strchr(word, '/'))
        like.kind = GUARD_EXECUTABLE;
    else
        return;
    /* What comes before such a slash is taken for the project's folder or the trigger's own. */
    if (word[0] == '$' && strchr(word, '/'))
        word = strchr(word, '/');
    like.path = word[0] == '/' && !set_root_of(gate->job.set, word) ? word + 1 : word;
    guard_add(gate, like.home, like);
    if (!str_eq(folder, like.home))
        guard_add(gate, folder, like);
}

/* A quoted text with spaces is a command, whose words are read later, or else one path. */
static void guard_quoted(struct gate *gate, const char *at, bool is_run, const char *folder,
                         struct guard like) {
    if (*at != '"' && *at != '\'')
        return;
    char word[NAME_MAX + 1];
    const char *end = memchr(at + 1, *at, strnlen(at + 1, sizeof(word)));
    if (!end)
        return;
    size_t size = (size_t)(end - at - 1);
    *(char *)mempcpy(word, at + 1, size - (size > 0 && end[-1] == '\\')) = '\0';
    if (strchr(word, ' ') && strpbrk(word, "./") && !strpbrk(word, "\n;|&"))
        guard_word(gate, word, is_run, folder, like);
}

/* Past what names no file: a comment line, "${NAME}", "$(command)", or an agent's permission. */
static const char *skip_noise(const char *text, const char *at) {
    if (at == text || at[-1] == '\n') {
        const char *first = at + strspn(at, " \t");
        if (*first == '#' || str_after(first, "//"))
            return strchrnul(first, '\n');
    }
    if (str_after(at, "${"))
        return at + strcspn(at, "}\n");
    if (str_after(at, "$(dirname") || str_after(at, "$(git rev-parse") || str_after(at, "$(pwd") ||
        str_after(at, "Bash("))
        return at + strcspn(at, ")\n");
    return at[0] == '\\' && at[1] && strchr("nt", at[1]) ? at + 2 : at;
}

/* A bare word after "sh -c" is a command, unless there is a file of that name. */
static bool is_file_name(const struct gate *gate, const char *home, const char *word) {
    if (strpbrk(word, "./"))
        return true;
    AUTO_BUF struct buf path = {0};
    buf_printf(&path, "%s/%s", home, word);
    return git_mode_of(gate_mode(gate, BEFORE, path.data)) != 0;
}

/* GitHub's "uses: ./FOLDER". */
static void guard_action(struct gate *gate, const char *folder, struct guard like) {
    static const char *const names[] = {"action.yml", "action.yaml"};
    ARRAY_EACH (name, names) {
        AUTO_BUF struct buf path = {0};
        buf_printf(&path, "%s/%s", folder, *name);
        guard_word(gate, path.data, true, like.home, like);
    }
}

/* Tells the shell's "." from the folder in "eslint . a.js". */
static bool starts_command(const char *text, const char *at) {
    while (at > text && strchr(" \t", at[-1]))
        at--;
    return at == text || strchr("\n;&|({\"'`-", at[-1]) ||
           (at - text >= 4 && (str_after(at - 4, "then") || str_after(at - 4, "run:")));
}

void guard_scripts(struct gate *gate, const char *text, const char *folder, struct guard like) {
    bool is_run = false;
    bool is_used = false;
    for (const char *at = text; *at;) {
        guard_quoted(gate, at, is_run, folder, like);
        const char *past = skip_noise(text, at);
        size_t size = past == at ? strcspn(at, BREAKS) : 0;
        if (size == 0 || size >= PATH_MAX) {
            at = past > at ? past : at + (size ? size : 1);
            continue;
        }
        char word[PATH_MAX];
        *(char *)mempcpy(word, at, size) = '\0';
        at += size;
        if (is_run && (matches_any(word, fillers, COUNT(fillers)) ||
                       (word[0] == '$' && !strchr(word, '/')))) {
            is_run = !str_eq(word, "-m"); /* a module, and its inputs */
            continue;
        }
        bool runs_next = matches_any(path_name(word), interpreters, COUNT(interpreters));
        guard_word(gate, word, is_run && !runs_next && is_file_name(gate, like.home, word), folder,
                   like);
        if (is_used && str_after(word, "./"))
            guard_action(gate, word, like);
        is_used = str_eq(word, "uses");
        is_run = runs_next && (!str_ends(word, ".") || (size == 1 && starts_command(text, at - 1)));
    }
}
