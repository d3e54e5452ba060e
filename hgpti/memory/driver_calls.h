// Keeps the ledger from the driver's calls, which the runtime's go through on either back end.
#pragma once

#include "hgpti/call_table.h"
#include "hgpti/thread.h"

// The value of CallInfo's memory_effect for the driver's function of this name.
uint8_t memory_effect_of(const char *name);

// cuCtxGetDevice.
typedef int DeviceGetter(int *device);
void memory_set_device_getter(DeviceGetter *get_device);

void memory_follow_call(Thread *thread, const CallInfo *call, const HGpti_CallbackData *data);
