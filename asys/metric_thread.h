// Reads one source of metrics while a window is open, and spools what falls inside the windows.
#pragma once

#include "collect/metrics/sources.h"
#include "collect/session_folder.h"

typedef struct MetricThread MetricThread;

// Takes the source. `title` names it at the start of a sentence.
MetricThread *metric_thread_new(const char *title, MetricSource *source, uint64_t period);
void metric_thread_start(MetricThread *thread, const SessionFolder *folder);
// Once recording has ended, waits for the last samples and frees it. False if the source still hung
// at the deadline: the report then says so, and the thread is left behind.
bool metric_thread_finish(MetricThread *thread, uint64_t deadline);
