#include "catalog/cves.h"
#include "checks/rules.h"
#include "unit.h"

static enum status judged(enum check_id check, struct fact fact) {
    struct workload workload = {.examined = ALL_CHECKS};
    workload_add(&workload, fact);
    results found = checks_judge(&workload);
    return checks_merge(&workload, &found, check).status;
}

static void a_socket_counts_however_its_folder_is_spelt(void **state) {
    (void)state;
    static const char *const spellings[] = {
        "/var/run/docker.sock",
        "//run/./x/../docker.sock",
        "/var/run/",
        "/var",
        "/",
        "/proc/1/root/run",
        "/var/run/../run",
        "${XDG_RUNTIME_DIR}",
        "~/.docker",
        "/Users/a/.colima",
        "\\\\.\\pipe\\docker_engine",
    };
    ARRAY_EACH (path, spellings)
        assert_int_equal(judged(CHECK_RUNTIME_SOCKET,
                                (struct fact){FACT_MOUNT, *path, .traits = FACT_READ_ONLY}),
                         STATUS_FAIL);
    assert_int_equal(judged(CHECK_RUNTIME_SOCKET, (struct fact){FACT_MOUNT, .name = "/running"}),
                     STATUS_PASS);
}

static void only_what_was_examined_passes(void **state) {
    (void)state;
    struct workload workload = {.examined = CHECK_BIT(CHECK_HOST_PID)};
    results none = checks_judge(&workload);
    assert_int_equal(checks_merge(&workload, &none, CHECK_HOST_PID).status, STATUS_PASS);
    assert_int_equal(checks_merge(&workload, &none, CHECK_HOST_IPC).status, STATUS_NOT_APPLICABLE);
    workload_note(&workload, CHECK_HOST_PID, STATUS_PASS, (struct origin){0}, "seems so");
    workload_unknown(&workload, CHECK_BIT(CHECK_HOST_PID), (struct origin){0}, "cannot tell");
    results found = checks_judge(&workload);
    assert_int_equal(checks_merge(&workload, &found, CHECK_HOST_PID).status, STATUS_UNKNOWN);
}

static void a_fix_counts_for_its_own_branch(void **state) {
    (void)state;
    const struct cve cve = {.since = "5.8", .fixed = "5.10.102 5.15.25 5.17.0-rc.6"};
    static const char *const affected[] = {"5.8.0", "5.10.101-1-amd64", "5.11.200", "5.17.0-rc5"};
    static const char *const safe[] = {"5.7.19", "5.10.102", "v5.15.100+", "5.17.0", "10.0"};
    ARRAY_EACH (version, affected)
        assert_true(cve_affects(&cve, *version));
    ARRAY_EACH (version, safe)
        assert_false(cve_affects(&cve, *version));
    assert_int_equal(judged(CHECK_KNOWN_CVE, (struct fact){FACT_VERSION, "runc", .value = "next"}),
                     STATUS_UNKNOWN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_socket_counts_however_its_folder_is_spelt),
        cmocka_unit_test(only_what_was_examined_passes),
        cmocka_unit_test(a_fix_counts_for_its_own_branch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
