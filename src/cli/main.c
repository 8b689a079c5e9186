/* Finds the command, runs it, and prints the one error that it may have recorded. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/children.h"
#include "base/diag.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/run/inside.h"
#include "cli/tables.h"
#include "verify/probe/probe.h"

static const char *as_typed(char **args) {
    strings words = {0};
    for (; *args; args++)
        VEC_PUSH(&words, str_shell_word(*args));
    return strings_join(&words, " ");
}

static int unknown_command(char **args) {
    const char *name = *args;
    strings names = {0};
    COMMAND_EACH (command)
        VEC_PUSH(&names, command->name);
    const char *near = str_nearest(name, &names);
    if (near)
        diag_record("unknown command '%s'\ndid you mean: berm %s", shown(name), near);
    else if (name[0] == '-')
        diag_record("unknown option %s\noptions follow a command: berm run %s ...", shown(name),
                    shown(name));
    else
        diag_record("unknown command '%s'\nto run it in the sandbox: berm run -- %s\n"
                    "berm's own commands are listed by: berm --help",
                    shown(name), shown(as_typed(args)));
    return -1;
}

static bool is_help(const char *word) {
    return str_eq(word, "--help") || str_eq(word, "-h");
}

/* Looks only at berm's own options: in `berm run ls --help`, the question is for ls. */
static bool asks_for_help(const struct command *command, char **args) {
    /* What follows `berm hooks run` is a hook's. */
    if (command->run == command_hooks && *args && str_eq(*args, "run"))
        return false;
    for (; *args && !str_eq(*args, "--"); args++) {
        if (is_help(*args))
            return true;
        if (**args != '-' && command->command_after_dashes && command->run != command_scan)
            return false;
        args += option_argument(command, *args) && args[1];
    }
    return false;
}

static int dispatch(char **args) {
    if (!*args) {
        print_overview(stderr);
        return EXIT_BERM_FAILED;
    }
    if (str_eq(*args, "--version")) {
        printf("berm " BERM_VERSION "\n");
        return 0;
    }
    if (str_eq(*args, "__complete"))
        return command_complete(args + 1);
    if (str_eq(*args, "__describe"))
        return command_describe(args + 1);
    bool help = is_help(*args) || str_eq(*args, "help");
    if (help && !*++args) {
        print_overview(stdout);
        return 0;
    }
    const struct command *command = command_find(*args);
    if (!command)
        return unknown_command(args);
    if (!help && !asks_for_help(command, args + 1))
        return inside_admit(command->name, args + 1) < 0 ? -1 : command->run(args + 1);
    print_help(command);
    return 0;
}

/* Otherwise a file or a channel that berm opens would be taken for the command's stream. */
static bool fill_closed_streams(void) {
    for (int stream = 0; stream < 3; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            return false;
    return true;
}

int main(int argc, char **argv) {
    if (argc < 1 || !fill_closed_streams())
        return EXIT_BERM_FAILED;
    children_claim();
    probe_if_planted();
    int code = dispatch(argv + 1);
    if (fflush(stdout) != 0 && code >= 0)
        code = fail("cannot write to stdout: %m");
    else if (ferror(stdout) && code >= 0) /* stdio drops what it could not write, and goes on */
        code = fail("some of the output could not be written to stdout\n"
                    "free some space, or send it to a file");
    if (code < 0)
        say("%s", diag_message());
    return code < 0 ? EXIT_BERM_FAILED : code;
}
