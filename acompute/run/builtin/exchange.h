// The private folder that agents find, and the thread that answers their questions.
#pragma once

#include "acompute/run/filter.h"
#include "report/compute/gpus.h"

typedef struct Exchange Exchange;

// Sets this process's environment, so call it before any thread starts.
Exchange *exchange_new(const RunSettings *settings, Filter *filter, const Gpu *gpu,
                       bool wants_footprint, GError **error);
// Removes the folder.
void exchange_free(Exchange *exchange);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Exchange, exchange_free)

const char *exchange_folder(const Exchange *exchange);

// Between these two, the filter is the thread's.
void exchange_start_answering(Exchange *exchange, pid_t program);
void exchange_stop_answering(Exchange *exchange);

uint64_t exchange_record_count(const Exchange *exchange);
uint64_t exchange_lost_launches(const Exchange *exchange);
// False if something has emptied the folder.
bool exchange_is_intact(const Exchange *exchange);
