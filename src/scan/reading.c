#include "scan/reading.h"

#include <strings.h>

#include "base/diag.h"
#include "base/path.h"
#include "catalog/host_access.h"
#include "checks/rules.h"
#include "scan/variables.h"

enum {
    FACT_STEPS = 50,
    EVIDENCE_MAX = 300,
};

struct reading reading_begin(struct scan *scan, enum runtime runtime, const char *name) {
    scan->understood++;
    if (name && strnlen(name, EVIDENCE_MAX) == EVIDENCE_MAX)
        name = str_fmt("%.*s...", EVIDENCE_MAX, name);
    return (struct reading){
        .scan = scan, .workload = {.name = name, .runtime = runtime, .examined = CONTAINER_CHECKS}};
}

void reading_end(struct reading *reading) {
    struct scan *scan = reading->scan;
    if (scan->report) {
        results list = checks_judge(&reading->workload);
        VEC_EACH (result, &reading->veiled)
            VEC_PUSH(&list, *result);
        claims_apply(scan->claims, &list);
        check_report_add_results(scan->report, &reading->workload, &list);
        return;
    }
    VEC_EACH (fact, &reading->workload.facts)
        workload_add(scan->sink, *fact);
    VEC_EACH (result, &reading->veiled)
        workload_note(scan->sink, result->check, result->status, result->origin, result->evidence);
}

void scan_error(struct scan *scan, struct origin origin, const char *cause) {
    scan->understood++;
    if (origin.line && origin.line == scan->last_error.line && origin.file == scan->last_error.file)
        return;
    scan->last_error = origin;
    if (scan->report)
        check_report_error(scan->report, origin, shown(cause));
    else
        workload_unknown(scan->sink, CHECK_BIT(CHECK_HARNESS_WEAK) | CHECK_BIT(CHECK_HOST_COMMAND),
                         origin, cause);
}

void scan_unknown(struct scan *scan, struct origin origin, const char *reason) {
    struct reading reading = reading_begin(scan, RUNTIME_OTHER, NULL);
    workload_unknown(&reading.workload, CONTAINER_CHECKS, origin, reason);
    reading_end(&reading);
}

bool scan_spend(struct scan *scan, const struct node *at, size_t steps) {
    if (scan->steps_left < 0)
        return false;
    scan->steps_left -= (long)steps;
    if (scan->steps_left < 0)
        scan_error(scan, origin_of(at), "it expands past the limit on work for a file of its size");
    return scan->steps_left >= 0;
}

void tell(struct reading *reading, const struct node *at, struct fact fact) {
    if (!scan_spend(reading->scan, at, FACT_STEPS + strlen(fact.name)))
        return;
    /* One failure is enough, but that check must not say that it found nothing. */
    if (fact.kind == FACT_PRIVILEGED)
        tell(reading, at,
             (struct fact){FACT_CAPABILITY, "ALL", .traits = FACT_MINOR, .via = "it is privileged",
                           .fix = "turn privileged mode off"});
    fact.origin = origin_of(at);
    fact.via = fact.via ? fact.via : reading->via;
    fact.traits |= reading->traits;
    if (!at->veil) {
        workload_add(&reading->workload, fact);
        return;
    }
    struct workload alone = {.runtime = reading->workload.runtime};
    workload_add(&alone, fact);
    results list = checks_judge(&alone);
    VEC_EACH (result, &list) {
        result->evidence = str_fmt("%s is set by $%s, whose value is not shown",
                                   fact.kind == FACT_MOUNT ? "a mount's source"
                                   : at->key               ? at->key
                                                           : "an option",
                                   at->veil);
        VEC_PUSH(&reading->veiled, *result);
    }
}

static bool is_in_key_folder(const char *path) {
    for (const struct key_folder *row = key_folders; row->name; row++)
        if (str_ends(path, str_fmt("/%s", row->name)) ||
            str_ends(path, str_fmt("/%s/%s", row->name, row->sign)))
            return true;
    return strstr(path, "/.ssh/id_") && !str_ends(path, ".pub");
}

void tell_host_path(struct reading *reading, const struct node *at, struct fact mount) {
    tell(reading, at, mount);
    const char *place = host_path_canonical(mount.name);
    if (is_in_key_folder(place) && !str_after(place, "~/."))
        tell(reading, at,
             (struct fact){FACT_CREDENTIAL, mount.name, "it is mounted", .via = mount.via});
    /* The project's own folder is usually mounted anyway, triggers and all. */
    bool is_own = mount.traits & FACT_PROJECT;
    const char *path = is_own ? path_below(path_clean(mount.name), reading->project) : mount.name;
    const char *runs =
        mount.traits & FACT_READ_ONLY ? NULL : mounted_trigger(path ?: mount.name, true);
    if (runs)
        tell(reading, at,
             (struct fact){FACT_TRIGGER, mount.name, runs, .via = mount.via,
                           .traits = is_own && !is_in_dot_git(place) ? FACT_MINOR : 0,
                           .fix = "mount it read-only"});
}

void note(struct reading *reading, const struct node *at, enum check_id check, enum status status,
          const char *evidence) {
    tell(reading, at,
         (struct fact){FACT_NOTE, evidence, .checks = CHECK_BIT(check), .status = status});
}

void unknown(struct reading *reading, const struct node *at, check_set affected,
             const char *reason) {
    if (affected)
        tell(reading, at,
             (struct fact){FACT_NOTE, reason, .checks = affected, .status = STATUS_UNKNOWN});
}

void malformed(struct reading *reading, const struct node *at, const char *expected) {
    scan_error(reading->scan, origin_of(at),
               str_fmt("%.60s must be %s", at->key ? at->key : "this item", expected));
}

/* Go folds the Kelvin sign to k and the long s to s, as well as letter case. */
static bool folds_to(const char *given, const char *key) {
    for (; *key; key++) {
        int letter = *key | 0x20;
        const char *rest = letter == 'k'   ? str_after(given, "\xe2\x84\xaa")
                           : letter == 's' ? str_after(given, "\xc5\xbf")
                                           : NULL;
        if (!rest && strncasecmp(given, key, 1) != 0)
            return false;
        given = rest ? rest : given + 1;
    }
    return !*given;
}

const struct node *member(struct reading *reading, const struct node *map, const char *key) {
    if (!node_is(map, NODE_MAP) || reading->scan->steps_left < 0)
        return NULL;
    const struct node *found = NULL;
    size_t steps = 0;
    NODE_EACH(child, map) {
        steps++;
        if (reading->any_case ? !folds_to(child->key, key) : !str_eq(child->key, key))
            continue;
        if (found && (found->kind != child->kind || found->first != child->first ||
                      !str_eq(node_text(found), node_text(child))))
            scan_error(reading->scan, origin_of(child), str_fmt("%.60s is given twice", key));
        found = child;
    }
    if (found && found->traits & NODE_CONTESTED && reading->dialect == DIALECT_TEMPLATE)
        scan_error(reading->scan, origin_of(found),
                   str_fmt("%.60s is also set by a later '<<', and parsers differ on which wins: "
                           "put '<<' first",
                           key));
    scan_spend(reading->scan, map, steps);
    return found;
}

const struct node *field(struct reading *reading, const struct node *map, const char *path) {
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        char key[64] = {0};
        memcpy(key, path, (size_t)(dot - path) % sizeof(key));
        map = expect(reading, member(reading, map, key), NODE_MAP);
    }
    const struct node *node = member(reading, map, path);
    return node_is(node, NODE_NULL) ? NULL : node;
}

const struct node *expect(struct reading *reading, const struct node *node, enum node_kind kind) {
    if (!node || node->kind == NODE_NULL)
        return NULL;
    if (node->kind == kind)
        return node;
    if (node->kind != NODE_TEXT || resolved(reading, node, CONTAINER_CHECKS))
        malformed(reading, node,
                  kind == NODE_MAP    ? "a map"
                  : kind == NODE_LIST ? "a list"
                                      : "text");
    return NULL;
}

const struct node *map_at(struct reading *reading, const struct node *map, const char *path) {
    return expect(reading, field(reading, map, path), NODE_MAP);
}

const struct node *list_at(struct reading *reading, const struct node *map, const char *path) {
    return expect(reading, field(reading, map, path), NODE_LIST);
}

const struct node *as_list(const struct node *node) {
    if (!node || node->kind == NODE_LIST || node->kind == NODE_NULL)
        return node;
    struct node *list = node_copy(node);
    list->kind = NODE_LIST;
    list->first = node_copy(node);
    return list;
}

const struct node *resolved(struct reading *reading, const struct node *node, check_set affected) {
    struct expansion value = expand(reading, node);
    if (value.gap)
        unknown(reading, node, affected, value.gap);
    return value.gap ? NULL : value.node;
}

bool is_one_of(const char *word, const char *const *words) {
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words;
}

bool is_off(const struct node *node) {
    return is_one_of(node_text(node), WORDS("false", "no", "off", "n", "f", "0"));
}

bool is_on(struct reading *reading, const struct node *node, check_set affected) {
    node = resolved(reading, node, affected);
    if (!node || !*node->text || is_off(node))
        return false;
    if (is_one_of(node->text, WORDS("true", "yes", "on", "y", "t", "1")))
        return true;
    unknown(reading, node, affected,
            str_fmt("%s is neither true nor false", node->key ? node->key : "a switch"));
    return false;
}
