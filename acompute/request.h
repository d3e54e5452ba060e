// Turns the options into what a run is to collect, on the back end that it will use.
#pragma once

#include "acompute/options.h"

// Sets run.probe for a GPU.
bool request_backend(Options *options, GError **error);
// Adds what --metrics stands for, and sets run.catalog if that took a GPU's own list.
bool request_choose(Options *options, GPtrArray *chosen, GError **error);
// Sets run.metrics, and what else is wanted.
void request_metrics(Options *options, GPtrArray *chosen);
