#include "audit/usage.h"

#include "audit/log/fields.h"
#include "audit/log/journal.h"

/* The pause between logged samples grows with their number: a week takes a few thousand. */
enum {
    PAUSE_STEP_MS = 4,
    NOISE_BYTES = 1 << 20
};

static struct usage {
    struct audit_usage peaks, logged, highest; /* `highest`: since the last one that was logged */
    int64_t logged_at, samples;
    bool passed_over;
} usage;

static void raise_to(struct audit_usage *peaks, const struct audit_usage *now) {
    peaks->memory = now->memory > peaks->memory ? now->memory : peaks->memory;
    peaks->temporary = now->temporary > peaks->temporary ? now->temporary : peaks->temporary;
    peaks->disk = now->disk > peaks->disk ? now->disk : peaks->disk;
    peaks->cpu_ms = now->cpu_ms > peaks->cpu_ms ? now->cpu_ms : peaks->cpu_ms;
}

static bool differs(uint64_t a, uint64_t b) {
    return (a > b ? a - b : b - a) > NOISE_BYTES + (b / 50);
}

static void log_sample(void) {
    AUTO_BUF struct buf fields = {0};
    field_number(&fields, "memory", usage.highest.memory);
    field_number(&fields, "temporary", usage.highest.temporary);
    field_number(&fields, "disk", usage.highest.disk);
    field_number(&fields, "cpu_ms", usage.highest.cpu_ms);
    journal_add("sample", &fields);
    usage = (struct usage){.peaks = usage.peaks,
                           .logged = usage.highest,
                           .logged_at = now_ms(),
                           .samples = usage.samples + 1};
}

void audit_sample(const struct audit_usage *now) {
    if (!journal_is_open())
        return;
    raise_to(&usage.peaks, now);
    raise_to(&usage.highest, now);
    usage.passed_over = true;
    int64_t pause = PAUSE_STEP_MS * usage.samples * (1 + (usage.samples / 100));
    if (now_ms() - usage.logged_at < pause)
        return;
    if (differs(usage.highest.memory, usage.logged.memory) ||
        differs(usage.highest.disk, usage.logged.disk) ||
        differs(usage.highest.temporary, usage.logged.temporary))
        log_sample();
    else
        usage.highest = *now;
}

void audit_peaks(const struct audit_usage *peaks) {
    if (journal_is_open())
        raise_to(&usage.peaks, peaks);
}

struct audit_usage usage_end(void) {
    if (usage.passed_over && usage.samples > 0)
        log_sample();
    struct audit_usage peaks = usage.peaks;
    usage = (struct usage){0};
    return peaks;
}
