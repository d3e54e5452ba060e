// Figures for a screen: with signs, as differences have, and with µ. None follows the locale.
#pragma once

#include "common/figures.h"

Figure units_time(double ns);                   // "1.25 ms"
Figure units_instant(int64_t ns, int64_t step); // "1.250 04 s": with the digits that `step` needs.
Figure units_bytes(double bytes);               // "1.50 MB"
Figure units_count(int64_t count);              // "1,234,567"
Figure units_real(double value, int decimals);  // "1,234.50"
Figure units_scaled(double value, const char *unit); // "1.98 GHz", "12.5 k"
Figure units_percent(double percent);                // "12.5%"
