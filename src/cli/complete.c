/* What the shells' completions ask. The answer's first line says what the shell should add by
 * itself: "files", "folders", "programs" or "nothing". Each further line is a whole word, a tab and
 * its description.
 *
 * No policy is loaded, and nothing in the workspace is read or run. That is also why a sandboxed
 * command's arguments are completed as files, and not by its own completion: make's and git's run
 * the project's code. */
#include <limits.h>
#include <unistd.h>

#include "admission/rules.h"
#include "base/diag.h"
#include "base/path.h"
#include "catalog/presets.h"
#include "changes/set.h"
#include "checks/checks.h"
#include "cli/commands.h"
#include "cli/tables.h"
#include "policy/keys.h"
#include "policy/profile.h"
#include "report/runs.h"
#include "state/live.h"
#include "state/state.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
/* No shell gives these a meaning inside a word, so the words need no quoting. */
#define PLAIN LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@_.,/=-"

enum {
    RUNS_OFFERED = 20,
    DESCRIPTION_MAX = 72
};

struct answer {
    const char *typed;
    const char *before; /* the start of `typed` that is settled, such as "--net=" */
    const char *shell_adds;
    strings words, lines;
};

static void offer(struct answer *answer, const char *ending, const char *description) {
    const char *word = str_fmt("%s%s", answer->before, ending);
    if (!*ending || !str_after(word, answer->typed) || word[strspn(word, PLAIN)] ||
        strings_have(&answer->words, word))
        return;
    VEC_PUSH(&answer->words, word);
    VEC_PUSH(&answer->lines,
             str_fmt("%s\t%s", word, shown(str_fmt("%.*s", DESCRIPTION_MAX, description))));
}

static bool is_near(const char *workspace) {
    char cwd[PATH_MAX];
    return getcwd(cwd, sizeof(cwd)) && (path_within(cwd, workspace) || path_within(workspace, cwd));
}

/* An ID works anywhere, but until its start is typed, only this workspace's are of interest. */
static bool is_wanted(const struct answer *answer, const char *workspace) {
    return answer->words.count < RUNS_OFFERED &&
           (!str_eq(answer->typed, answer->before) || is_near(workspace));
}

static void offer_logged(struct answer *answer, const struct places *places) {
    logged_runs runs = runs_logged(places);
    for (size_t i = runs.count; i-- > 0;)
        if (is_wanted(answer, runs.at[i].workspace))
            offer(answer, runs.at[i].id, runs.at[i].command);
}

static void offer_running(struct answer *answer, const struct places *places) {
    live_infos runs = live_runs(places);
    VEC_EACH (run, &runs)
        offer(answer, run->id, run->command);
}

static void offer_sets(struct answer *answer, const struct places *places, unsigned kinds,
                       bool ids) {
    change_sets sets = sets_list(places, NULL);
    VEC_EACH (set, &sets) {
        if (!(kinds & 1U << set->kind) || !is_wanted(answer, set->workspace) || set_is_empty(set))
            continue;
        if (is_near(set->workspace))
            offer(answer, set->session, set->command);
        if (ids)
            offer(answer, set->id, set->command);
    }
}

static void offer_waiting(struct answer *answer, const struct places *places) {
    offer_sets(answer, places, 1U << SET_WAITING, true);
}

static void offer_undoable(struct answer *answer, const struct places *places) {
    offer_sets(answer, places, 1U << SET_LANDED | 1U << SET_DISCARDED, true);
}

static void offer_changed(struct answer *answer, const struct places *places) {
    offer_sets(answer, places, 1U << SET_WAITING | 1U << SET_LANDED, true);
}

static void offer_sessions(struct answer *answer, const struct places *places) {
    offer_sets(answer, places, 1U << SET_WAITING, false);
}

static void offer_profiles(struct answer *answer, const struct places *places) {
    strings names = profile_names(places);
    VEC_EACH (name, &names)
        offer(answer, *name, "");
}

static void offer_presets(struct answer *answer) {
    for (const struct preset *preset = presets; preset->name; preset++)
        offer(answer, str_fmt("@%s", preset->name), "");
}

static void offer_variables(struct answer *answer) {
    for (char **variable = environ; *variable; variable++)
        offer(answer, keep_copy(*variable, strcspn(*variable, "=")), "");
}

static void offer_checks(struct answer *answer) {
    cel_rules rules = cel_policy_make().rules;
    VEC_EACH (rule, &rules)
        offer(answer, checks[rule->check].id, "");
}

/* Each is known by its option, or else by what the tables call the value. */
static const struct source {
    const char *name;
    const char *shell_adds;
    void (*offer)(struct answer *answer);
    void (*offer_stored)(struct answer *answer, const struct places *places);
} sources[] = {
    {"--allow", .offer = offer_presets},
    {"--deny", .offer = offer_presets},
    {"--allow-private", .offer = offer_presets},
    {"--env", .offer = offer_variables},
    {"--secret", .offer = offer_variables},
    {"--session", .offer_stored = offer_sessions},
    {"--profile", .offer_stored = offer_profiles},
    {"PROFILE", .offer_stored = offer_profiles},
    {"CHECK", .offer = offer_checks},
    {"ID", .offer_stored = offer_logged},
    {"RUNNING_ID", .offer_stored = offer_running},
    {"WAITING_ID", .offer_stored = offer_waiting},
    {"UNDOABLE_ID", .offer_stored = offer_undoable},
    {"CHANGED_ID", .offer_stored = offer_changed},
    {"FILE", .shell_adds = "files"},
    {"PATH", .shell_adds = "files"},
    {"PATTERN", .shell_adds = "files"},
    {"DIR", .shell_adds = "folders"},
    {"CMD", .shell_adds = "programs"},
    {"COMMAND", .shell_adds = "programs"},
};

static bool ask_source(struct answer *answer, const char *name) {
    ARRAY_EACH (source, sources) {
        if (!str_eq(source->name, name))
            continue;
        struct places places;
        if (source->shell_adds)
            answer->shell_adds = source->shell_adds;
        if (source->offer)
            source->offer(answer);
        if (source->offer_stored && places_find(&places) == 0)
            source->offer_stored(answer, &places);
        return true;
    }
    return false;
}

/* In "SIZE|auto" the words in lower case are choices; in "held,anomaly" several may be given. */
static void offer_value(struct answer *answer, const char *argument) {
    if (ask_source(answer, argument))
        return;
    char separator = strchr(argument, ',') ? ',' : '|';
    const char *comma = separator == ',' ? strrchr(answer->typed, ',') : NULL;
    if (comma)
        answer->before = keep_copy(answer->typed, (size_t)(comma + 1 - answer->typed));
    strings choices = str_split(argument, separator);
    VEC_EACH (choice, &choices)
        if (!(*choice)[strspn(*choice, LOWER_CASE "-")])
            offer(answer, *choice, "");
}

static void offer_option_value(struct answer *answer, const struct command *command,
                               const char *option) {
    const char *argument = option_argument(command, option);
    if (!argument && command->takes_keys && key_find(option + 2, FILE_ONLY))
        offer_value(answer, "true|false");
    else if (argument && !(command->takes_keys && ask_source(answer, option)))
        offer_value(answer, argument);
}

static void offer_options(struct answer *answer, const struct command *command) {
    FLAG_EACH (flag, command)
        offer(answer, flag->name, flag->help);
    ARRAY_EACH (key, keys)
        if (command->takes_keys && key->help)
            offer(answer, str_fmt("--%s", key->name), key->help);
    offer(answer, "--help", "show the options and examples");
}

static void offer_for_command(struct answer *answer, const struct command *command, char **args) {
    const char *operand = command->first_operand;
    bool options = true;
    for (; args[1]; args++) {
        if (options && str_eq(*args, "--")) {
            options = false;
            operand = command->command_after_dashes ? "COMMAND"
                      : command->other_operands     ? command->other_operands
                                                    : operand;
        } else if (options && **args == '-' && (*args)[1]) {
            if (option_argument(command, *args) && !(++args)[1]) {
                offer_option_value(answer, command, args[-1]);
                return;
            }
        } else if (operand && str_eq(operand, "COMMAND")) {
            answer->shell_adds = "files";
            return;
        } else {
            operand = command->other_operands;
        }
    }
    size_t name_size = strcspn(answer->typed, "=");
    if (options && str_after(answer->typed, "--") && answer->typed[name_size]) {
        answer->before = keep_copy(answer->typed, name_size + 1);
        offer_option_value(answer, command, keep_copy(answer->typed, name_size));
    } else if (options && (*answer->typed == '-' || !operand)) {
        offer_options(answer, command);
    } else if (operand) {
        offer_value(answer, operand);
        /* An ID in front of paths is optional. */
        if (command->other_operands && str_eq(command->other_operands, "PATH") &&
            answer->words.count == 0 && !str_eq(operand, "COMMAND"))
            answer->shell_adds = "files";
    }
}

int command_complete(char **args) {
    size_t count = 0;
    while (args[count])
        count++;
    struct answer answer = {count ? args[count - 1] : "", "", .shell_adds = "nothing"};
    if (count <= 1 || (count == 2 && str_eq(*args, "help"))) {
        COMMAND_EACH (command)
            offer(&answer, command->name, command->summary);
        if (count == 1 && *answer.typed == '-') {
            offer(&answer, "--help", "list the commands");
            offer(&answer, "--version", "print berm's version");
        }
    } else if (command_find(*args)) {
        offer_for_command(&answer, command_find(*args), args + 1);
    }
    printf("%s\n", answer.shell_adds);
    VEC_EACH (line, &answer.lines)
        printf("%s\n", *line);
    return 0;
}
