#include "checks/checks.h"
#include "base/shortage.h"

enum {
    MERGED_MAX = 24 /* pieces of evidence in one finding */
};

static const char *const status_names[STATUS_COUNT] = {
    [STATUS_NOT_APPLICABLE] = "n/a", [STATUS_PASS] = "pass",       [STATUS_ACCEPTED] = "accepted",
    [STATUS_WARN] = "warn",          [STATUS_UNKNOWN] = "unknown", [STATUS_FAIL] = "fail",
};

const char *status_name(enum status status) {
    return status_names[status];
}

int status_find(const char *name) {
    for (int status = 0; status < STATUS_COUNT; status++)
        if (str_eq(status_names[status], name))
            return status;
    return -1;
}

int check_find(const char *id) {
    for (int check = 0; check < CHECK_COUNT; check++)
        if (str_eq(checks[check].id, id))
            return check;
    return -1;
}

void workload_add(struct workload *workload, struct fact fact) {
    VEC_PUSH(&workload->facts, fact);
}

void workload_note(struct workload *workload, enum check_id check, enum status status,
                   struct origin origin, const char *evidence) {
    workload_add(workload, (struct fact){FACT_NOTE, evidence, .origin = origin,
                                         .checks = CHECK_BIT(check), .status = status});
}

void workload_unknown(struct workload *workload, check_set set, struct origin origin,
                      const char *reason) {
    workload_add(workload, (struct fact){FACT_NOTE, reason, .origin = origin, .checks = set,
                                         .status = STATUS_UNKNOWN});
}

static const char *fix_for(const struct workload *workload, enum check_id id,
                           const struct fact *fact, enum status status) {
    const struct check *check = &checks[id];
    if (status < STATUS_WARN)
        return "";
    if (fact->fix)
        return fact->fix;
    const char *fix = check->fix[workload->runtime];
    return fix ? fix : check->fix[RUNTIME_OTHER];
}

static struct ruling judge_fact(enum check_id id, const struct fact *fact) {
    struct ruling ruling = {0};
    if (fact->kind == FACT_NOTE && (fact->checks & CHECK_BIT(id)))
        ruling = (struct ruling){fact->status, fact->name};
    else if (fact->kind != FACT_NOTE && checks[id].rule)
        ruling = checks[id].rule(fact);
    if (ruling.status == STATUS_FAIL && (fact->traits & FACT_MINOR))
        ruling.status = STATUS_WARN;
    if (ruling.evidence && fact->via)
        ruling.evidence = str_fmt("%s (%s)", ruling.evidence, fact->via);
    return ruling;
}

results checks_judge(const struct workload *workload) {
    results list = {0};
    for (enum check_id id = 0; id < CHECK_COUNT; id++) {
        VEC_EACH (fact, &workload->facts) {
            struct ruling ruling = judge_fact(id, fact);
            if (ruling.evidence)
                VEC_PUSH(&list,
                         (struct result){id, ruling.status, ruling.evidence,
                                         fix_for(workload, id, fact, ruling.status), fact->origin});
        }
    }
    return list;
}

struct result checks_merge(const struct workload *workload, const results *list,
                           enum check_id check) {
    bool examined = workload->examined & CHECK_BIT(check);
    struct result merged = {check, STATUS_NOT_APPLICABLE, NULL, "", {0}};
    strings pieces = {0};
    size_t left_out = 0;
    for (int status = STATUS_FAIL; status >= 0; status--) {
        if (status <= STATUS_PASS && pieces.count > 0)
            break;
        VEC_EACH (result, list) {
            if (result->check != check || (int)result->status != status || result->origin.file)
                continue;
            if (pieces.count == 0)
                merged = *result;
            if (pieces.count < MERGED_MAX)
                strings_add_once(&pieces, result->evidence);
            else
                left_out++;
        }
    }
    if (left_out > 0)
        VEC_PUSH(&pieces, str_fmt("and %zu more", left_out));
    if (pieces.count > 0) {
        merged.evidence = strings_join(&pieces, EVIDENCE_SEPARATOR);
    } else {
        merged.status = examined ? STATUS_PASS : STATUS_NOT_APPLICABLE;
        merged.evidence = examined ? checks[check].clear : NOT_EXAMINED;
    }
    int shortage = shortage_since(0);
    if (merged.status == STATUS_PASS && shortage < 0)
        return (struct result){
            check, STATUS_UNKNOWN, "not every file could be opened", shortage_fix(shortage), {0}};
    return merged;
}
