/* berm doctor. */
#include "doctor/doctor.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "audit/log/fields.h"
#include "base/diag.h"
#include "cli/cli.h"

static const char *const state_names[] = {
    [FEATURE_OK] = "ok",           [FEATURE_LIMITED] = "limited", [FEATURE_MISSING] = "missing",
    [FEATURE_UNTRIED] = "untried", [FEATURE_UNUSED] = "unused",
};

static size_t count_in(const feature_findings *found, enum feature_state state) {
    size_t count = 0;
    VEC_EACH (finding, found)
        count += finding->state == state;
    return count;
}

static void print_text(const feature_findings *found, const struct utsname *machine) {
    printf("berm " BERM_VERSION " on Linux %s, %s\n\n", shown(machine->release), machine->machine);
    VEC_EACH (finding, found) {
        printf("%-8s %-17s %s\n", state_names[finding->state], finding->id, finding->detail);
        if (finding->state == FEATURE_LIMITED)
            printf("%10s without it: %s\n", "", finding->lost);
        strings fix = str_split(finding->fix ?: "", '\n');
        VEC_EACH (line, &fix)
            printf("%10s %s\n", "", *line);
    }
    size_t limited = count_in(found, FEATURE_LIMITED);
    if (count_in(found, FEATURE_MISSING) > 0)
        printf("\nberm cannot run here. The rows that say missing have the reasons.\n");
    else if (limited > 0)
        printf("\nberm can run here, with %zu feature%s limited.\n", limited,
               limited == 1 ? "" : "s");
    else
        printf("\nberm can run here, with every feature.\n");
}

static void print_json(const feature_findings *found, const struct utsname *machine) {
    AUTO_BUF struct buf out = {0};
    buf_add_str(&out, "{\"version\":1");
    field_word(&out, "berm", BERM_VERSION);
    field_word(&out, "kernel", machine->release);
    field_word(&out, "machine", machine->machine);
    field_flag(&out, "can_run", count_in(found, FEATURE_MISSING) == 0);
    buf_add_str(&out, ",\"features\":[");
    VEC_EACH (finding, found) {
        buf_printf(&out, "%s\n{\"id\":\"%s\"", finding == found->at ? "" : ",", finding->id);
        field_word(&out, "status", state_names[finding->state]);
        field_word(&out, "detail", finding->detail);
        if (finding->lost) {
            field_word(&out, "lost", finding->lost);
            field_word(&out, "fix", finding->fix);
        }
        buf_add_byte(&out, '}');
    }
    printf("%s\n]}\n", buf_str(&out));
}

int command_doctor(char **args) {
    bool json = take_switch(args, "--json");
    bool live = take_switch(args, "--live");
    const char *workspace = NULL;
    if (take_value(args, "--workspace", &workspace) < 0)
        return -1;
    if (*args)
        return refuse_operands("doctor", &(strings){(const char **)args, 1, 1});
    struct utsname machine = {0};
    (void)uname(&machine);
    feature_findings found = doctor_examine(workspace, live);
    (json ? print_json : print_text)(&found, &machine);
    return count_in(&found, FEATURE_MISSING) > 0;
}
