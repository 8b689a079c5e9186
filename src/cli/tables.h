/* Two commands that --help does not list. They hand berm's tables to what packaging/ installs. */
#pragma once

/* berm __complete WORD...: the words after "berm", of which the last is being typed. */
int command_complete(char **args);
/* berm __describe: the commands, keys and presets as JSON, for the manual pages and the schema. */
int command_describe(char **args);
