#include "hooks/settings.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/account.h"
#include "base/fs.h"
#include "base/path.h"
#include "git/config.h"
#include "git/pattern.h"
#include "git/repo.h"
#include "hooks/wrappers.h"

enum {
    CONFIG_MAX = 1 << 20,
    FILES_MAX = 64,
    DEPTH_MAX = 10, /* as in git */
};

static const char *real_path(const char *folder, const char *path) {
    const char *real = NULL;
    return path && path_resolve(path_join(folder, path), &real, NULL) == 0 ? real : NULL;
}

/* git follows links to its configs. Only regular files are opened: a link may lead to a device. */
static const char *text_of(const char *path, size_t limit) {
    AUTO_BUF struct buf text = {0};
    struct stat info;
    if (stat(path, &info) < 0 || !S_ISREG(info.st_mode))
        return NULL;
    const char *real = real_path("/", path);
    return real && read_file_no_links(AT_FDCWD, real, limit, &text) == 0 ? buf_keep(&text) : NULL;
}

git_settings settings_in(const char *path) {
    git_settings settings = {0};
    const char *text = text_of(path, CONFIG_MAX);
    if (text)
        git_config_parse(text, strlen(text), &settings);
    return settings;
}

static struct hooked_repo with_git_dir(const char *tree, const char *git_dir) {
    if (!git_dir || access(path_join(git_dir, "HEAD"), F_OK) < 0)
        return (struct hooked_repo){0};
    const char *pointer = text_of(path_join(git_dir, "commondir"), PATH_MAX);
    const char *common = pointer ? real_path(git_dir, str_trim(pointer)) : NULL;
    return (struct hooked_repo){tree, git_dir, common ?: git_dir};
}

static const char *git_dir_of(const char *tree) {
    struct git_repo repo = git_repo_at(tree, tree);
    return repo.git_dir ?: repo.claimed_git_dir;
}

struct hooked_repo hooked_repo_of_module(const char *git_dir) {
    git_settings settings = settings_in(path_join(git_dir, "config"));
    const char *guesses[] = {git_work_tree_for(git_dir),
                             real_path(git_dir, git_config_get(&settings, "core.worktree")),
                             path_parent(git_dir)};
    ARRAY_EACH (tree, guesses)
        if (*tree && str_eq(git_dir_of(*tree) ?: "", git_dir))
            return with_git_dir(*tree, git_dir);
    return with_git_dir(NULL, git_dir);
}

struct hooked_repo hooked_repo_around(const char *folder) {
    if (access(path_join(folder, ".git"), F_OK) < 0 &&
        access(path_join(folder, "objects"), F_OK) == 0 && with_git_dir(NULL, folder).git_dir)
        return hooked_repo_of_module(folder);
    const char *tree = git_work_tree_of(folder);
    return with_git_dir(tree, tree ? git_dir_of(tree) : NULL);
}

struct hooked_repo hooked_repo_of_caller(const char *cwd) {
    const char *named = getenv("GIT_DIR");
    if (!named)
        return git_dir_of(cwd) ? with_git_dir(cwd, git_dir_of(cwd)) : hooked_repo_around(cwd);
    const char *git_dir = real_path(cwd, named);
    if (!git_dir)
        return (struct hooked_repo){0};
    const char *tree = real_path(cwd, getenv("GIT_WORK_TREE"));
    if (!tree && str_eq(git_dir_of(cwd) ?: "", git_dir))
        tree = cwd;
    if (str_eq(path_name(git_dir), ".git") && text_of(git_dir, PATH_MAX))
        return with_git_dir(tree ?: path_parent(git_dir), git_dir_of(path_parent(git_dir)));
    return tree ? with_git_dir(tree, git_dir) : hooked_repo_of_module(git_dir);
}

strings global_configs(const struct places *places) {
    strings files = {0};
    const char *chosen = getenv("GIT_CONFIG_GLOBAL");
    if (chosen && *chosen == '/') {
        VEC_PUSH(&files, chosen);
    } else if (!chosen) {
        VEC_PUSH(&files, path_join(places->config, "git/config"));
        VEC_PUSH(&files, path_join(places->home, ".gitconfig"));
    }
    return files;
}

struct reading {
    const struct places *places;
    const struct hooked_repo *repo;
    git_settings own; /* the repository's config */
    const char *top;  /* the file that git opened by itself */
    bool is_users;
    unsigned files;
    const char *folder;
    struct hook_settings result;
};

static const char *expanded(const struct reading *reading, const char *value) {
    const char *rest = str_after(value, "~/");
    struct account account;
    if (!rest && *value == '~' && account_find(geteuid(), &account) &&
        (rest = str_after(value, str_fmt("~%s/", account.name))))
        return str_fmt("%s/%s", account.home, rest);
    return rest ? str_fmt("%s/%s", reading->places->home, rest) : value;
}

static const char *or_below(const char *pattern) {
    return str_ends(pattern, "/") ? str_fmt("%s**", pattern) : pattern;
}

/* git also tries the spelling by which the work tree was entered, links and all. */
static const char *git_dir_as_entered(const struct hooked_repo *repo) {
    const char *entered = getenv("PWD");
    const char *rest = repo->tree ? path_below(repo->git_dir, repo->tree) : NULL;
    bool same =
        rest && entered && *entered == '/' && str_eq(real_path("/", entered) ?: "", repo->tree);
    return same ? path_join(entered, rest) : repo->git_dir;
}

static bool git_dir_matches(const struct reading *reading, const char *file, const char *pattern,
                            int flags) {
    pattern = expanded(reading, pattern);
    if (str_after(pattern, "./"))
        pattern = str_fmt("%s%s", path_parent(real_path("/", file) ?: file), pattern + 1);
    else if (*pattern != '/')
        pattern = str_fmt("**/%s", pattern);
    pattern = or_below(pattern);
    return git_pattern_matches(pattern, reading->repo->git_dir, flags) ||
           git_pattern_matches(pattern, git_dir_as_entered(reading->repo), flags);
}

static bool holds(const struct reading *reading, const char *file, const char *condition) {
    const char *pattern = NULL;
    if (!reading->repo->git_dir)
        return false;
    if ((pattern = str_after(condition, "gitdir:")))
        return git_dir_matches(reading, file, pattern, 0);
    if ((pattern = str_after(condition, "gitdir/i:")))
        return git_dir_matches(reading, file, pattern, FNM_CASEFOLD);
    if ((pattern = str_after(condition, "onbranch:"))) {
        const char *head = text_of(path_join(reading->repo->git_dir, "HEAD"), PATH_MAX);
        const char *branch = head ? str_after(str_trim(head), "ref: refs/heads/") : NULL;
        return branch && git_pattern_matches(or_below(pattern), branch, 0);
    }
    if ((pattern = str_after(condition, "hasconfig:remote.*.url:")))
        VEC_EACH (setting, &reading->own)
            if (setting->value && fnmatch("remote.*.url", setting->key, 0) == 0 &&
                git_pattern_matches(pattern, setting->value, 0))
                return true;
    return false;
}

static bool is_include(const struct reading *reading, const char *file, const char *key) {
    const char *rest = str_after(key, "includeif.");
    if (!rest || !str_ends(rest, ".path"))
        return str_eq(key, "include.path");
    return holds(reading, file, keep_copy(rest, strlen(rest) - strlen(".path")));
}

static void read_settings(struct reading *reading, const char *file, const git_settings *settings,
                          unsigned depth) {
    VEC_EACH (setting, settings) {
        if (!setting->value)
            continue;
        const char *value = expanded(reading, setting->value);
        if (str_eq(setting->key, "core.hookspath")) {
            reading->result.in_force = value;
            reading->result.set_in = reading->top;
            if (is_wrappers_folder(value))
                continue;
            reading->folder = value;
            reading->result.is_users = reading->is_users && *value == '/';
        } else if (str_eq(setting->key, "init.templatedir") && reading->is_users && *value == '/') {
            reading->result.template = value;
        } else if (depth < DEPTH_MAX && reading->files < FILES_MAX &&
                   is_include(reading, file, setting->key)) {
            const char *path = path_join(path_parent(file), value);
            git_settings included = settings_in(path);
            reading->files++;
            read_settings(reading, path, &included, depth + 1);
        }
    }
}

static void read_config(struct reading *reading, const char *file) {
    git_settings settings = settings_in(file);
    reading->top = file;
    read_settings(reading, file, &settings, 0);
}

/* git reads GIT_CONFIG_KEY_n and GIT_CONFIG_VALUE_n after every file. */
static void read_environment(struct reading *reading) {
    long count = strtol(getenv("GIT_CONFIG_COUNT") ?: "0", NULL, 10);
    for (long at = 0; at < count; at++) {
        const char *name = str_fmt("GIT_CONFIG_KEY_%ld", at), *key = getenv(name);
        const char *value = getenv(str_fmt("GIT_CONFIG_VALUE_%ld", at));
        if (!key || !value)
            return;
        if (strcasecmp(key, "core.hookspath") == 0) {
            reading->result.in_force = value;
            reading->result.set_in = name;
        }
    }
}

static bool is_true(const char *value) {
    static const char *const falses[] = {"", "0", "false", "no", "off"};
    ARRAY_EACH (word, falses)
        if (!value || strcasecmp(value, *word) == 0)
            return false;
    return true;
}

struct hook_settings hook_settings_read(const struct places *places,
                                        const struct hooked_repo *repo) {
    struct reading reading = {places, repo, .is_users = true};
    const char *own = repo->git_dir ? path_join(repo->common_dir, "config") : NULL;
    if (own)
        reading.own = settings_in(own);
    if (!is_true(getenv("GIT_CONFIG_NOSYSTEM")))
        read_config(&reading, path_join("/", getenv("GIT_CONFIG_SYSTEM") ?: "/etc/gitconfig"));
    strings globals = global_configs(places);
    VEC_EACH (file, &globals)
        read_config(&reading, *file);
    const char *template = getenv("GIT_TEMPLATE_DIR");
    if (template && *template == '/')
        reading.result.template = template;
    if (!own)
        return reading.result;

    reading.is_users = false;
    reading.top = own;
    read_settings(&reading, own, &reading.own, 0);
    if (is_true(git_config_get(&reading.own, "extensions.worktreeconfig")))
        read_config(&reading, path_join(repo->git_dir, "config.worktree"));
    read_environment(&reading);
    reading.result.folder = !reading.folder ? path_join(repo->common_dir, "hooks")
                            : !*reading.folder
                                ? "/dev/null" /* like an empty value, it turns hooks off */
                                : path_join(repo->tree ?: repo->git_dir, reading.folder);
    return reading.result;
}
