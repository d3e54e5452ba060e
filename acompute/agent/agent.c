// acu's observer of the built-in device. It counts lanes and memory traffic, and leaves it to the
// front end to make metrics of them.

#include "acompute/agent/agent.h"

#include "acompute/agent/journal.h"
#include "acompute/agent/launches.h"
#include "acompute/agent/question.h"
#include "acompute/agent/selection.h"

const HggcDevice *device;
uint32_t slot;

bool hggcObserverInitialize(const HggcDevice *services, HggcObserver *observer)
{
    const char *folder = question_start();
    if (!folder)
        return false;
    device = services;
    slot = observer->number;
    journal_start(folder);
    selection_start(observer);
    launches_start(observer);
    return true;
}
