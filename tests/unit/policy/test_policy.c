#include "unit.h"

#include "base/diag.h"
#include "catalog/credentials.h"
#include "catalog/variables.h"
#include "policy/setting.h"
#include "policy/units.h"

static int parse(const char *text, size_t size, settings *list) {
    return settings_from_yaml(list, "p.yaml", text, size,
                              &(struct setting_context){"/", "/", true});
}

TEST(sizes_and_times_take_the_usual_spellings) {
    uint64_t amount = 0;
    assert_true(parse_size("1.5 GiB", &amount));
    assert_int_equal(amount, 3ULL << 29);
    assert_true(parse_size("512m", &amount));
    assert_int_equal(amount, 512 << 20);
    assert_true(parse_duration("90", &amount));
    assert_int_equal(amount, 90000);
    strings bad = str_split("0 -1 G 1.2.3G 1e9 0x10 12XB 1,5G 99999999999T nan", ' ');
    VEC_EACH (text, &bad)
        assert_false(parse_size(*text, &amount));
}

TEST(settings_carry_their_line_and_usual_spelling) {
    static const char text[] = "net: OFF\nquiet: Yes\nallow_private:\n- a.test\n- b.test:1\n";
    settings list = {0};
    assert_int_equal(parse(text, strlen(text), &list), 0);
    assert_int_equal(list.count, 4);
    assert_string_equal(list.at[0].value, "off");
    assert_string_equal(list.at[1].value, "true");
    assert_string_equal(list.at[3].origin, "p.yaml:5: allow-private");
}

TEST(every_cut_of_a_policy_parses_or_names_its_file) {
    static const char text[] =
        "env: {A: 'b', C: }\nhide: [\"/\", x?]\n---\nnet: !!str off\n? [a]\n: \"\\0\"\n";
    for (size_t size = 0; size < sizeof(text); size++)
        if (parse(keep_copy(text, size), size, &(settings){0}) < 0)
            assert_non_null(str_after(diag_message(), "p.yaml:"));
    assert_int_equal(parse(text, strlen(text), &(settings){0}), -1);
}

TEST(no_secret_sounding_variable_passes) {
    strings names = str_split("NPM_TOKEN npm_config__authToken NODE_AUTH_TOKEN LC_SECRET GOAUTH "
                              "CARGO_REGISTRY_TOKEN HTTPS_PROXY SSH_AUTH_SOCK PATHS LD_PRELOAD",
                              ' ');
    VEC_EACH (name, &names)
        assert_false(variable_is_allowed(*name));
    assert_true(variable_is_allowed("NVM_DIR"));
}

TEST(credentials_are_known_by_place_and_name) {
    struct places places = {.home = "/h", .config = "/c", .data = "/h/.local/share"};
    assert_non_null(credential_kind(&places, "/h/.ssh/config"));
    assert_non_null(credential_kind(&places, "/c/gh/hosts.yml"));
    assert_non_null(credential_kind(&places, "/etc/shadow"));
    assert_non_null(credential_kind(&places, "/srv/Prod.PEM"));
    assert_null(credential_kind(&places, "/h/.sshx/config"));
    assert_null(credential_kind(&places, "/h"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_and_times_take_the_usual_spellings),
        cmocka_unit_test(settings_carry_their_line_and_usual_spelling),
        cmocka_unit_test(every_cut_of_a_policy_parses_or_names_its_file),
        cmocka_unit_test(no_secret_sounding_variable_passes),
        cmocka_unit_test(credentials_are_known_by_place_and_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
