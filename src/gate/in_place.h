/* The gate's judgement for --live, where a change is in the tree before it can be judged, and git's
 * records are the command's to rewrite. All of these use kept memory. */
#pragma once

#include "base/reader.h"
#include "gate/gate.h"
#include "git/object.h"

/* In `job.set` here, every layer is empty. */

/* Finds what the triggers in these folders lead to: scripts, hook folders, includes, PATH. */
struct gate *gate_survey(const struct gate_job *job, const strings *homes);
/* False if there was too much to read, so that it may lack some. */
bool gate_survey_is_whole(const struct gate *survey);
/* As fields. A later survey would miss what the command has hidden since. */
void gate_survey_write(const struct gate *survey, struct buf *out);
struct gate *gate_survey_read(const struct gate_job *job, struct reader *fields);
/* Calls `each` with those of them that are worth protecting. They may not exist. */
void gate_each_guarded(const struct gate *survey,
                       void (*each)(void *context, const char *path, const char *why),
                       void *context);
/* Why another trigger makes one of this entry, or NULL. Keeps no memory. */
const char *gate_leads_to(const struct gate *survey, const char *path, mode_t mode);

struct in_place {
    const char *path;
    const char *git_dir; /* the git folder that it lies in, or NULL */
    bool is_hidden;      /* that is a `.git`, or is nested in one */
    bool is_nested;
    bool in_old_folder; /* its own folder had entries before the run */
    int earlier;        /* a folder with its last accepted version, by the same name; or -1 */
    int copy;           /* likewise, one with a copy to judge in its stead; or -1 */
};

struct finding {
    const char *why; /* NULL if it may stay */
    bool restorable; /* an old commit can vouch for it */
};

struct finding gate_judge_in_place(const struct gate *survey, const struct in_place *entry);

/* The commits that the workspace's repository had when this was called. Owned memory. */
struct old_commits {
    struct git_id *at;
    size_t count;
};
void gate_note_commits(const struct gate_job *job, struct old_commits *commits);

struct claim {
    const char *path;
    bool vouched;
};
/* Tells which entries are, on the set's side AFTER, what one of those commits has. */
void gate_vouch(const struct gate_job *job, const struct old_commits *commits, struct claim *claims,
                size_t count);

/* A live run's commits and index are not checked, so they must never vouch for what it was refused.
 * The first appends a change's key to `keys`, and the second stores those. */
void gate_withhold(const struct change *change, struct buf *keys);
int gate_note_withheld(const struct gate_job *job, const struct buf *keys);

/* Judges a whole set, as gate_close would but for git's records: only `commits` excuse. */
int gate_judge_apart(const struct gate_job *job, const struct gate *survey,
                     const struct old_commits *commits);
