/* What can be told from a launcher's command line. */
#pragma once

#include "verify/brief.h"

/* The path of the program that `word` names, or NULL. */
const char *program_find(const char *word);
enum runtime launcher_runtime(const strings *words);
/* The word that hands the work to a daemon or another machine, or NULL. */
const char *launcher_daemon(const strings *words);
/* The command line without the secrets in it. */
const char *launcher_text(const strings *words);
/* `text` without the secrets that this environment holds, or that have a known shape. */
const char *without_secrets(const char *text);
/* Adds the versions of the programs behind it that the table of CVEs knows. */
void launcher_add_versions(const strings *words, struct workload *workload);

/* The project's settings that a launcher may read, and the files that its words name; relative to
 * the current folder, or to `project`. */
struct settings_file {
    const char *name, *path;
};
typedef VEC(struct settings_file) settings_files;
settings_files launcher_files(const strings *words, const char *project);
/* Those, the user's own settings, and the files that the words name by absolute path. */
settings_files launcher_all_settings(const strings *words, const settings_files *files);
/* The text of all of them without comment lines, and the words. Kept memory. */
const char *launcher_settings_text(const strings *words, const settings_files *files);
/* The addresses other than public ones that `text` names. */
targets addresses_in(const char *text);
