#include "unit.h"

#include "audit/log/fields.h"
#include "supervisor/log/scrub.h"

#define TOKEN                                                                                      \
    "ghp_"                                                                                         \
    "0123456789abcdefghijABCD"

static const char *scrubbed(const char *before, const char *text) {
    AUTO_BUF struct buf out = {0};
    fields_set_scrubber(scrub);
    add_scrubbed(&out, (const char *[]){before ?: text, text}, before != NULL);
    return buf_keep(&out);
}

TEST(secrets_go) {
    static const char *const cases[][3] = {
        {NULL, TOKEN, "***"},
        {NULL, "a=" TOKEN "&b", "a=***&b"},
        {NULL, "-t" TOKEN, "-t***"},
        {NULL, "x%20" TOKEN, "x%20***"},
        {NULL, "/tmp/file-" TOKEN, "/tmp/file-***"},
        {"--password", "two words", "***"},
        {"--auth-token", "abc", "***"},
        {NULL, "--password=two words;&", "--password=***"},
        {NULL, "--//registry.test/:_authToken=abc", "--//registry.test/:_authToken=***"},
        {NULL, "-Ddb.password=abc", "-Ddb.password=***"},
        {NULL, "NPM_TOKEN=abc npm ci", "NPM_TOKEN=*** npm ci"},
        {"-ec", "NPM_TOKEN=abc npm ci", "NPM_TOKEN=*** npm ci"},
        {"-e", "DB_PASSWORD=p&ss word", "DB_PASSWORD=***"},
        {"login", "--password=$ecret", "--password=***"},
        {"-H", "Cookie: a=b; session=abc", "Cookie: ***"},
        {NULL, "login --token 'a b' && go", "login --token '***' && go"},
        {NULL, "{\"api_key\": \"abc\", \"n\": 1}", "{\"api_key\": \"***\", \"n\": 1}"},
        {"-H", "Authorization: Basic YTpi", "Authorization: Basic ***"},
        {NULL, "curl -u me:abc x", "curl -u me:*** x"},
        {"--user", "me:abc", "me:***"},
        {"-c", "curl -u " TOKEN ":abc x", "curl -u ***:*** x"},
        {"curl", "-ume:a b;c", "-ume:***"},
        {"-c", "curl -u'me:a b' -u me:\"a b\" x", "curl -u'me:***' -u me:\"***\" x"},
        {"curl", "-HCookie: a=b; c=d", "-HCookie: ***"},
        {"curl", "--header=Cookie: a=b; c=d", "--header=Cookie: ***"},
        {"-c", "curl -H 'Cookie: a=b; c=d' x", "curl -H 'Cookie: ***' x"},
        {NULL, "postgres://me:p@ss@db.test/x", "postgres://***@db.test/x"},
        {NULL, "https://x.test/?access_token=abc&n=1", "https://x.test/?access_token=***&n=1"},
    };
    ARRAY_EACH (row, cases)
        assert_string_equal(scrubbed((*row)[0], (*row)[1]), (*row)[2]);
}

/* Each as separate arguments, and as a script. */
TEST(options_that_take_a_secret_are_known_in_every_spelling) {
    static const char *const cases[][2] = {
        {"curl -ume:abc x", "curl -ume:*** x"},
        {"curl -fsSLume:abc x", "curl -fsSLume:*** x"},
        {"curl -su me:abc x", "curl -su me:*** x"},
        {"curl -Ume:abc --user=me:abc", "curl -Ume:*** --user=me:***"},
        {"curl -u a-rather-long-key: x", "curl -u ***: x"},
        {"curl -u $USER:abc x", "curl -u $USER:*** x"},
        {"curl -xme:abc@p.test:80 x", "curl -x***@p.test:80 x"},
        {"curl -E a.pem:abc -ba=b --cookie a=b", "curl -E a.pem:*** -b*** --cookie ***"},
        {"curl --oauth2-bearer abc x", "curl --oauth2-bearer *** x"},
        {"sudo /usr/bin/mysqldump -uroot -pabc db", "sudo /usr/bin/mysqldump -uroot -p*** db"},
        {"docker login -u me -p abc r.test", "docker login -u me -p *** r.test"},
        {"skopeo copy --src-creds me:abc a", "skopeo copy --src-creds me:*** a"},
        {"redis-cli -a abc ping", "redis-cli -a *** ping"},
        {"mysql -p db", NULL},
        {"mkdir -p a -pv -b c -a d:e", NULL},
        {"curl -x p.test:80 -u me: --user-agent a:b", NULL},
        {"a -url=https://x.test", NULL},
    };
    ARRAY_EACH (row, cases) {
        const char *wanted = (*row)[1] ?: (*row)[0];
        assert_string_equal(scrubbed("-c", (*row)[0]), wanted);
        strings words = str_split((*row)[0], ' ');
        AUTO_BUF struct buf out = {0};
        for (size_t i = 0; i < words.count; i++) {
            buf_add_str(&out, i ? " " : "");
            scrub(words.at, i, &out);
        }
        assert_string_equal(out.data, wanted);
    }
}

TEST(ordinary_arguments_stay) {
    static const char *const cases[][2] = {
        {NULL, ""},
        {NULL, "src/token.c"},
        {NULL, "--max-tokens=5"},
        {NULL, "TOKEN=$TOKEN make"},
        {NULL, "ssh://git@host.test/a"},
        {NULL, "https://x.test/@scope/name"},
        {NULL, "task-runner-with-a-long-and-ordinary-name"},
        {"--no-password", "file"},
        {"--token", "--verbose"},
        {"--token=x", "file"},
        {"-u", "file"},
        {"-c", "curl -u \"me:$TOKEN\" x"},
        {"-c", "docker login r.test && mkdir -p a"},
        {"token", "list"},
    };
    ARRAY_EACH (row, cases)
        assert_string_equal(scrubbed((*row)[0], (*row)[1]), (*row)[1]);
}

TEST(a_granted_secret_goes_in_lower_case_and_at_a_cut) {
    static struct mask mask;
    strings secrets = {0};
    VEC_PUSH(&secrets, "Sesame42");
    mask_add(&mask, secrets.at[0]);
    scrub_begin(&mask, &secrets);
    assert_string_equal(scrubbed(NULL, "sesame42.evil.test"), "***.evil.test");
    for (int width = FIELD_TEXT_MAX - 10; width <= FIELD_TEXT_MAX; width++) {
        assert_null(strchr(scrubbed(NULL, str_fmt("%*sSesame42", width, "")), 'S'));
        assert_null(strchr(scrubbed(NULL, str_fmt("%*s" TOKEN, width, "")), 'g'));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_go),
        cmocka_unit_test(options_that_take_a_secret_are_known_in_every_spelling),
        cmocka_unit_test(ordinary_arguments_stay),
        cmocka_unit_test(a_granted_secret_goes_in_lower_case_and_at_a_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
