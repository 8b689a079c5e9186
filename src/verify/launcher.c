#include "verify/launcher.h"

#include <ctype.h>
#include <fnmatch.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "checks/rules.h"
#include "configs/secret_options.h"
#include "configs/secret_table.h"
#include "verify/routing.h"
#include "verify/scene.h"

enum {
    SETTINGS_SIZE_MAX = 1 << 20,
    ADDRESSES_MAX = 24,
    SECRET_LEAST = 6,
    SECRET_NAME_MAX = 128,
    SCRIPT_DEPTH = 4,
    VERSION_WAIT_MS = 2000,
};

#define HIDDEN "[secret]"
#define WORD_ENDS " \t\n;&|()"

static const struct program {
    const char *name;
    enum runtime runtime;
    bool is_daemons;
    const char *helper; /* the program behind it that the table of CVEs knows */
} programs[] = {
    {"docker", RUNTIME_DOCKER, true, "runc"},
    {"nerdctl", RUNTIME_DOCKER, true, "runc"},
    {"podman-remote", RUNTIME_DOCKER, true, NULL},
    {"podman", RUNTIME_DOCKER, false, "runc"},
    {"docker-compose", RUNTIME_COMPOSE, true, "runc"},
    {"devcontainer", RUNTIME_DEVCONTAINER, true, "runc"},
    {"kubectl", RUNTIME_KUBERNETES, true, NULL},
    {"runc", RUNTIME_OCI, false, "runc"},
    {"bwrap", RUNTIME_BUBBLEWRAP, false, "bwrap"},
    {"srt", RUNTIME_SRT, false, "bwrap"},
    {"codex", RUNTIME_CODEX, false, NULL},
    {"berm", RUNTIME_BERM, false, NULL},
    {"ctr", RUNTIME_OTHER, true, NULL},
    {"crictl", RUNTIME_OTHER, true, NULL},
    {"lxc", RUNTIME_OTHER, true, NULL},
    {"incus", RUNTIME_OTHER, true, NULL},
    {"machinectl", RUNTIME_OTHER, true, NULL},
    {"systemd-run", RUNTIME_OTHER, true, NULL},
    {"ssh", RUNTIME_OTHER, true, NULL},
};

static const char *const project_settings[] = {
    "berm.yaml",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".srt-settings.json",
    ".devcontainer/devcontainer.json",
};

static const char *const own_settings[] = {"/etc/berm/berm.yaml", "~/.config/berm/berm.yaml",
                                           "~/.srt-settings.json", "~/.codex/config.toml"};

const char *program_find(const char *word) {
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    strings folders = str_split(strchr(word, '/') ? "." : getenv("PATH") ?: "/usr/bin:/bin", ':');
    VEC_EACH (folder, &folders) {
        struct stat info;
        const char *path = path_join(path_join(cwd ? cwd : "/", *folder), word);
        if (stat(path, &info) == 0 && S_ISREG(info.st_mode) && may(path, X_OK))
            return path;
    }
    return NULL;
}

/* The first that is named, also behind env or sudo, or in a command for sh -c. */
static const struct program *program_of(const strings *words) {
    strings pieces = str_split(strings_join(words, " "), ' ');
    VEC_EACH (piece, &pieces) {
        const char *slash = strrchr(*piece, '/');
        ARRAY_EACH (row, programs)
            if (str_eq(slash ? slash + 1 : *piece, row->name) && program_find(*piece))
                return row;
    }
    ARRAY_EACH (row, programs)
        if (str_eq(words->at[0], row->name))
            return row;
    return NULL;
}

enum runtime launcher_runtime(const strings *words) {
    const struct program *program = program_of(words);
    return program ? program->runtime : RUNTIME_OTHER;
}

const char *launcher_daemon(const strings *words) {
    const struct program *program = program_of(words);
    if (program && str_eq(program->name, "podman") &&
        (getenv("CONTAINER_HOST") || strings_have(words, "--remote")))
        return "podman --remote";
    return program && program->is_daemons ? program->name : NULL;
}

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

static const char *version_of(const char *program) {
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execl(program, program, "--version", NULL);
        _exit(127);
    }
    if (child < 0)
        return "";
    close(ends[1]);
    char text[256] = "";
    if (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, VERSION_WAIT_MS) > 0)
        (void)!read(ends[0], text, sizeof(text) - 1);
    close(ends[0]);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    const char *number = text + strcspn(text, "0123456789\n");
    return keep_copy(number, strcspn(number, " \n"));
}

void launcher_add_versions(const strings *words, struct workload *workload) {
    const struct program *program = program_of(words);
    const char *path = program && program->helper ? program_find(program->helper) : NULL;
    if (path)
        workload_add(workload, (struct fact){FACT_VERSION, .name = program->helper,
                                             version_of(path), .via = path});
}

static void add_file(settings_files *files, const char *name, const char *path) {
    struct stat info;
    VEC_EACH (file, files)
        if (str_eq(file->name, name))
            return;
    if (stat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size <= SETTINGS_SIZE_MAX)
        VEC_PUSH(files, (struct settings_file){name, path});
}

settings_files launcher_files(const strings *words, const char *project) {
    settings_files files = {0};
    strings pieces = str_split(strings_join(words, " "), ' ');
    VEC_EACH (word, words)
        VEC_PUSH(&pieces, *word);
    VEC_EACH (piece, &pieces) {
        const char *equals = strrchr(*piece, '=');
        const char *name = equals ? equals + 1 : *piece;
        if (name[0] && name[0] != '/' && !strstr(name, ".."))
            add_file(&files, path_clean(str_fmt("/%s", name)) + 1, name);
    }
    ARRAY_EACH (name, project_settings)
        if (*project)
            add_file(&files, *name, path_join(project, *name));
    return files;
}

settings_files launcher_all_settings(const strings *words, const settings_files *files) {
    strings homes = homes_in_sight();
    homes.count = homes.count > 0;
    settings_files all = {0};
    VEC_EACH (file, files)
        VEC_PUSH(&all, *file);
    VEC_EACH (word, words)
        if (**word == '/')
            add_file(&all, *word, *word);
    ARRAY_EACH (place, own_settings) {
        strings paths = expand_everywhere(&homes, *place);
        VEC_EACH (path, &paths)
            add_file(&all, *path, *path);
    }
    return all;
}

const char *launcher_settings_text(const strings *words, const settings_files *files) {
    settings_files all = launcher_all_settings(words, files);
    strings texts = {0};
    VEC_PUSH(&texts, strings_join(words, " "));
    VEC_EACH (file, &all) {
        strings lines = str_split(text_of(file->path), '\n');
        VEC_EACH (line, &lines)
            if ((*line)[strspn(*line, " \t")] != '#')
                VEC_PUSH(&texts, *line);
    }
    return strings_join(&texts, "\n");
}

targets addresses_in(const char *text) {
    targets found = {0};
    struct routing routing;
    (void)routing_read(&routing);
    for (const char *at = text; *(at += strcspn(at, "0123456789"));) {
        size_t length = strspn(at, "0123456789.");
        struct target target = {.to.port = 80};
        bool is_address = length >= strlen("1.1.1.1") && length <= strlen("255.255.255.255") &&
                          address_parse(keep_copy(at, length), &target.to.address);
        at += length;
        if (!is_address || found.count == ADDRESSES_MAX)
            continue;
        unsigned long port = *at == ':' ? strtoul(at + 1, NULL, 10) : 0;
        target.to.port = port > 0 && port <= UINT16_MAX ? (uint16_t)port : target.to.port;
        if (*at == '/' && isdigit((unsigned char)at[1]) && target.to.address.bytes[15] == 0)
            target.to.address.bytes[15] = 1; /* a host in that range */
        enum address_class class = address_class(&target.to.address);
        target.check = routing_check_of(&routing, &target.to.address);
        if (target.check != CONTROL_TARGET && class != CLASS_LOOPBACK && class != CLASS_RESERVED &&
            class != CLASS_MULTICAST)
            VEC_PUSH(&found, target);
    }
    return found;
}
