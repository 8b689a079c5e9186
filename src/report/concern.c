#include "report/concern.h"

static uint64_t count_flagged(const struct list *list) {
    uint64_t count = 0;
    TABLE_EACH (row, &list->items)
        count += ((const struct item *)row->value)->flagged;
    return count;
}

static strings reasons_to_look(const struct summary *summary) {
    const struct list *lists = summary->lists;
    strings parts = {0};
    if (lists[LIST_ANOMALIES].total)
        VEC_PUSH(&parts,
                 str_fmt("%s%s%s", counted(lists[LIST_ANOMALIES].total, "anomaly", "anomalies"),
                         summary->decision ? " since " : "",
                         summary->decision ? summary->decision : ""));
    if (summary->stopped)
        VEC_PUSH(&parts, "stopped by a limit");
    const struct {
        uint64_t count;
        const char *one, *several;
    } counts[] = {
        {summary->held, "change held", "changes held"},
        {lists[LIST_BLOCKED].items.count, "destination blocked", "destinations blocked"},
        {count_flagged(&lists[LIST_LOOKUPS]), "lookup refused", "lookups refused"},
        {count_flagged(&lists[LIST_WARNINGS]), "warning", NULL},
    };
    ARRAY_EACH (each, counts)
        if (each->count > 0)
            VEC_PUSH(&parts, counted(each->count, each->one, each->several));
    TABLE_EACH (row, &lists[LIST_STRAY].items)
        if (str_eq(((const struct item *)row->value)->word, "workspace"))
            strings_add_once(&parts, "wrote outside its outputs");
    return parts;
}

const char *summary_verdict(const struct summary *summary, enum concern *concern) {
    strings parts = reasons_to_look(summary);
    *concern = parts.count > 0 ? CONCERN_LOOK : CONCERN_UNKNOWN;
    if (summary->damaged)
        VEC_PUSH(&parts, "the log is damaged");
    else if (!summary->run.ended && !summary->run.running)
        VEC_PUSH(&parts, "the log is incomplete");
    else if (summary->has_gap)
        VEC_PUSH(&parts, "part of the run was not logged");
    else if (summary->error)
        VEC_PUSH(&parts, "the run failed");
    if (parts.count > 0)
        return strings_join(&parts, ", ");
    if (!str_eq(summary->baseline, "ready"))
        return "nothing blocked or held; there was no baseline to compare with";
    *concern = CONCERN_NONE;
    return summary->run.running ? "nothing unusual so far" : "nothing unusual";
}
