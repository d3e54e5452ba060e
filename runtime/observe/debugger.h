// The one observer that debugs. hggc_debugger.h says what it is told.
#pragma once

#include "runtime/include/hggc_debugger.h"
#include "runtime/observe/observers.h"

extern const HggcDebugging debugging_services;

// NULL when there is none.
static inline const HggcObserver *observers_debugger(void)
{
    const Observers *observers = observers_loaded();
    return observers ? observers->debugger : NULL;
}
