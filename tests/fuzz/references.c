/* What a config refers to, and the tokens and settings by which `berm stage` rewrites it. */
#include "configs/references.h"

#include "configs/settings.h"
#include "configs/tokens.h"
#include "fuzz.h"

static const struct file {
    const char *name;
    enum config_kind kind;
} files[] = {
    {"tsconfig.json", CONFIG_TSCONFIG},
    {".eslintrc", CONFIG_LINT},
    {"package.json", CONFIG_PACKAGE},
    {"vite.config.ts", CONFIG_SCRIPT},
    {"conftest.py", CONFIG_PYTHON},
    {"pyproject.toml", CONFIG_PYPROJECT},
    {"Cargo.toml", CONFIG_CARGO},
    {"requirements.txt", CONFIG_REQUIREMENTS},
    {"go.work", CONFIG_GO},
    {".gitconfig", CONFIG_GIT},
    {".npmrc", CONFIG_NPMRC},
    {".yarnrc.yml", CONFIG_YARNRC},
};

static void check_tokens(const char *text, enum comments comments) {
    tokens all = tokenize(text, comments);
    size_t end = 0, size = strlen(text);
    REQUIRE(all.count >= TOKEN_LOOKAHEAD && all.at[all.count - TOKEN_LOOKAHEAD].type == TOKEN_END);
    VEC_EACH (token, &all) {
        if (token->type == TOKEN_END)
            break;
        REQUIRE(end <= token->start && token->start <= token->end && token->end <= size);
        end = token->end;
    }
}

static void check_settings(const char *name, const char *text) {
    settings all = read_settings(name, text);
    size_t size = strlen(text);
    VEC_EACH (setting, &all)
        REQUIRE(!setting->value || (setting->start <= setting->end && setting->end <= size));
}

void fuzz(struct reader input) {
    struct file file = TAKE_ONE_OF(&input, files);
    const char *text = as_text(input);
    references all = references_of(str_fmt("/w/%s", file.name), file.kind, text);
    VEC_EACH (reference, &all) {
        REQUIRE(reference->want <= WANT_COMPUTED && str_dup(reference->written));
        REQUIRE(!reference->path || str_dup(reference->path));
        REQUIRE(reference->hint || (reference->want != WANT_TEXT && reference->want != WANT_GRANT));
    }
    if (file.kind == CONFIG_SCRIPT || file.kind == CONFIG_PYTHON)
        check_tokens(text, file.kind == CONFIG_SCRIPT ? SLASH_COMMENTS : HASH_COMMENTS);
    else
        check_settings(file.name, text);
}
