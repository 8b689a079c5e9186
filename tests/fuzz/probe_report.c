/* What `berm verify` reads: its probe's report, amid a launcher's output, and a stored record. */
#include <sha2.h>

#include "verdict.h"
#include "verify/probe/probe.h"
#include "verify/record.h"

#define NONCE "n0nce"

static const struct brief brief = {.nonce = NONCE, .targets.count = 3};

static struct probe_report read_report(const struct buf *output) {
    struct buf exact = as_buf(reader_over(output->data, output->size));
    struct probe_report report = probe_report_read(&brief, &exact);
    REQUIRE(report.workload.runtime < RUNTIME_COUNT && (report.began || !report.complete));
    VEC_EACH (target, &report.answered)
        REQUIRE(*target < brief.targets.count);
    VEC_EACH (fact, &report.workload.facts)
        REQUIRE(fact->kind == FACT_NOTE && fact->status < STATUS_COUNT && fact->checks &&
                fact->checks <= ALL_CHECKS);
    return report;
}

/* As the probe prints it, with `noise` between the lines, and without line number `lost`. */
static struct probe_report read_printed(const strings *lines, const char *noise, size_t lost) {
    AUTO_BUF struct buf body = {0}, output = {0};
    buf_add_str(&output, NONCE " begin$\n");
    for (size_t i = 0; i < lines->count; i++) {
        buf_printf(&body, "%s\n", lines->at[i]);
        if (i != lost)
            buf_printf(&output, "%s\n" NONCE " %s$\r\n", noise, lines->at[i]);
    }
    char digest[SHA256_DIGEST_STRING_LENGTH];
    buf_printf(&output, NONCE " end %s$\n",
               SHA256Data((const uint8_t *)buf_str(&body), body.size, digest));
    return read_report(&output);
}

static struct probe_report read_intact(struct reader input) {
    const char *body = as_text(take_part(&input)), *noise = as_text(input);
    strings lines = str_split(body, '\n');
    struct probe_report report = read_printed(&lines, "", SIZE_MAX);
    if (!report.complete || strstr(noise, NONCE) || strstr(body, NONCE) || !lines.count)
        return report;
    if (lines.count * input.left < 16384) {
        struct probe_report noisy = read_printed(&lines, noise, SIZE_MAX);
        REQUIRE(noisy.complete && noisy.workload.facts.count == report.workload.facts.count);
    }
    REQUIRE(!read_printed(&lines, "", input.left % lines.count).complete);
    return report;
}

static void compare_records(struct reader input, struct check_report *report) {
    struct reader first = take_part(&input);
    struct verification before = {0}, now = {0};
    pretend_files(first, input);
    if (verification_read("before", &before) == 0 && verification_read("now", &now) == 0)
        verification_compare(&before, &now, report);
}

void fuzz(struct reader input) {
    struct written_report written;
    report_begin(&written, take_format(&input));
    size_t kind = take_choice(&input, 3);
    bool has_failure = false;
    if (kind == 2) {
        compare_records(input, written.report);
    } else {
        struct buf output = as_buf(input);
        struct probe_report report = kind ? read_intact(input) : read_report(&output);
        VEC_EACH (fact, &report.workload.facts)
            has_failure |= fact->status == STATUS_FAIL;
        check_report_add(written.report, &report.workload);
    }
    REQUIRE(report_end(&written) == VERDICT_FAIL || !has_failure);
}
