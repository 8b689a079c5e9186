/* `docker run` as arguments, one to a line, and in shell scripts. Then an env file. */
#include "scan/containers/docker_run.h"
#include "verdict.h"

void fuzz(struct reader input) {
    struct written_report written;
    report_begin(&written, take_format(&input));
    bool is_script = take_choice(&input, 2), is_privileged = take_choice(&input, 2);
    const char *text = as_text(take_part(&input));
    pretend_files(input, input);
    const char *start = is_privileged ? "docker\nrun\n--privileged\n" : "";
    strings words = {0};
    if (is_script)
        VEC_PUSH(&words, str_fmt("%s%s", is_privileged ? "docker run --privileged a\n" : "", text));
    else
        words = str_split(str_fmt("%s%s", start, text), '\n');

    struct scan scan = scan_for(&written);
    source_begin(&scan, 0);
    if (words.count > 0)
        docker_read_arguments(&scan, &words);
    enum verdict_code code = report_end(&written);
    /* Only another --privileged takes that back. */
    if (is_privileged && !strstr(text, "--privileged"))
        REQUIRE(code != VERDICT_PASS);
}
