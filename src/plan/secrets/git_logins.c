#include "plan/secrets/git_logins.h"

#include <fnmatch.h>

#include "git/config.h"

#define LOGINS_FOLDER "/run/git-logins"

enum {
    SETTINGS_MAX = 2000 /* each is compared with all the others */
};

struct version {
    const char *text;
    size_t size;
    git_settings settings;
};

static bool parse(struct version *version) {
    return git_config_parse(version->text, version->size, &version->settings) == 0 &&
           version->settings.count <= SETTINGS_MAX;
}

static bool has_setting(const struct version *version, const struct git_setting *wanted) {
    VEC_EACH (setting, &version->settings)
        if (str_eq(setting->key, wanted->key) && str_eq(setting->value ?: "", wanted->value ?: ""))
            return true;
    return false;
}

static bool is_remote_url(const char *key) {
    return fnmatch("remote.*.url", key, 0) == 0 || fnmatch("remote.*.pushurl", key, 0) == 0;
}

/* What `full` would be with nothing granted. Fails if a secret is left in it. */
static bool strip(const struct plan *plan, const struct version *full, struct version *bare) {
    struct redactor redactor = {0};
    VEC_EACH (secret, &plan->redactor.removed) /* keeps the placeholders' names */
        VEC_PUSH(&redactor.removed, {secret->name, secret->value, secret->file, secret->value});
    AUTO_BUF struct buf text = {0};
    bool filled = false;
    redact(&redactor, "config", full->text, full->size, &text, &filled);
    *bare = (struct version){buf_keep(&text), .size = text.size};
    VEC_EACH (secret, &plan->redactor.removed)
        if (strings_have(&plan->redactor.granted, secret->name) &&
            strstr(bare->text, secret->value))
            return false;
    return parse(bare);
}

/* The same setting without its login. Remotes may have several URLs, which keep their order. */
static const char *bare_url(const struct version *full, const struct git_setting *setting,
                            const struct version *bare) {
    size_t earlier = 0;
    for (const struct git_setting *other = full->settings.at; other < setting; other++)
        earlier += str_eq(other->key, setting->key);
    VEC_EACH (other, &bare->settings)
        if (str_eq(other->key, setting->key) && earlier-- == 0)
            return other->value;
    return NULL;
}

static bool write_logins(const struct version *full, const struct version *bare, struct buf *out) {
    VEC_EACH (setting, &full->settings) {
        if (has_setting(bare, setting))
            continue;
        if (!is_remote_url(setting->key)) {
            buf_printf(out, "%.*s\n\t%.*s\n", (int)(setting->header_end - setting->header_start),
                       full->text + setting->header_start, (int)(setting->end - setting->start),
                       full->text + setting->start);
            continue;
        }
        /* A second URL would add to the first, so the first is rewritten instead. */
        const char *plain = bare_url(full, setting, bare);
        if (!plain || !setting->value || strpbrk(setting->value, "\"\\\n"))
            return false;
        buf_printf(out, "[url \"%s\"]\n\tinsteadOf = \"%s\"\n", setting->value, plain);
    }
    return true;
}

/* Leaves out what remains of the settings that had a login, which would compete with them. */
static void write_rest(const struct version *full, const struct version *bare, struct buf *out) {
    size_t copied = 0;
    VEC_EACH (setting, &bare->settings) {
        if (has_setting(full, setting) || is_remote_url(setting->key))
            continue;
        buf_add(out, bare->text + copied, setting->start - copied);
        copied = setting->end;
    }
    buf_add_str(out, bare->text + copied);
}

static void split(struct plan *plan, size_t index) {
    struct view_entry *entry = &plan->view.entries.at[index];
    struct version full = {entry->content, .size = entry->size};
    struct version bare;
    AUTO_BUF struct buf logins = {0};
    AUTO_BUF struct buf rest = {0};
    if (!parse(&full) || !strip(plan, &full, &bare) || !write_logins(&full, &bare, &logins))
        return;
    /* By its path, so that a session's edited config finds its own logins in a later run. */
    const char *path = str_fmt(LOGINS_FOLDER "%s", entry->path);
    if (strpbrk(path, "\"\\\n"))
        return;
    write_rest(&full, &bare, &rest);
    buf_printf(&rest, "\n[include]\n\tpath = \"%s\"\n", path);
    entry->content = buf_keep(&rest);
    entry->size = rest.size;
    entry->off_disk = false;
    view_add(&plan->view, (struct view_entry){ENTRY_FILE, FROM_SANDBOX, path,
                                              "git's settings with a granted secret",
                                              .content = buf_keep(&logins), .size = logins.size,
                                              .mode = 0400, .off_disk = true});
}

static bool is_rewritten_by_git(const char *path) {
    static const char *const patterns[] = {"*/.gitconfig", "*git/config", "*.git/*/config",
                                           "*/config.worktree"};
    ARRAY_EACH (pattern, patterns)
        if (fnmatch(*pattern, path, 0) == 0)
            return true;
    return false;
}

void plan_git_logins(struct plan *plan) {
    for (size_t i = 0, count = plan->view.entries.count; i < count; i++) {
        const struct view_entry *entry = &plan->view.entries.at[i];
        if (entry->kind == ENTRY_FILE && entry->off_disk && is_rewritten_by_git(entry->path))
            split(plan, i);
    }
}
