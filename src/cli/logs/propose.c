/* berm init --from ID: the tightest policy that would have let that run through. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "audit/log/fields.h"
#include "base/diag.h"
#include "base/fs.h"
#include "cli/logs/inspect.h"
#include "report/summary.h"

enum {
    HEADROOM = 3,
    MEGABYTE = 1 << 20,
    LEAST_MEGABYTES = 256,
    LEAST_SECONDS = 60,
};

struct proposal {
    const struct summary *summary;
    const struct places *places;
    strings values[KEY_COUNT];
    strings left_out; /* comments */
};

/* Reads and variables are not logged, so what the run was given stays. */
static const enum key_id carried[] = {
    KEY_READ, KEY_HIDE, KEY_ENV,  KEY_SECRET, KEY_PUBLISH, KEY_PROFILE, KEY_ALLOW_NESTED, KEY_LIVE,
    KEY_CPUS, KEY_PIDS, KEY_DENY, KEY_NOTIFY, KEY_AUDIT,   KEY_CACHE,   KEY_GATE};

static const char *const comments[KEY_COUNT] = {
    [KEY_READ] = "as the run had them; --write grants that it only read are here too",
    [KEY_WRITE] = "grants that the run wrote to",
    [KEY_NET] = "the run reached nothing public",
    [KEY_ALLOW] = "what the run reached; a name with :53 was only looked up",
    [KEY_ALLOW_PRIVATE] = "private services that the run reached",
    [KEY_MEMORY] = "three times the run's peak, or a floor",
    [KEY_TIMEOUT] = "three times as long as the run took, or a floor",
    [KEY_DISK] = "three times the run's peak, or a floor",
    [KEY_OUTPUTS] = "where the run changed the workspace",
};

bool asks_for_proposal(char **args) {
    for (; *args; args++)
        if (str_eq(*args, "--from") || str_after(*args, "--from="))
            return true;
    return false;
}

static const char *portable(const struct proposal *proposal, const char *path) {
    const char *workspace = proposal->summary->run.workspace;
    const char *in_home = path_below(path, proposal->places->home);
    if (path_within(path, workspace))
        return path_relative(path, workspace);
    return in_home ? path_join("~", in_home) : path;
}

/* The command chose many of these values, so each must pass as if a person had typed it. */
static void propose(struct proposal *proposal, enum key_id key, const char *value) {
    const char *checked = value;
    if (keys[key].check && keys[key].check(&checked) < 0)
        VEC_PUSH(&proposal->left_out, str_fmt("no valid %s: %s", keys[key].name, shown(value)));
    else
        strings_add_once(&proposal->values[key],
                         keys[key].traits & IS_PATH ? portable(proposal, value) : checked);
}

static bool was_written(const struct summary *summary, const char *grant) {
    const char *real = grant;
    (void)path_resolve(grant, &real, NULL);
    const char *name = shown(real);
    for (enum list_id id = LIST_NOTABLE; id <= LIST_STRAY; id++)
        TABLE_EACH (row, &summary->lists[id].items)
            if (path_within(row->name, name) ||
                (str_ends(row->name, "/...") && path_within(name, path_parent(row->name))))
                return true;
    /* Where the log cannot tell, the grant stays. */
    const struct list *list = &summary->lists[LIST_STRAY];
    return list->unlisted > 0 || table_find(&list->items, "(others)") || summary->has_gap ||
           path_within(real, summary->run.workspace);
}

static void carry_settings(struct proposal *proposal) {
    VEC_EACH (word, &proposal->summary->run.policy) {
        size_t length = strcspn(*word, " ");
        const struct key *key = key_find(keep_copy(*word, length), FLAG_ONLY);
        if (!key || !(*word)[length])
            continue;
        enum key_id id = (enum key_id)(key - keys);
        const char *value = *word + length + 1;
        if (key->traits & IS_PATH && value[0] == '/')
            value = path_clean(value);
        if (id == KEY_ENV && strchr(value, '=')) {
            value = keep_copy(value, strcspn(value, "="));
            VEC_PUSH(&proposal->left_out,
                     str_fmt("the value of %s, which is not logged", shown(value)));
        }
        if (id == KEY_WRITE)
            propose(proposal, was_written(proposal->summary, value) ? KEY_WRITE : KEY_READ, value);
        ARRAY_EACH (each, carried)
            if (*each == id)
                propose(proposal, id, value);
    }
}

static bool was_reached(const struct summary *summary, const char *name) {
    const char *prefix = str_fmt("%s:", name);
    for (enum list_id id = LIST_BLOCKED; id <= LIST_DESTINATIONS; id++)
        TABLE_EACH (row, &summary->lists[id].items)
            if (str_after(row->name, prefix))
                return true;
    return false;
}

static void propose_destination(struct proposal *proposal, enum key_id key, const char *name) {
    if (strpbrk(name, "*@/")) /* these would allow more than was reached */
        VEC_PUSH(&proposal->left_out, str_fmt("no plain destination: %s", name));
    else
        propose(proposal, key, name);
}

static void propose_network(struct proposal *proposal) {
    const struct summary *summary = proposal->summary;
    TABLE_EACH (row, &summary->lists[LIST_DESTINATIONS].items) {
        const struct item *item = row->value;
        const char *port = str_after(row->name, "127.0.0.1:");
        port = port ? port : str_after(row->name, "[::1]:");
        if (!port || item->private_address)
            propose_destination(proposal, item->private_address ? KEY_ALLOW_PRIVATE : KEY_ALLOW,
                                port ? str_fmt("localhost:%s", port) : row->name);
    }
    TABLE_EACH (row, &summary->lists[LIST_LOOKUPS].items)
        if (!((const struct item *)row->value)->flagged && !was_reached(summary, row->name))
            propose_destination(proposal, KEY_ALLOW, str_fmt("%s:53", row->name));
    TABLE_EACH (row, &summary->lists[LIST_BLOCKED].items)
        VEC_PUSH(&proposal->left_out, str_fmt("blocked in that run too: %s", row->name));
    if (summary->lists[LIST_DESTINATIONS].unlisted > 0)
        VEC_PUSH(&proposal->left_out, "further destinations: there were too many to list");
    if (proposal->values[KEY_ALLOW].count + proposal->values[KEY_ALLOW_PRIVATE].count == 0)
        propose(proposal, KEY_NET, "off");
}

static void propose_size(struct proposal *proposal, enum key_id key, uint64_t peak) {
    uint64_t steps = (HEADROOM * peak / MEGABYTE / LEAST_MEGABYTES) + 1;
    propose(proposal, key, str_fmt("%" PRIu64 "M", steps * LEAST_MEGABYTES));
}

static void propose_bounds(struct proposal *proposal) {
    const struct summary *summary = proposal->summary;
    const uint64_t *peaks = summary->peaks;
    if (peaks[SERIES_MEMORY] > 0) {
        propose_size(proposal, KEY_MEMORY, peaks[SERIES_MEMORY]);
        propose_size(
            proposal, KEY_DISK,
            peaks[peaks[SERIES_DISK] > peaks[SERIES_TEMPORARY] ? SERIES_DISK : SERIES_TEMPORARY]);
    }
    uint64_t minutes = (HEADROOM * summary->run.ms / 1000 / LEAST_SECONDS) + 1;
    propose(proposal, KEY_TIMEOUT, str_fmt("%" PRIu64 "m", minutes));
    const struct list *tops = &summary->lists[LIST_CHANGED_TOPS];
    TABLE_EACH (row, &tops->items)
        if (tops->unlisted == 0)
            propose(proposal, KEY_OUTPUTS, row->name);
}

static void print_proposal(const struct proposal *proposal, struct buf *text) {
    const struct logged_run *run = &proposal->summary->run;
    buf_printf(text,
               "# The tightest policy that would have let run %s through:\n#   %s\n"
               "# It holds for every command here. Read it, then run: berm trust\nversion: 1\n",
               run->id, run->command);
    for (enum key_id id = 0; id < KEY_COUNT; id++) {
        const strings *values = &proposal->values[id];
        if (id == KEY_ALLOW && values->count == 0 && proposal->values[KEY_ALLOW_PRIVATE].count > 0)
            buf_printf(text, "\n# %s\nallow: []\n", comments[KEY_NET]);
        if (values->count == 0)
            continue;
        bool list = keys[id].traits & IS_LIST;
        buf_printf(text, "\n# %s\n%s:", comments[id] ? comments[id] : "as the run had it",
                   keys[id].name);
        for (size_t i = list ? 0 : values->count - 1; i < values->count; i++) {
            buf_add_str(text, list ? "\n  - " : " ");
            add_json_string(text, values->at[i]);
        }
        buf_add_byte(text, '\n');
    }
    if (proposal->left_out.count > 0)
        buf_printf(text, "\n# Left out:\n#   %s\n", strings_join(&proposal->left_out, "\n#   "));
}

/* It is not trusted, as a file from `berm init` is: the command had a say in it. */
static int offer(const char *workspace, const struct buf *text) {
    (void)write_output(NULL, text);
    (void)fflush(stdout);
    const char *path = path_join(workspace, WORKSPACE_POLICY);
    int error = create_file(AT_FDCWD, path, 0666, text->data, text->size);
    if (error == -EEXIST)
        say("%s exists already, and was left as it is\ncopy what you want, then run: berm trust",
            shown(path));
    else if (error < 0)
        return fail_errno(error, "cannot write %s: %m", shown(path));
    else
        say("wrote %s\nread it, then run: berm trust", shown(path));
    return 0;
}

int command_propose(char **args) {
    const char *from = NULL;
    const struct inspect_option options[] = {{"--from", "ID", &from}, {0}};
    struct inspection inspection;
    const char *id = NULL;
    struct summary summary;
    if (inspection_load("init", args, options, false, &inspection) < 0 ||
        run_find(&inspection.places, from, NULL, &id) < 0 ||
        summary_read(&inspection.places, id, &summary) < 0)
        return -1;
    struct proposal proposal = {.summary = &summary, .places = &inspection.places};
    const char *workspace = summary.run.workspace;
    int result = 0;
    if (!summary.run.ended || summary.damaged || workspace[0] != '/')
        result = fail("the log of run %s is %s, so it may not show all that the command needs\n"
                      "use a run that has ended",
                      id, summary.damaged ? "damaged" : "not complete");
    else if (inspection.workspace_option)
        result = inspection_workspace(&inspection, &workspace);
    if (result == 0) {
        AUTO_BUF struct buf text = {0};
        carry_settings(&proposal);
        propose_network(&proposal);
        propose_bounds(&proposal);
        print_proposal(&proposal, &text);
        result = offer(workspace, &text);
    }
    summary_free(&summary);
    return result;
}
