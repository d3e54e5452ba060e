// The buffers that CUPTI fills with activity records.
#pragma once

#include "hgpti/cupti/library.h"

// Sets CUPTI's buffer attributes and registers for its buffers.
CUptiResult buffers_register(void);

// Has CUPTI hand back the buffers whose work has finished or, when forced, all of them.
void buffers_flush(bool forced);

// How many CUPTI holds.
uint32_t buffers_pending(void);
// CUPTI is gone, and will deliver no more.
void buffers_forget(void);

// Whether the session still takes GPU records. They arrive late, so this outlasts its window.
void buffers_feed_session(bool feed);
