// The overview's lines on metrics over time: one for each GPU, the network and the host.
#pragma once

#include "report/stats/overview.h"

#include <stdio.h>

void metric_lines_print(FILE *out, const Overview *overview);
