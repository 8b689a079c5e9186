/* git's config: the parser, the judge of edits, and the merge of an edited stand-in. */
#include <fnmatch.h>

#include "fuzz.h"
#include "git/config.h"
#include "git/config_judge.h"

/* Some of what makes git run a program. The judge works the other way round, from what is safe. */
static const char *const running_keys[] = {
    "core.fsmonitor", "core.hookspath", "core.sshcommand", "core.pager",
    "alias.*",        "include*",       "filter.*",        "remote.*.uploadpack",
};

static bool parse(const struct buf *text, git_settings *settings) {
    int line = git_config_parse(exact_copy(text->data, text->size), text->size, settings);
    size_t end = 0;
    VEC_EACH (setting, settings) {
        REQUIRE(setting->header_start <= setting->header_end);
        REQUIRE(setting->header_end <= setting->start && end <= setting->start);
        REQUIRE(setting->start < setting->end && setting->end <= text->size);
        end = setting->end;
    }
    return line == 0;
}

/* The values of the keys that `matches` picks, in order. */
static const char *values(const git_settings *settings, bool (*matches)(const char *, const char *),
                          const char *wanted) {
    AUTO_BUF struct buf list = {0};
    VEC_EACH (setting, settings)
        if (matches(wanted, setting->key))
            buf_printf(&list, "%s=%s\n", setting->key, setting->value ?: "true");
    return buf_keep(&list);
}

static bool runs_a_program(const char *unused, const char *key) {
    (void)unused;
    ARRAY_EACH (pattern, running_keys)
        if (**pattern == *key && fnmatch(*pattern, key, 0) == 0)
            return true;
    return false;
}

/* With nothing redacted, the result says what the edited text says. */
static void merge_plainly(const struct buf *before, const struct buf *after,
                          const git_settings *wanted) {
    AUTO_BUF struct buf merged = {0};
    git_settings got = {0};
    if (git_config_merge(before, before, after, &merged) == GIT_MERGE_FAILED)
        return;
    REQUIRE(parse(&merged, &got) && got.count == wanted->count);
    for (size_t i = 0; i < got.count && i < 16; i++) {
        const char *key = wanted->at[i].key;
        REQUIRE(str_eq(values(&got, str_eq, key), values(wanted, str_eq, key)));
    }
}

void fuzz(struct reader input) {
    struct buf before = as_buf(take_part(&input)), after = as_buf(take_part(&input));
    struct buf real = as_buf(input);
    git_settings old = {0}, new = {0};
    bool is_whole = parse(&before, &old);
    is_whole &= parse(&after, &new);
    if (git_config_harmless(&(struct git_config_change){.before = &before, .after = &after}, NULL))
        REQUIRE(is_whole &&
                str_eq(values(&old, runs_a_program, ""), values(&new, runs_a_program, "")));
    if (!is_whole)
        return;
    if (real.size == 0) {
        merge_plainly(&before, &after, &new);
        return;
    }
    AUTO_BUF struct buf merged = {0}, unedited = {0};
    if (git_config_merge(&real, &before, &after, &merged) != GIT_MERGE_FAILED)
        REQUIRE(parse(&merged, &(git_settings){0}));
    if (git_config_merge(&real, &before, &before, &unedited) != GIT_MERGE_FAILED)
        REQUIRE(unedited.size == real.size && memcmp(unedited.data, real.data, real.size) == 0);
}
