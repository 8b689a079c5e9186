#include "unit.h"

#include <stdlib.h>
#include <time.h>

#include "configs/secrets/redact.h"
#include "git/config.h"

#define GITHUB_SHAPE "ghp_CANARY0123456789abcdefghij"

struct sample {
    const char *path, *text, *expected;
};

static const char *redacted_by(struct redactor *redactor, const char *path, const char *text,
                               size_t size, bool *filled) {
    AUTO_BUF struct buf out = {0};
    bool changed = redact(redactor, path, text, size, &out, filled);
    if (changed != (out.size != size || memcmp(buf_str(&out), text, size) != 0 || *filled))
        fail_msg("wrong result for %s\n", text);
    return buf_keep(&out);
}

static const char *redacted(const char *path, const char *text) {
    bool filled = false;
    text = redacted_by(&(struct redactor){0}, path, text, strlen(text), &filled);
    assert_false(filled);
    return text;
}

static const char *with_grant(const char *name, const char *path, const char *text, bool *filled) {
    struct redactor redactor = {0};
    VEC_PUSH(&redactor.granted, name);
    return redacted_by(&redactor, path, text, strlen(text), filled);
}

TEST(a_secret_leaves_a_placeholder_that_its_tool_ignores) {
    static const struct sample samples[] = {
        {".npmrc", "a=b\n//r.test/:_authToken=CANARY\nc=d\n",
         "a=b\n# //r.test/:_authToken=${NPM_TOKEN}\nc=d\n"},
        {".npmrc", "registry=https://me:CANARY@r.test/\r\n",
         "# registry=https://me:${NPM_TOKEN}@r.test/\r\nregistry=https://r.test/\r\n"},
        {".yarnrc", "\"//r.test/:_authToken\" \"CANARY\"\n",
         "# \"//r.test/:_authToken\" \"${NPM_TOKEN}\"\n"},
        {".yarnrc.yml", "a:\n  npmAuthToken: >-\n    CANARY\n  b: c\n",
         "a:\n  # npmAuthToken: >-     ${NPM_TOKEN}\n  b: c\n"},
        {"bunfig.toml", "a = { token = \"CANARY\", b = 1 }\n",
         "# a = { token = \"${NPM_TOKEN}\", b = 1 }\na = { token = \"\", b = 1 }\n"},
        {"pip.conf", "extra-index-url =\n  https://u:CANARY@p.test\n",
         "extra-index-url =\n  # https://u:${PIP_TOKEN}@p.test\n  https://p.test\n"},
        {".cargo/config.toml", "[registry]\ntoken = \"CANARY\"\n",
         "[registry]\n# token = \"${CARGO_TOKEN}\"\n"},
        {"/c/go/env", "GOPROXY=https://a.test,https://u:CANARY@b.test,direct",
         "# GOPROXY=https://a.test,https://u:${GO_TOKEN}@b.test,direct\n"
         "GOPROXY=https://a.test,https://b.test,direct"},
        {".git/config", "[http]\n\textraheader = AUTHORIZATION: basic CANARY\n",
         "[http]\n\t# extraheader = AUTHORIZATION: basic ${GIT_TOKEN}\n"},
        {".gitconfig", "[url \"https://CANARY@f.test/\"]\n",
         "# [url \"https://${GIT_TOKEN}@f.test/\"]\n[url \"https://f.test/\"]\n"},
        {"a.json", "{\"apiKey\": \"CANARY\"}", "{\"apiKey\": \"${CONFIG_TOKEN}\"}"},
        {"a.js", "x = {token: `CANARY`}", "x = {token: `\\${CONFIG_TOKEN}`}"},
    };
    ARRAY_EACH (sample, samples)
        assert_string_equal(redacted(sample->path, sample->text), sample->expected);
}

static const struct sample spellings[] = {
    {".npmrc", "_auth = CANARY==", NULL},
    {".npmrc", "  //r.test:8443/a/:_password\t=\t\"CANARY\" ; old", NULL},
    {".npmrc", "//r.test/:_AUTHTOKEN='CANARY'", NULL},
    {".npmrc",
     "//r.test/:_authToken\xc2\xa0=\xc2\xa0"
     "CANARY",
     NULL},
    {".npmrc", "\xef\xbb\xbf_authToken=CANARY", NULL},
    {".npmrc", "a=b\r_authToken=CANARY\r", NULL},
    {".npmrc", "; //r.test/:_authToken=CANARY", NULL},
    {".npmrc", "a=b ; //r.test/:_authToken=CANARY", NULL},
    {".npmrc", "//r.test/:_authToken: CANARY", NULL},
    {".npmrc", "//r.test/:_authToken:CANARY==", NULL},
    {".npmrc", "_authToken=\"CANARY", NULL},
    {".npmrc", "_authToken=${UNSET:-CANARY}", NULL},
    {".npmrc", "_password=$CANARY9", NULL},
    {".npmrc", "_authToken=#CANARY", NULL},
    {".npmrc", "key=\"-----BEGIN PRIVATE KEY-----\\nCANARY\\n-----END PRIVATE KEY-----\"", NULL},
    {".npmrc", "proxy=me:CANARY@proxy.test:3128", NULL},
    {".npmrc", "registry=https://me:p@ss-CANARY@r.test/", NULL},
    {".npmrc", "registry=https://me:ab/CANARY@r.test/", NULL},
    {".npmrc", "registry=https://me:a@b#CANARY@r.test/", NULL},
    {".npmrc", "registry=https://CANARY0123456789abcdef:pw@r.test/", NULL},
    {".npmrc", "registry=https://r.test/?a=b&access_token=CANARY&c=d", NULL},
    {"config", "[a]\rb = c\r[http]\rextraheader = A: basic CANARY\r", NULL},
    {"config", "[alias]\nx = -c http.extraheader=A: basic CANARY", NULL},
    {"config", "[alias]\npass = !curl -u me:CANARY f.test", NULL},
    {"config", "[alias]\nx = !curl -s --user 'me:a CANARY' f.test", NULL},
    {"config", "[alias]\nx = !curl -suCANARY: f.test", NULL},
    {"config", "[alias]\nx = y\n[sendemail]\npass = CANARY", NULL},
    {"config", "[alias] [sendemail]\npass = CANARY", NULL},
    {".npmrc", GITHUB_SHAPE "/token:\n  CANARY\n", NULL},
    {".yarnrc", "_authToken CANARY", NULL},
    {".yarnrc.yml", "npmAuthIdent: me:CANARY", NULL},
    {".yarnrc.yml", "npmAuthToken:\n  \"CANARY\"", NULL},
    {".yarnrc.yml", "npmAuthToken: # mine\n  CANARY", NULL},
    {".yarnrc.yml", "npmAuthToken: # " GITHUB_SHAPE "\n  CANARY", NULL},
    {".yarnrc.yml", "npmAuthToken: &mine CANARY", NULL},
    {".yarnrc.yml", "npmAuthToken: abc\n  CANARY", NULL},
    {".yarnrc.yml", "a: {npmAuthToken: CANARY, b: c}", NULL},
    {"uv.toml", "a.password = \"\"\"\nCANARY\n\"\"\"", NULL},
    {"pyproject.toml", "a = [\"b @ git+https://u:CANARY@f.test/b\"]", NULL},
    {"setup.cfg", "[pypi]\npassword: CANARY", NULL},
    {"tox.ini", "setenv =\n    DB_PASS=CANARY", NULL},
    {"mise.toml", "[env]\nAWS_SECRET_ACCESS_KEY = 'CANARY'", NULL},
    {".editorconfig", "# " GITHUB_SHAPE, NULL},
    {".editorconfig", "# token_" GITHUB_SHAPE, NULL},
    {".prettierrc", "{\"a\":1,\"authToken\":\n\"CANARY\"}", NULL},
    {"package.json", "{\"a\": \"https:\\/\\/u:CANARY@f.test\"}", NULL},
    {"package.json", "{\"scripts\": {\"a\": \"deploy --token=CANARY now\"}}", NULL},
    {"package.json", "{\"scripts\": {\"a\": \"API_TOKEN=CANARY deploy\"}}", NULL},
    {"a.js", "const headers = {Authorization: 'Bearer CANARY'};", NULL},
    {"a.js", "const token = process.env.TOKEN || 'CANARY';", NULL},
    {"a.py", "os.getenv('API_TOKEN', 'CANARY')", NULL},
    {"a.py", "os.environ['API_TOKEN'] = 'CANARY'", NULL},
};

TEST(no_spelling_lets_a_secret_through) {
    unsigned leaks = 0;
    ARRAY_EACH (sample, spellings) {
        const char *text = redacted(sample->path, sample->text);
        if (strstr(text, "CANARY") ||
            !holds_secret(sample->path, sample->text, strlen(sample->text))) {
            print_error("%s: %s\n", sample->path, text);
            leaks++;
        }
    }
    assert_int_equal(leaks, 0);
}

TEST(no_encoding_lets_a_secret_through) {
    static const char line[] = "_authToken=CANARY\r\n";
    static const struct {
        const char *start;
        size_t start_size, width, offset;
    } encodings[] = {
        {"\xff\xfe", 2, 2, 0},
        {"\xfe\xff", 2, 2, 1},
        {"", 0, 2, 0},
        {"", 0, 2, 1},
        {"\xff\xfe\0\0", 4, 4, 0},
        {"a=b\n\xff\xfe", 6, 2, 0},
        {"\xff\xfe"
         "a\0\n\0",
         6, 1, 0},
    };
    ARRAY_EACH (encoding, encodings) {
        char text[128] = {0};
        bool filled = false;
        memcpy(text, encoding->start, encoding->start_size);
        for (size_t i = 0; line[i]; i++)
            text[encoding->start_size + i * encoding->width + encoding->offset] = line[i];
        size_t size = encoding->start_size + strlen(line) * encoding->width;
        const char *out = redacted_by(&(struct redactor){0}, ".npmrc", text, size, &filled);
        assert_non_null(strstr(out, "# _authToken=${NPM_TOKEN}\r\n"));
    }
}

TEST(git_config_stays_valid_and_keeps_its_other_settings) {
    static const char *const secrets[] = {
        "[remote \"o\"]\n\turl = https://u:CAN\\\nARY@f.test/a\n",
        "[remote \"o\"]\n\turl = https://u:\"CAN\"ARY@f.test/a ; note\n",
        "[remote \"o\"] url = https://CANARY:x-oauth-basic@f.test/a\n",
        "[github] token = CANARY\n",
        "[github]\r\n\toauthToken = \"CANARY\"\r\n",
        "[url \"https://u:CANARY@f.test/\"] insteadOf = https://f.test/\n",
        "[http \"https://f.test/\"]\n\textraHeader = \"Private-Token: CANARY\"\n",
        "[credential]\n\thelper = \"!f() { echo \\\"password=CANARY\\\"; }; f\"\n",
        "[credential]\n\thelper = \"!echo password=CANARY\"\n",
        "[alias]\n\tx = \"!curl -H 'Authorization: token CANARY' \\\n f.test\"\n",
        "[alias]\n\tx = \"!curl \\\n -u \\\"me:CANARY\\\" f.test\"\n",
        "[alias]\n\tx = \"!curl -u me:CANARY\"\n",
        "[sendemail]\n\tsmtpPass = CANARY\n",
        "# url = https://u:CANARY@f.test\n",
    };
    ARRAY_EACH (secret, secrets) {
        const char *text = redacted("x/.git/config", str_fmt("%s[user]\n\tname = Dev\n", *secret));
        git_settings settings = {0};
        if (strstr(text, "ARY") || git_config_parse(text, strlen(text), &settings) != 0)
            fail_msg("%s\n", text);
        assert_string_equal(git_config_get(&settings, "user.name"), "Dev");
        if (strstr(*secret, "remote"))
            assert_string_equal(git_config_get(&settings, "remote.o.url"), "https://f.test/a");
    }
}

TEST(honest_configs_stay_byte_identical) {
    static const struct sample samples[] = {
        {".npmrc",
         "\xef\xbb\xbf# get a token from the wiki\r\nalways-auth=true\nauth-type=web\n"
         "//r.test/:keyfile=/a/b\n@a:registry=https://r.test:8443/@a/\n_authToken=\n",
         NULL},
        {".git/config",
         "[remote \"token\"]\n\turl = git@f.test:a/b\n\turl = ssh://git@f.test/a\n"
         "\turl = https://alice@f.test/a\n\turl = https://Org9@f.test/Org9/a\n"
         "\tfetch = +refs/heads/token:refs/remotes/token\n[user]\n\tsigningKey = AB12\n"
         "[alias]\n\ttoken = !gh auth token\n[credential]\n"
         "\thelper = \"!f() { echo password=$TOKEN; }; f\"\n"
         "[branch \"fix-token\"]\n\tmerge = refs/heads/fix-token\n",
         NULL},
        {"package.json",
         "{\"dependencies\": {\"jsonwebtoken\": \"^9.0.0\", \"next-auth\": \"4\",\n"
         "\"registry-auth-token\": \"workspace:*\", \"@a/token\": \"beta\",\n"
         "\"csrf-token\": \"*\"}, \"scripts\": {\"make:token\": \"node a.js\",\n"
         "\"reset-password\": \"node b.js\", \"token\": \"tsc\"}}",
         NULL},
        {".eslintrc.json",
         "{\"rules\": {\"no-secrets/no-secrets\": \"error\", \"no-secret\": \"warn\",\n"
         "\"sort\": [2, {\"key\": \"name\"}], \"no-password\": 2}}",
         NULL},
        {".eslintrc.yml", "rules:\n  no-secret: 2\n  no-token:\n    - error\nsecret:\n  a: b\n",
         NULL},
        {"a.js",
         "const token = process.env.TOKEN; const a = {token, password: read()};\n"
         "if (token === 'eof') x = isToken ? 'a' : b ? token : 'none at all';",
         NULL},
        {"Cargo.toml",
         "[dependencies]\njsonwebtoken = \"9\"\nsecret = { path = \"a\" }\n"
         "[features]\ntoken = [\"a\"]\n",
         NULL},
        {"pyproject.toml", "[project.scripts]\nmake-token = \"pkg.cli:main\"\n", NULL},
        {".yarnrc.yml", "npmAlwaysAuth: true\nnpmAuthToken: \"${TOKEN:-}\"\n", NULL},
        {".gitignore", "token\n*.secret\n", NULL},
        {".gitconfig",
         "[alias]\n\tpass = bisect good\n\tfirst-pass = \"log -1\"\n"
         "\tup = push -u f.test:a\n\tget = !curl -u me:$TOKEN f.test\n",
         NULL},
        {"empty", "", NULL},
    };
    ARRAY_EACH (sample, samples)
        assert_string_equal(redacted(sample->path, sample->text), sample->text);
}

TEST(redacting_twice_changes_nothing_more) {
    ARRAY_EACH (sample, spellings) {
        const char *once = redacted(sample->path, sample->text);
        assert_string_equal(redacted(sample->path, once), once);
    }
}

TEST(names_follow_order_and_value) {
    struct redactor redactor = {0};
    bool filled = false;
    const char *home = "# _auth=old\n//a/:_authToken=one\n//b/:_authToken=two\n";
    const char *project = "//c/:_authToken=three\n//a/:_authToken=one\n";
    assert_string_equal(redacted_by(&redactor, ".npmrc", home, strlen(home), &filled),
                        "# _auth=${REMOVED}\n# //a/:_authToken=${NPM_TOKEN}\n"
                        "# //b/:_authToken=${NPM_TOKEN_2}\n");
    assert_string_equal(redacted_by(&redactor, ".npmrc", project, strlen(project), &filled),
                        "# //c/:_authToken=${NPM_TOKEN_3}\n# //a/:_authToken=${NPM_TOKEN}\n");
    assert_int_equal(redactor.removed.count, 3);
    assert_string_equal(redactor.removed.at[1].value, "two");
}

TEST(a_grant_opens_only_its_own_line) {
    bool filled = false;
    assert_string_equal(
        with_grant("NPM_TOKEN_2", ".npmrc", "//a/:_authToken=one\n//b/:_authToken=two\n", &filled),
        "# //a/:_authToken=${NPM_TOKEN}\n//b/:_authToken=${NPM_TOKEN_2}\n");
    assert_false(filled);
}

TEST(a_tool_that_cannot_expand_gets_the_value) {
    const char *text = "[remote \"o\"]\nurl = https://u:old@f.test\n";
    bool filled = false;
    unsetenv("GIT_TOKEN");
    assert_string_equal(with_grant("GIT_TOKEN", "config", text, &filled), text);
    assert_true(filled);
    setenv("GIT_TOKEN", "n@w\n", 1);
    assert_string_equal(with_grant("GIT_TOKEN", "config", text, &filled),
                        "[remote \"o\"]\nurl = https://u:n%40w%0A@f.test\n");
    unsetenv("GIT_TOKEN");
}

TEST(a_files_own_variable_is_off_until_granted_and_keeps_its_name) {
    const char *own = "//a/:_authToken=${NPM_TOKEN}\n";
    bool filled = false;
    assert_string_equal(redacted(".npmrc", own), str_fmt("# %s", own));
    assert_false(holds_secret(".npmrc", own, strlen(own)));
    assert_string_equal(with_grant("NPM_TOKEN", ".npmrc", own, &filled), own);
    assert_string_equal(
        with_grant("NPM_TOKEN", ".npmrc", str_fmt("//b/:_auth=x1\n%s", own), &filled),
        str_fmt("# //b/:_auth=${NPM_TOKEN_2}\n%s", own));
}

TEST(a_file_made_to_stall_the_scan_is_cut_short) {
    static const char *const repeats[] = {"token=$(", "proxy=:x", "#token:\n", "sk-", "a_"};
    ARRAY_EACH (repeat, repeats) {
        AUTO_BUF struct buf text = {0};
        while (text.size < 256 << 10)
            buf_add_str(&text, *repeat);
        buf_add_str(&text, "\n_auth=CANARY");
        clock_t start = clock();
        assert_null(strstr(redacted(".npmrc", text.data), "CANARY"));
        assert_true(clock() - start < 20 * CLOCKS_PER_SEC);
    }
}

TEST(a_line_of_keys_is_not_read_over_and_over) {
    AUTO_BUF struct buf text = {0};
    while (text.size < 1 << 20)
        buf_add_str(&text, "token=$(");
    /* Each key that stays had the whole line read for it. */
    assert_in_range(strlen(redacted(".npmrc", text.data)), 1, 8 * strlen("token=$("));
}

TEST(secrets_that_share_lines_all_go) {
    static const char *const pieces[] = {
        (" " GITHUB_SHAPE " "),
        ("\n" GITHUB_SHAPE "/token:"),
        "/token:",
        "token: ",
        "\n  value123\n",
        "\n",
        "\r\n",
        "  ",
        "\xef\xbb\xbf",
        "# ",
        "|",
        "\"",
        " https://u:pw@r.test/",
        " curl -u a:",
    };
    static const char *const paths[] = {".npmrc", "config", ".yarnrc.yml", "uv.toml"};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUF struct buf text = {0};
        for (int i = 0; i < 8; i++)
            buf_add_str(&text, pieces[(size_t)rand_r(&seed) % COUNT(pieces)]);
        if (strstr(redacted(paths[round % 4], text.data), GITHUB_SHAPE))
            fail_msg("%s: %s\n", paths[round % 4], text.data);
    }
}

/* Under the sanitizers this is the check on every pointer step in the scanner. */
TEST(any_mix_of_fragments_is_survived) {
    static const char *const pieces[] = {
        "token",  "_auth", "=",        ":",          " ",           "\n",          "\r",
        "\"",     "'",     "`",        "\\",         "://",         "@",           "#",
        "[a]",    "${",    "}",        "{",          ">",           "proxy",       "extraheader",
        "basic ", "x1",    "\xe2\x80", "\"\"\"",     "-----BEGIN ", "PRIVATE KEY", "\xef\xbb\xbf",
        "?",      "||",    "&",        GITHUB_SHAPE,
    };
    static const char *const paths[] = {".npmrc", "config", ".yarnrc.yml", "a.toml", "a.js"};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUF struct buf text = {0};
        AUTO_BUF struct buf out = {0};
        bool filled = false;
        for (int i = 0; i < 14; i++)
            buf_add_str(&text, pieces[(size_t)rand_r(&seed) % COUNT(pieces)]);
        if (!redact(&(struct redactor){0}, paths[round % 5], text.data, text.size, &out, &filled))
            assert_string_equal(out.data, text.data);
        assert_false(filled);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_leaves_a_placeholder_that_its_tool_ignores),
        cmocka_unit_test(no_spelling_lets_a_secret_through),
        cmocka_unit_test(no_encoding_lets_a_secret_through),
        cmocka_unit_test(git_config_stays_valid_and_keeps_its_other_settings),
        cmocka_unit_test(honest_configs_stay_byte_identical),
        cmocka_unit_test(redacting_twice_changes_nothing_more),
        cmocka_unit_test(names_follow_order_and_value),
        cmocka_unit_test(a_grant_opens_only_its_own_line),
        cmocka_unit_test(a_tool_that_cannot_expand_gets_the_value),
        cmocka_unit_test(a_files_own_variable_is_off_until_granted_and_keeps_its_name),
        cmocka_unit_test(a_file_made_to_stall_the_scan_is_cut_short),
        cmocka_unit_test(a_line_of_keys_is_not_read_over_and_over),
        cmocka_unit_test(secrets_that_share_lines_all_go),
        cmocka_unit_test(any_mix_of_fragments_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
