/* What berm stores and reads again, and what people write for it. */
#include "audit/baseline/baseline.h"
#include "base/path.h"
#include "changes/set.h"
#include "checks/claims.h"
#include "fuzz.h"
#include "landing/journal.h"
#include "policy/setting.h"
#include "report/concern.h"
#include "report/html.h"

/* The page is built from the log, and no text of that becomes a tag. */
static void read_log(struct reader input) {
    (void)input;
    static struct summary summary;
    AUTO_BUF struct buf page = {0};
    REQUIRE(summary_read(&(struct places){.state = "/state"}, "7f3a", &summary) == 0);
    enum concern concern;
    const char *verdict = summary_verdict(&summary, &concern);
    REQUIRE(is_safe_to_print(verdict, strlen(verdict)));
    html_report(&summary, &page);
    REQUIRE(!strstr(page.data, "<script") && is_safe_to_print(page.data, page.size));
    summary_free(&summary);
}

static void export_again(const struct buf *text, struct buf *out) {
    baselines list = {0};
    if (baselines_parse("baseline", text, &list) >= 0)
        baselines_export(&list, out);
    baselines_free(&list);
}

static void read_baselines(struct reader input) {
    struct buf text = as_buf(input);
    AUTO_BUF struct buf once = {0}, twice = {0};
    export_again(&text, &once);
    export_again(&once, &twice);
    REQUIRE(str_eq(buf_str(&once), buf_str(&twice)));
}

static void read_set(struct reader input) {
    (void)input;
    struct change_set set;
    if (set_read("/state/changes/7f3a", &set) < 0)
        return;
    REQUIRE(set.kind <= SET_UNDONE && set.roots.count > 0);
    VEC_EACH (file, &set.stand_ins)
        exact_copy(file->content, file->size);
}

static int add_step(void *context, struct step *step) {
    REQUIRE(step->head.root < 2);
    REQUIRE(path_within(path_clean(path_join("/w/app", step->path)), "/w/app"));
    *(off_t *)context += step->at;
    return 0;
}

/* A journal that opens stays inside its roots, and has the same steps from either end. */
static void read_journal(struct reader input) {
    (void)input;
    struct journal journal;
    off_t forward = 0, backward = 0;
    if (step_journal_open(-1, 2, &journal) == 0 && journal.phase != PHASE_PLANNING) {
        REQUIRE(step_journal_each(&journal, FORWARD, add_step, &forward) == 0);
        REQUIRE(step_journal_each(&journal, BACKWARD, add_step, &backward) == 0);
        REQUIRE(forward == backward);
    }
    step_journal_close(&journal);
}

static void read_policy(struct reader input) {
    struct buf text = as_buf(input);
    settings list = {0};
    settings_from_yaml(&list, "berm.yaml", text.data, text.size,
                       &(struct setting_context){"/w/app", "/home/dev", true});
    VEC_EACH (setting, &list)
        REQUIRE(setting->key < KEY_COUNT && *setting->value &&
                is_safe_to_print(setting->origin, strlen(setting->origin)));
}

static void read_claims(struct reader input) {
    (void)input;
    struct claims claims = {0};
    if (claims_load("claims.yaml", &claims) == 0)
        VEC_EACH (claim, &claims.list)
            REQUIRE(claim->check < CHECK_COUNT && *claim->reason && strlen(claim->expires) == 10);
}

void fuzz(struct reader input) {
    static void (*const readers[])(struct reader) = {read_log,     read_baselines, read_set,
                                                     read_journal, read_policy,    read_claims};
    size_t reader = take_choice(&input, COUNT(readers));
    pretend_files(input, input);
    readers[reader](input);
}
