#include "audit/baseline/judge.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "audit/baseline/review.h"
#include "audit/events.h"
#include "audit/log/fields.h"
#include "audit/log/journal.h"
#include "audit/programs/lineage.h"
#include "audit/wording.h"
#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "state/state.h"

enum {
    NEW_FACTS_MAX = 1000, /* of each kind, in one run */
    VALUE_MAX = 512,
    COMMAND_MAX = 2000,
    MESSAGES_MAX = 5,
    RANDOM_LEAST = 6,
};

static const char *const fact_names[] = {"program", "destination", "lookup"};

static struct judge {
    bool active;
    struct judge_setup setup;
    struct baseline baseline;
    int file, review;
    struct table fresh[COUNT(fact_names)]; /* lines that the baseline lacks, with a pid each */
    struct table hosts;                    /* of new destinations, as lookups */
    bool overflowed[COUNT(fact_names)];
    struct verdict verdict;
} judge;

/* Words with secrets taken out, so that a new token does not make a new command. */
static const char *command_name(const char *const *argv) {
    AUTO_BUF struct buf name = {0};
    for (size_t i = 0; argv[i]; i++) {
        AUTO_BUF struct buf word = {0};
        add_scrubbed(&word, argv, i);
        buf_add_str(&name, i > 0 ? " " : "");
        add_spelled(&name, str_shell_word(buf_str(&word)));
    }
    if (name.size <= COMMAND_MAX)
        return buf_keep(&name);
    return str_fmt("%s... %.16s", shown(keep_copy(name.data, COMMAND_MAX)),
                   digest_of(name.data, name.size));
}

static int load_given(const char *path) {
    baselines list = {0};
    if (baselines_import(path, &list) < 0)
        return -1;
    struct baseline *given = baselines_find(&list, &judge.baseline);
    if (given) {
        given->workspace = judge.baseline.workspace;
        judge.baseline = *given;
        given->facts = (struct table){0};
    }
    baselines_free(&list);
    if (!baseline_is_ready(&judge.baseline))
        notice("%s has no baseline for this command, so nothing is flagged", shown(path));
    return 0;
}

int judge_begin(const struct judge_setup *setup) {
    judge = (struct judge){.active = true, .setup = *setup, .file = -1, .review = -1};
    judge.baseline = (struct baseline){.workspace = spelled(setup->workspace),
                                       .command = command_name(setup->argv),
                                       .folder = spelled(setup->folder)};
    if (setup->given)
        return load_given(setup->given);
    judge.file = baseline_open(setup->places, &judge.baseline);
    if (judge.file < 0)
        say("cannot use the baseline %s: %s\nnothing is flagged until you remove it",
            shown(baseline_path(setup->places, &judge.baseline)),
            judge.file == -EPROTO ? "another version of berm wrote it" : strerror(-judge.file));
    return 0;
}

const struct baseline *judge_baseline(void) {
    return judge.active && baseline_is_ready(&judge.baseline) ? &judge.baseline : NULL;
}

size_t judge_runs_known(void) {
    return judge.baseline.runs;
}

/* The most of the median and what was learnt or accepted: a limit must spare those runs too. */
static uint64_t usual_peak(enum measure measure) {
    uint64_t usual = baseline_usual(&judge.baseline, measure);
    return usual > judge.baseline.most[measure] ? usual : judge.baseline.most[measure];
}

bool audit_usual(struct audit_usage *usual) {
    if (!judge_baseline())
        return false;
    *usual = (struct audit_usage){.memory = usual_peak(MEASURE_MEMORY),
                                  .temporary = usual_peak(MEASURE_TEMPORARY)};
    return true;
}

/* `line` is what accepting it adds to the baseline. */
static void raise_anomaly(struct buf *fields, const char *message, const char *line) {
    field_word(fields, "message", message);
    journal_add("anomaly", fields);
    if (judge.verdict.anomalies++ < MESSAGES_MAX)
        VEC_PUSH(&judge.verdict.messages, str_dup(message));
    if (judge.review == -1)
        judge.review = review_create(judge.setup.places, judge.setup.id, &judge.baseline);
    int error = judge.review < 0 ? judge.review : review_add(judge.review, line);
    if (error < 0 && judge.verdict.anomalies == 1)
        say("cannot keep this run's anomalies for review: %s", strerror(-error));
}

static void raise_fact(enum fact_kind kind, const char *line, pid_t pid) {
    AUTO_BUF struct buf fields = {0};
    field_word(&fields, "kind", fact_names[kind]);
    field_word(&fields, "value", strchr(line, ' ') + 1);
    field_number(&fields, "pid", (uint64_t)pid);
    AUTO_BUF struct buf message = {0};
    add_fact_message(&message, line);
    raise_anomaly(&fields, message.data, line);
}

/* Hashes and counters in a name, as cargo and go put there. */
static void add_without_random_parts(struct buf *out, const char *text, size_t least) {
    while (*text) {
        size_t length = strspn(text, "0123456789abcdef");
        if (length >= least && strcspn(text, "0123456789") < length)
            buf_add_byte(out, '*');
        else
            buf_add(out, text, length = length ? length : 1);
        text += length;
    }
}

static bool is_temporary_name(const char *name) {
    return str_after(name, "tmp") || str_after(name, ".tmp") || str_after(name, "pip-");
}

void add_program_name(struct buf *out, const char *path, const char *workspace, const char *home) {
    const char *rest = NULL;
    if (path[0] != '/' || (str_after(path, "/tmp/") && strstr(path, "/../"))) {
        buf_add_str(out, path);
        return;
    }
    if ((rest = path_below(path, workspace))) {
        buf_add_str(out, "./");
    } else if ((rest = path_below(path, home))) {
        buf_add_str(out, "~/");
    } else if (path_within(path, "/tmp") || path_within(path, "/var/tmp")) {
        const char *name = strrchr(path, '/') + 1;
        buf_add_str(out, "/tmp/**/");
        add_without_random_parts(out, is_temporary_name(name) ? "tmp*" : name, 3);
        return;
    }
    AUTO_FREE char *parts = xstrdup(rest ? rest : path);
    for (char *next = parts, *part; (part = strsep(&next, "/"));) {
        bool temporary = next && strlen(part) > RANDOM_LEAST && is_temporary_name(part);
        add_without_random_parts(out, temporary ? "tmp*" : part, RANDOM_LEAST + 2);
        buf_add_str(out, next ? "/" : "");
    }
}

static void add_fact_line(struct buf *line, enum fact_kind kind, const char *value) {
    AUTO_BUF struct buf clean = {0};
    AUTO_BUF struct buf name = {0};
    add_scrubbed(&clean, &value, 0);
    if (kind == FACT_PROGRAM)
        add_program_name(&name, buf_str(&clean), judge.setup.workspace, judge.setup.home);
    else
        buf_add_str(&name, buf_str(&clean));
    buf_add_str(line, fact_names[kind]);
    buf_add_str(line, name.size > VALUE_MAX ? " ..." : " ");
    buf_add_str(line, name.size == 0 ? "\"\"" : "");
    add_spelled(line, buf_str(&name) + (name.size > VALUE_MAX ? name.size - VALUE_MAX : 0));
}

void judge_fact(enum fact_kind kind, const char *value, pid_t pid) {
    if (!judge.active || lineage_is_entered(pid))
        return;
    AUTO_BUF struct buf line = {0};
    add_fact_line(&line, kind, value);
    if (table_find(&judge.baseline.facts, line.data) || table_find(&judge.fresh[kind], line.data))
        return;
    pid_t *seen_in = table_claim(&judge.fresh[kind], line.data, sizeof(pid), NEW_FACTS_MAX);
    if (!seen_in) {
        if (!judge.overflowed[kind])
            audit_gap("baseline", str_fmt("only the first %d new %ss are judged", NEW_FACTS_MAX,
                                          fact_names[kind]));
        judge.overflowed[kind] = true;
        return;
    }
    *seen_in = pid;
    if (kind == FACT_DESTINATION) {
        const char *host = strchr(line.data, ' ') + 1;
        const char *port = strrchr(host, ':');
        AUTO_BUF struct buf lookup = {0};
        buf_printf(&lookup, "lookup %.*s", port ? (int)(port - host) : 0, host);
        (void)table_claim(&judge.hosts, lookup.data, 0, NEW_FACTS_MAX);
    }
    /* A lookup waits for the end: if a connection follows, the two are one anomaly. */
    if (judge_baseline() && kind != FACT_LOOKUP)
        raise_fact(kind, line.data, pid);
}

static void judge_lookups(void) {
    TABLE_EACH (row, &judge.fresh[FACT_LOOKUP]) {
        if (!table_find(&judge.hosts, row->name))
            raise_fact(FACT_LOOKUP, row->name, *(pid_t *)row->value);
        else if (judge.review >= 0)
            (void)review_add(judge.review, row->name);
    }
}

static void judge_figure(enum measure measure, uint64_t value) {
    if (value <= baseline_bound(&judge.baseline, measure))
        return;
    uint64_t usual = baseline_usual(&judge.baseline, measure);
    AUTO_BUF struct buf fields = {0};
    field_word(&fields, "kind", measure_names[measure]);
    field_number(&fields, "value", value);
    field_number(&fields, "usual", usual);
    raise_anomaly(&fields, figure_message(measure, value, usual),
                  str_fmt("most %s %" PRIu64, measure_names[measure], value));
}

static void learn(const struct judge_ending *ending) {
    const uint64_t *figures = ending->figures;
    AUTO_BUF struct buf lines = {0};
    if (!judge_baseline()) {
        ARRAY_EACH (fresh, judge.fresh)
            TABLE_EACH (row, fresh)
                buf_printf(&lines, "%s\n", row->name);
        for (size_t i = 0; i < MEASURES; i++)
            buf_printf(&lines, "most %s %" PRIu64 "\n", measure_names[i], figures[i]);
    }
    buf_printf(&lines, "run %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", figures[0], figures[1],
               figures[2]);
    int error = baseline_append(judge.setup.places, &judge.baseline, judge.file, &lines);
    if (error < 0)
        say("cannot add this run to its baseline: %s", strerror(-error));
}

struct verdict judge_end(const struct judge_ending *ending) {
    if (!judge.active)
        return (struct verdict){0};
    if (judge_baseline()) {
        judge_lookups();
        for (enum measure measure = 0; measure < MEASURES; measure++)
            if (measure != MEASURE_TIME || ending->timed)
                judge_figure(measure, ending->figures[measure]);
    }
    if (judge.file >= 0 && judge.verdict.anomalies == 0 && ending->complete)
        learn(ending);
    else if (judge.file >= 0)
        (void)futimens(judge.file, NULL); /* it is in use, which retention goes by */
    close_fd(&judge.file);
    close_fd(&judge.review);
    table_free(&judge.baseline.facts);
    table_free(&judge.hosts);
    ARRAY_EACH (fresh, judge.fresh)
        table_free(fresh);
    judge.active = false;
    return judge.verdict;
}
