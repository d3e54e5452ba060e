// The core dump's format, which docs/gdb/core-dumps.md describes.
//
// After the magic and the version come records: a kind, a size, and that many bytes. Every number
// is an unsigned LEB128, and every text is its length and then its bytes. Readers skip kinds that
// they do not know, and whatever follows the fields that they know. The version changes only when
// an older reader would misread a file.
#pragma once

#define CORE_MAGIC "\177PPUCORE"
#define CORE_MAGIC_SIZE 8
#define CORE_VERSION 1

typedef enum {
    RECORD_END = 0,    // Its absence shows that the file was cut short.
    RECORD_MODULE = 1, // $ptx. Modules are numbered from 0, and come before their first use.
    // module $kernel serial grid_id device grid*3 block*3 shared_size stack_size parameters
    // parameters_size is_lightweight knows_other_blocks begun_below culprit_block culprit_thread
    // $exception $host_stack
    RECORD_LAUNCH = 2,
    // module $function $name space address. A function is named only for its own variables.
    RECORD_VARIABLE = 3,
    RECORD_BLOCK = 4, // number shared stacks. In order.
    // thread state barrier depth, and for each frame from the innermost: module $function
    // instruction locals register_count register*. It belongs to the block before it.
    RECORD_THREAD = 5,
    RECORD_RANGE = 6, // address size. It holds zeros, but for what the next kind gives.
    RECORD_BYTES = 7, // offset $bytes, within the range before it.
} RecordKind;
