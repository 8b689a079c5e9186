/* Whether the state folder lies on a filesystem that layers can live on. */
#pragma once

#include "catalog/places.h"

/* Why the state folder cannot hold an overlay's upper layer, as in "is on NFS"; or NULL. */
const char *state_unfit_for_layers(const struct places *places);
