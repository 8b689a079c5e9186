#include "unit.h"

#include "base/str.h"
#include "git/config_judge.h"

#define CORE "[core]\n\trepositoryformatversion = 0\n\tbare = false\n"
#define ORIGIN(url) "[remote \"origin\"]\n\turl = " url "\n"
#define BRANCH "[branch \"a\"]\n\tremote = origin\n\tmerge = refs/heads/a\n"
#define SECRET_URL "https://dev:TOKEN@forge.test/a"
#define PLAIN_URL "https://forge.test/a"
#define HEADER(host) "[http \"https://" host "/\"]\n"

static struct buf text_of(const char *text) {
    return (struct buf){.data = (char *)text, .size = strlen(text)};
}

/* The key to blame, or NULL. */
static const char *culprit(const char *before, const char *after) {
    AUTO_BUF struct buf key = {0};
    struct buf old = text_of(before);
    struct buf new = text_of(after);
    struct git_config_change change = {.before = &old, .after = &new};
    return git_config_harmless(&change, &key) ? NULL : buf_keep(&key);
}

static const char *culprit_of_adding(const char *text) {
    return culprit(CORE, str_fmt(CORE "%s", text));
}

TEST(everyday_edits_are_harmless) {
    assert_null(
        culprit("", CORE ORIGIN(PLAIN_URL) "fetch = +refs/heads/*:refs/remotes/origin/*\n"));
    assert_null(culprit(CORE BRANCH, CORE));
    assert_null(culprit_of_adding("[User]\r\nName = \"A; B\" # me\r\n"));
    assert_null(culprit("[core]\npager = less\n", "# hi\n[core]\npager=\"less\"\n" BRANCH));
    const char *const urls[] = {
        "git@forge.test:a/b.git", "ssh://git@[::1]:22/a", "../my lib", "/srv/a.git",
        "file:///srv/a",          "https://a.test/x%20y"};
    ARRAY_EACH (url, urls)
        assert_null(culprit_of_adding(str_fmt(ORIGIN("%s"), *url)));
}

TEST(anything_else_is_not) {
    const char *const cases[][2] = {
        {"[core]\nhooksPath = h\n", "core.hookspath"},
        {"[core] fsmonitor = x\n", "core.fsmonitor"},
        {"[core]\nworktree = ..\n", "core.worktree"},
        {"[include]\npath = x\n", "include.path"},
        {"[remote \"a\"]\nuploadpack = x\n", "remote.a.uploadpack"},
        {"[remote \"a\"]\nfetch = +refs/*:refs/*\n", "remote.a.fetch"},
        {"[submodule \"a\"]\nupdate = !x\n", "submodule.a.update"},
        {"[submodule \"../a\"]\nactive\n", "submodule.../a.active"},
        {"[branch \"a\"]\nremote = ext::x\n", "branch.a.remote"},
        {"[extensions]\nrefstorage = reftable\n", "extensions.refstorage"},
        {"[user]\nname = \"open\n", ""},
    };
    ARRAY_EACH (row, cases)
        assert_string_equal(culprit_of_adding((*row)[0]) ?: "harmless", (*row)[1]);
    const char *const urls[] = {"ext::x", "x://a",       "-x",   "ssh://-x/a",
                                "a@-x:b", "ssh://`x`/a", "a\\nb"};
    ARRAY_EACH (url, urls)
        assert_non_null(culprit_of_adding(str_fmt(ORIGIN("%s"), *url)));
}

TEST(removing_or_reordering_other_settings_is_not_harmless) {
    assert_string_equal(culprit("[core]\nhookspath = h\n", ""), "core.hookspath");
    assert_non_null(culprit("[core]\npager = a\npager = b\n", "[core]\npager = b\npager = a\n"));
}

TEST(a_remote_is_not_diverted_and_gets_no_loose_login) {
    assert_non_null(culprit(ORIGIN(PLAIN_URL), ORIGIN("https://other.test/a")));
    const char *const logins[] = {
        "[http]\nextraheader = A: b\n",
        "[url \"https://t@forge.test\"]\ninsteadof = https://forge.test\n"};
    ARRAY_EACH (login, logins) {
        assert_non_null(culprit(*login, str_fmt("%s" ORIGIN("https://other.test/a"), *login)));
        assert_null(culprit(*login, str_fmt("%s" BRANCH, *login)));
    }
}

static const char real[] =
    CORE ORIGIN(SECRET_URL) HEADER("forge.test") "\textraheader = A: TOKEN\n";
#define STANDIN_HTTP(host) HEADER(host) "\t# extraheader = A: ${GIT_TOKEN}\n"
static const char standin[] = CORE ORIGIN(PLAIN_URL) STANDIN_HTTP("forge.test");

static const char *merged(const char *edited, enum git_merge expected) {
    AUTO_BUF struct buf out = {0};
    struct buf texts[] = {text_of(real), text_of(standin), text_of(edited)};
    assert_int_equal(git_config_merge(&texts[0], &texts[1], &texts[2], &out), expected);
    return buf_keep(&out);
}

TEST(edits_go_onto_the_real_file) {
    assert_string_equal(merged(standin, GIT_MERGE_CLEAN), real);
    assert_string_equal(merged(str_fmt("%s" BRANCH, standin), GIT_MERGE_CLEAN),
                        str_fmt("%s" BRANCH, real));
    assert_string_equal(merged("[core]\nbare = \" #\\\"\"\n" ORIGIN(PLAIN_URL), GIT_MERGE_CLEAN),
                        "[core]\n\tbare = \" #\\\"\"\n" ORIGIN(SECRET_URL)
                            HEADER("forge.test") "\textraheader = A: TOKEN\n");
    assert_string_equal(merged("[core", GIT_MERGE_FAILED), "");
}

TEST(a_token_stays_with_its_host) {
    assert_string_equal(merged(CORE ORIGIN(PLAIN_URL) STANDIN_HTTP("other.test"), GIT_MERGE_CLEAN),
                        real);
    const char *moved = merged(CORE ORIGIN("https://other.test/a"), GIT_MERGE_DROPS_SECRET);
    assert_non_null(strstr(moved, ORIGIN("https://other.test/a")));
    assert_null(strstr(merged(CORE, GIT_MERGE_DROPS_SECRET), "origin"));
    const char *renamed = merged(CORE "[remote \"up\"]\nurl = " PLAIN_URL, GIT_MERGE_CLEAN);
    assert_non_null(strstr(renamed, "[remote \"up\"]\n\turl = " SECRET_URL "\n"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everyday_edits_are_harmless),
        cmocka_unit_test(anything_else_is_not),
        cmocka_unit_test(removing_or_reordering_other_settings_is_not_harmless),
        cmocka_unit_test(a_remote_is_not_diverted_and_gets_no_loose_login),
        cmocka_unit_test(edits_go_onto_the_real_file),
        cmocka_unit_test(a_token_stays_with_its_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
