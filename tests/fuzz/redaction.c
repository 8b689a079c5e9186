/* Config files: a secret that is planted between any two texts never comes through. */
#include "configs/secrets/redact.h"
#include "fuzz.h"
#include "git/config.h"

#define CANARY "Zq7Canary4Xv9Kw2Jt5Rb8"

static const char *const paths[] = {".npmrc",  ".yarnrc",    ".git/config", ".yarnrc.yml",
                                    "uv.toml", "Cargo.toml", "a.json",      "a.js",
                                    "a.yaml",  "a.c"};

/* The third only counts in the first two files. */
static const char *const plants[] = {
    " ghp_" CANARY " ",
    " https://me:" CANARY "@r.test/ ",
    "\n//r.test/:_authToken=" CANARY "\n",
    "",
};

static bool has_canary(const struct buf *text) {
    return memmem(buf_str(text), text->size, CANARY, strlen(CANARY));
}

static bool git_reads(const struct buf *text) {
    return git_config_parse(buf_str(text), text->size, &(git_settings){0}) == 0;
}

void fuzz(struct reader input) {
    size_t file = take_choice(&input, COUNT(paths)), plant = take_choice(&input, COUNT(plants));
    const char *path = paths[file];
    struct buf before = as_buf(take_part(&input)), after = as_buf(input);
    if (memchr(before.data, *CANARY, before.size) || memchr(after.data, *CANARY, after.size))
        return; /* the fuzzer learns to spell it */
    AUTO_BUF struct buf text = {0}, out = {0}, granted = {0};
    buf_add(&text, before.data, before.size);
    buf_add_str(&text, plants[plant == 2 && file > 1 ? 0 : plant]);
    buf_add(&text, after.data, after.size);

    typeof(redact) *run = str_eq(path, "a.c") ? redact_source : redact;
    const char *exact = exact_copy(text.data, text.size);
    struct redactor redactor = {0};
    bool filled = false;
    bool changed = run(&redactor, path, exact, text.size, &out, &filled);
    REQUIRE(!filled && !has_canary(&out));
    REQUIRE(changed || (out.size == text.size && !memcmp(buf_str(&out), exact, out.size)));
    /* A lone carriage return ends a line for redaction, though not for git. */
    if (str_eq(path, ".git/config") && !memchr(exact, '\r', text.size) && git_reads(&text))
        REQUIRE(git_reads(&out));
    if (redactor.removed.count == 0)
        return;

    struct removed_secret first = redactor.removed.at[0];
    redactor = (struct redactor){0};
    VEC_PUSH(&redactor.granted, first.name);
    run(&redactor, path, exact, text.size, &granted, &filled);
}
