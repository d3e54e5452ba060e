// The private folder that agents find, and the thread that answers their questions.
#pragma once

#include "acompute/agent/protocol.h"
#include "acompute/run/filter.h"

typedef struct Exchange Exchange;

// `agent` is the guest's path. Sets this process's environment, so call it before any thread
// starts.
Exchange *exchange_new(const RunSettings *settings, Filter *filter, const char *agent,
                       GError **error);
// Removes the folder.
void exchange_free(Exchange *exchange);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Exchange, exchange_free)

const char *exchange_folder(const Exchange *exchange);
Control *exchange_control(const Exchange *exchange);

// Between these two, the filter is the thread's.
void exchange_start_answering(Exchange *exchange, pid_t program);
void exchange_stop_answering(Exchange *exchange);

// False if something has emptied the folder.
bool exchange_is_intact(const Exchange *exchange);
