/* berm scan. */
#include "scan/scan.h"

#include "base/diag.h"
#include "cli/cli.h"

static int parse_arguments(char **args, struct scan_request *request, enum report_format *format,
                           struct claims *claims) {
    const char *claims_file = NULL;
    bool json = take_switch(args, "--json"), sarif = take_switch(args, "--sarif");
    if (json && sarif)
        return fail("give either --json or --sarif");
    *format = json ? REPORT_JSON : sarif ? REPORT_SARIF : REPORT_TEXT;
    if (take_value(args, "--claims", &claims_file) < 0)
        return -1;
    for (; *args && !str_eq(*args, "--"); args++) {
        if (**args == '-' && (*args)[1])
            return fail(
                "unknown option %s\na command to judge goes after --: berm scan -- docker run ...",
                shown(*args));
        VEC_PUSH(&request->paths, *args);
    }
    for (args += *args != NULL; *args; args++)
        VEC_PUSH(&request->command, *args);
    if (!request->paths.count && !request->command.count)
        return fail("scan needs a file, a folder, - for stdin, or -- and a command\nfor this "
                    "folder: berm scan .");
    request->claims = claims_file ? claims : NULL;
    return claims_file ? claims_load(claims_file, claims) : 0;
}

/* A command's arguments may hold secrets, so they stay out of it. */
static const char *subject_of(const struct scan_request *request) {
    enum {
        NAMED_MAX = 5
    };
    strings names = {0};
    VEC_EACH (path, &request->paths)
        if (names.count < NAMED_MAX)
            VEC_PUSH(&names, *path);
    if (request->paths.count > NAMED_MAX)
        VEC_PUSH(&names, str_fmt("and %zu more", request->paths.count - NAMED_MAX));
    if (request->command.count)
        VEC_PUSH(&names, "command line");
    return strings_join(&names, ", ");
}

int command_scan(char **args) {
    struct scan_request request = {0};
    struct report_options options = {.out = stdout};
    struct claims claims = {0};
    if (parse_arguments(args, &request, &options.format, &claims) < 0) {
        say("%s", diag_message());
        return VERDICT_BAD_INPUT;
    }
    options.subject = subject_of(&request);
    options.claims = request.claims;
    struct check_report *report = check_report_open(&options);
    scan_all(&request, report);
    return (int)check_report_close(report);
}
