/* berm diff: a patch in git's form, in which nothing from the command can steer the terminal. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/shortage.h"
#include "changes/git_state.h"
#include "changes/lines.h"
#include "cli/changes/pick.h"
#include "landing/choice.h"
#include "landing/held_commits.h"
#include "landing/history.h"
#include "landing/rights.h"
#include "landing/settle.h"

enum {
    TEXT_MAX = 8 << 20,
    HELD_BINARY_MAX = 256 << 10,
    BAR_MAX = 30
};

struct printer {
    struct review review;
    struct choice choice;
    bool stat, colour;
    struct tally tally;
    size_t files, added, removed, objects;
};

/* The two sides in the order in which they happened. */
struct sides {
    const struct version *from, *to;
    struct buf before, after, name;
    const struct hold *hold;
    const char *unshown; /* why the content is left out, or NULL */
};

static void print_line(const struct printer *printer, const char *colour, const char *lead,
                       const char *text, size_t size) {
    AUTO_BUF struct buf safe = {0};
    buf_add_shown(&safe, text, size, "\t");
    if (printer->colour && *colour)
        printf("\033[%sm%s%s\033[m\n", colour, lead, buf_str(&safe));
    else
        printf("%s%s\n", lead, buf_str(&safe));
}

PRINTF(3)
static void heading(const struct printer *printer, const char *colour, const char *format, ...) {
    AUTO_BUF struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    print_line(printer, colour, "", text.data, text.size);
}

static void print_hunks(const struct printer *printer, const struct line_edits *edits) {
    for (struct hunk hunk = {0}; next_hunk(edits, &hunk);) {
        heading(printer, "36", "@@ -%zu,%zu +%zu,%zu @@", hunk.old_start, hunk.old_count,
                hunk.new_start, hunk.new_count);
        for (const struct line_edit *line = edits->at + hunk.first; line < edits->at + hunk.end;
             line++) {
            bool ended = line->text[line->size - 1] == '\n';
            const char *colour = line->mark == '+' ? "32" : line->mark == '-' ? "31" : "";
            print_line(printer, colour, (char[]){line->mark, 0}, line->text, line->size - ended);
            if (!ended)
                puts("\\ No newline at end of file");
        }
    }
}

static bool read_side(const struct change *change, const struct version *side, struct buf *text) {
    mode_t mode = side->info.st_mode;
    return (!S_ISREG(mode) && !S_ISLNK(mode)) || change_read(change, side, TEXT_MAX, text) == 0;
}

static const char *read_sides(struct printer *printer, const struct change *change,
                              struct sides *sides) {
    const struct change_set *set = printer->review.set;
    if (verdict_has_secret(&printer->review.judged, change))
        return "it is held for a granted secret";
    if (set_leads_back(set) && set_stand_in(set, change->path))
        return "it may contain your secrets";
    if (!read_side(change, sides->from, &sides->before) ||
        !read_side(change, sides->to, &sides->after))
        return "it is too large, or cannot be read";
    /* A shell runs a script with a NUL in it, so one must not hide a held file from review. */
    bool binary = memchr(buf_str(&sides->before), 0, sides->before.size) ||
                  memchr(buf_str(&sides->after), 0, sides->after.size);
    bool suspect = sides->hold && sides->hold->kind == HOLD_TRIGGER && !sides->hold->is_git_state &&
                   sides->after.size <= HELD_BINARY_MAX;
    return binary && !suspect ? "it is binary" : NULL;
}

static void print_stat(const struct printer *printer, const struct sides *sides,
                       const struct line_edits *edits) {
    static const char pluses[] = "++++++++++++++++++++++++++++++";
    static const char minuses[] = "------------------------------";
    size_t total = edits->added + edits->removed;
    size_t scale = total > BAR_MAX ? total : BAR_MAX;
    const char *verb = !is_there(sides->from) ? "added"
                       : is_there(sides->to)  ? "modified"
                                              : "deleted";
    printf(" %-8s %-40s |", verb, sides->name.data);
    if (sides->unshown)
        printf(" %lld -> %lld bytes",
               is_there(sides->from) ? (long long)sides->from->info.st_size : 0,
               is_there(sides->to) ? (long long)sides->to->info.st_size : 0);
    else
        printf(" %zu %s%.*s%s%.*s%s", total, printer->colour ? "\033[32m" : "",
               (int)((edits->added * BAR_MAX + scale - 1) / scale), pluses,
               printer->colour ? "\033[31m" : "",
               (int)((edits->removed * BAR_MAX + scale - 1) / scale), minuses,
               printer->colour ? "\033[m" : "");
    printf("%s%s\n", sides->hold ? "  held: " : "", sides->hold ? sides->hold->why : "");
}

static unsigned mode_shown(const struct version *side) {
    return S_ISLNK(side->info.st_mode) ? S_IFLNK : side->info.st_mode;
}

static void print_patch(const struct printer *printer, const struct sides *sides,
                        const struct line_edits *edits) {
    const char *name = sides->name.data;
    unsigned was = mode_shown(sides->from);
    unsigned is = mode_shown(sides->to);
    if (sides->hold)
        heading(printer, "1;33", "# held: %s: %s", name, sides->hold->why);
    /* git apply passes over comments, and knows no folders. */
    if (S_ISDIR(was ? was : is) && S_ISDIR(is ? is : was)) {
        heading(printer, "1", "# %s folder %s, mode %04o",
                !was ? "new"
                : is ? "changed"
                     : "deleted",
                name, (is ? is : was) & ALLPERMS);
        return;
    }
    heading(printer, "1", "diff --git a/%s b/%s", name, name);
    if (!was || !is)
        heading(printer, "1", "%s file mode %06o", was ? "deleted" : "new", was ? was : is);
    if (was && is && was != is) {
        heading(printer, "1", "old mode %06o", was);
        heading(printer, "1", "new mode %06o", is);
    }
    if (sides->unshown)
        printf("Files a/%s and b/%s differ; not shown: %s\n", name, name, sides->unshown);
    if (edits->added + edits->removed == 0)
        return;
    heading(printer, "1", "--- %s%s", was ? "a/" : "/dev/null", was ? name : "");
    heading(printer, "1", "+++ %s%s", is ? "b/" : "/dev/null", is ? name : "");
    print_hunks(printer, edits);
}

static void print_change(struct printer *printer, const struct change *change) {
    struct review *review = &printer->review;
    bool back = set_leads_back(review->set);
    if (!choice_names(&printer->choice, change))
        return;
    const char *in_git = change->path + git_dir_length(change);
    if (git_part_of(change) != GIT_NONE && strstr(in_git, "/objects/") &&
        !strstr(in_git, "/refs/") && !verdict_at(&review->judged, change->path)) {
        printer->objects++;
        return;
    }
    struct sides sides = {back ? &change->new : &change->old, back ? &change->old : &change->new,
                          .hold = verdict_on(&review->judged, change)};
    sides.hold = sides.hold ? sides.hold : verdict_on(&review->found, change);
    const char *below = path_below(change->path, review->set->workspace);
    const char *name = !below ? change->path : *below ? below : ".";
    buf_add_shown(&sides.name, name, strlen(name), "");
    struct line_edits edits = {0};
    if (!(sides.unshown = read_sides(printer, change, &sides)))
        lines_compare(&sides.before, &sides.after, &edits);
    (printer->stat ? print_stat : print_patch)(printer, &sides, &edits);
    printer->files++;
    printer->added += edits.added;
    printer->removed += edits.removed;
    line_edits_free(&edits);
    buf_free(&sides.before);
    buf_free(&sides.after);
    buf_free(&sides.name);
}

static int visit(void *context, struct change *change) {
    if (tally_visit(&((struct printer *)context)->tally, change))
        print_change(context, change);
    return ferror(stdout) ? -EIO : WALK_ON;
}

static int leave(void *context, struct change *change) {
    if (tally_leave(&((struct printer *)context)->tally, change))
        print_change(context, change);
    return 0;
}

static int print_set(struct printer *printer, const struct places *places, struct change_set *set) {
    struct review *review = &printer->review;
    *review = (struct review){places, set, .judge = *set->session};
    unsigned mark = shortage_mark();
    /* A session that a run is using can still be read, with the reasons that were last found. */
    bool locked = !set_leads_back(set) && set_lock(set, LOCK_EX | LOCK_NB) == 0;
    int error = set_open(set);
    if (error == 0 && locked && !is_being_landed(places, set))
        error = set_review(review);
    else if (error == 0)
        (void)verdict_load(&review->judged, set);
    const char *fetch = error == 0 && locked && printer->stat ? held_commits_offer(set) : NULL;
    if (fetch)
        notice("the held commits: %s", fetch);
    close_fd(&set->dir); /* a pager may stay open for long */
    if (error == 0)      /* without its holds, a secret would be printed */
        error = shortage_since(mark) ?: set_walk(set, &(struct walker){visit, leave, printer});
    set_close(set);
    return error < 0 && !ferror(stdout)
               ? fail_errno(error, "cannot read the changes in %s: %m\n%s, and try again",
                            shown(set->folder), shortage_fix(error))
               : 0;
}

int command_diff(char **args) {
    struct printer printer = {.stat = take_switch(args, "--stat")};
    bool landed = take_switch(args, "--landed");
    const char *when = "auto";
    struct pick pick = {
        "diff",
        {landed ? 0 : PICK_WAITING, landed ? 0 : PICK_DISCARDED, PICK_LANDED | PICK_UNDONE},
        {landed ? 0 : PICK_WAITING, landed ? PICK_LANDED : 0},
        .takes_paths = true};
    if (take_value(args, "--color", &when) < 0)
        return -1;
    if (!str_eq(when, "auto") && !str_eq(when, "always") && !str_eq(when, "never"))
        return fail("--color: '%s' is not one of: auto, always, never", shown(when));
    printer.colour = str_eq(when, "always") ||
                     (str_eq(when, "auto") && isatty(STDOUT_FILENO) && !getenv("NO_COLOR"));
    claim_own_files();
    if (pick_sets(args, &pick) < 0)
        return -1;
    if (pick.sets.count == 0)
        notice(landed ? "nothing has landed here lately"
                      : "no changes are waiting\nfor those that landed: berm diff --landed");
    printer.choice.paths = pick.paths;
    VEC_EACH (set, &pick.sets)
        if (print_set(&printer, &pick.invocation.places, set) < 0)
            return -1;
    if (printer.objects > 0)
        printf("%s and %zu of git's objects\n", printer.stat ? "" : "#", printer.objects);
    if (printer.stat && pick.sets.count > 0)
        printf(" %zu changed, %zu line%s added, %zu removed\n", printer.files, printer.added,
               printer.added == 1 ? "" : "s", printer.removed);
    return 0;
}
