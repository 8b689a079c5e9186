/* berm --help, and each command's. */
#include "cli/commands.h"
#include "policy/keys.h"

void print_overview(FILE *out) {
    fprintf(out, "berm runs untrusted tools in a sandbox that needs no root and no set-up.\n"
                 "\nUsage: berm COMMAND [ARGUMENTS]\n\n");
    COMMAND_EACH (command)
        fprintf(out, "  %-9s %s\n", command->name, command->summary);
    fprintf(out, "\nExamples:\n"
                 "  berm run -- npm install\n"
                 "  berm run --net off -- npm run lint\n"
                 "  berm explain\n"
                 "\nFor a command's options and more examples: berm run --help\n");
}

static void print_option(const char *name, const char *argument, const char *help) {
    printf("  %-28s %s\n", str_fmt("%s %s", name, argument ? argument : ""), help);
}

void print_help(const struct command *command) {
    printf("Usage: berm %s %s\n\nUse it to %s.\n%s", command->name, command->usage,
           command->summary, command->details);
    strings examples = str_split(command->examples, '\n');
    printf("\nExample%s:\n  %s\n", examples.count > 1 ? "s" : "", strings_join(&examples, "\n  "));
    if (command->flags)
        printf("\nOptions:\n");
    FLAG_EACH (flag, command)
        print_option(flag->short_name ? str_fmt("%s, %s", flag->short_name, flag->name)
                                      : flag->name,
                     flag->argument, flag->help);
    if (!command->takes_keys)
        return;
    printf("\n%s (all but --policy are also keys in berm.yaml):\n",
           command->flags ? "More options" : "Options");
    ARRAY_EACH (key, keys)
        if (key->help)
            print_option(str_fmt("--%s", key->name), key->argument, key->help);
}
