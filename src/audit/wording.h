/* Figures and anomalies, as people read them. */
#pragma once

#include "audit/baseline/baseline.h"

struct amount_text {
    char text[24];
};
struct amount_text bytes_text(uint64_t bytes);
struct amount_text duration_text(uint64_t milliseconds);

/* `line` is a baseline's: "program /usr/bin/curl". */
void add_fact_message(struct buf *out, const char *line);
const char *figure_message(enum measure measure, uint64_t value, uint64_t usual);
