// Knows each NCCL communicator by a number that all its ranks arrive at, and counts its calls.
#pragma once

#include "hgpti/libraries/binding.h"
#include "hgpti/stacks/records.h"

#include <stdbool.h>
#include <stddef.h>

// `seed` is an identity, or 0.
uint64_t communicator_identity(uint64_t seed, const void *bytes, size_t size);
// A seed for the next child of `parent`, which each of its ranks asks for in the same order.
uint64_t communicator_next_child(const void *parent);

void communicator_add(const void *handle, uint64_t identity);
void communicator_remove(const void *handle);

// Fills in the communicator, rank and count. NCCL answers only while the communicator is ready, as
// it must be just before a call.
bool communicator_describe(const void *handle, const Binding *binding, CollectiveRecord *record);

typedef enum {
    SEQUENCE_OF_COLLECTIVES,
    SEQUENCE_OF_SENDS,
    SEQUENCE_OF_RECEIVES,
} SequenceKind;

uint64_t communicator_next_sequence(const void *handle, SequenceKind kind, uint32_t peer);

void communicators_after_fork(void);
