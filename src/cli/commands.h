/* The table of commands. --help, the manual pages and the shells' completions all come from it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* An `argument` or an operand is named as in the usage line, and its name tells how to complete it:
 * FILE, DIR, PATH, ID, COMMAND, or choices between bars. complete.c has the whole list. */
struct flag {
    const char *name;     /* with its dashes; a NULL one ends a list */
    const char *argument; /* NULL for a switch */
    const char *help;
    const char *short_name;
};

struct command {
    const char *name; /* a NULL one ends the table */
    int (*run)(char **args);
    const char *usage;
    const char *summary; /* follows "Use it to" */
    const char *details;
    const char *examples;     /* one a line */
    const struct flag *flags; /* its own; may be NULL */
    const char *first_operand, *other_operands;
    bool takes_keys; /* every key of the policy is an option too */
    bool command_after_dashes;
};

extern const struct command commands[];

const struct command *command_find(const char *name);
/* The name of the value that follows this option of the command, or NULL if none does. */
const char *option_argument(const struct command *command, const char *option);

#define COMMAND_EACH(command)                                                                      \
    for (const struct command *(command) = commands; (command)->name; (command)++)
#define FLAG_EACH(flag, command)                                                                   \
    for (const struct flag *(flag) = (command)->flags; (flag) && (flag)->name; (flag)++)

void print_overview(FILE *out);
void print_help(const struct command *command);
