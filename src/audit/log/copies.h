/* Copies of the log's lines, for a collector. */
#pragma once

#include <stdint.h>

/* Both return a negative errno. */
int copies_to_file(const char *path);
int copies_to_syslog(void);
/* Says what could not be delivered. */
void copies_end(void);
