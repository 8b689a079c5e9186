/* Fills in "${...}" as the file's own tool would. */
#pragma once

#include "scan/reading.h"

/* Stands in the text for each part that is not known. */
#define GAP "\001"

struct variable {
    const struct node *value; /* its key is the name; NODE_NULL if it comes from the host */
    const struct variable *earlier;
};

struct variables {
    const struct variable *latest;
    const struct variables *stronger; /* an including project's, which win */
    bool from_environment;            /* berm's own environment wins over all */
    bool is_script;                   /* a name that is set twice may hold either value */
};

struct expansion {
    const struct node *node; /* NULL if absent, or not text */
    const char *gap;         /* why a part is not known; or NULL */
    const char *source;      /* a variable that it names, an identity if any is; or NULL */
};

struct expansion expand(struct reading *reading, const struct node *node);
/* True if a template has left something in it to fill in. */
bool is_unrendered(const char *text);

void variables_set(struct variables *variables, const struct node *value);
/* The lines of an env file, as the members of a map. Values keep their "$", with "$$" for one that
 * was in single quotes. */
const struct node *env_file_parse(const char *file, const char *text);
/* Expands each and sets it. */
void variables_add(struct reading *reading, struct variables *variables, const struct node *map);

size_t variable_name_length(const char *text);
