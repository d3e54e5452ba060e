// Every metric that the built-in device gives. A name is NVIDIA's only where the meaning is the
// same: `ptx__` counts PTX instructions, which are not SASS's, and `asight__` is ours alone.
// A metric that cannot be known for a launch is left out of it, and a 0 is left out of an
// instruction. Guests include this too.
#pragma once

typedef enum {
    BUILTIN_BY_LAUNCH,
    BUILTIN_BY_BOTH,       // Kept by instruction too. The launch's value is the sum of those.
    BUILTIN_BY_INSTRUCTION // Adding these up means nothing.
} BuiltinScope;

// clang-format off

// X(id, name, unit, scope, description)
#define BUILTIN_INSTRUCTION_COUNTS(X) \
    X(INSTRUCTIONS, "ptx__inst_executed.sum", "inst", BOTH, "PTX instructions that warps executed; a launch also has an instance for each opcode") \
    X(THREAD_INSTRUCTIONS, "ptx__thread_inst_executed.sum", "inst", BOTH, "PTX instructions times their active lanes") \
    X(THREAD_INSTRUCTIONS_ON, "ptx__thread_inst_executed_pred_on.sum", "inst", BOTH, "PTX instructions times the active lanes whose guard was true") \
    X(BRANCHES, "ptx__branches.sum", "inst", BOTH, "PTX branches that warps executed") \
    X(DIVERGENT_BRANCHES, "ptx__branches_divergent.sum", "inst", BOTH, "PTX branches at which a warp's active lanes parted")

// Each instruction is in exactly one class.
#define BUILTIN_INSTRUCTION_CLASSES(X) \
    X(CLASS_FP16, "ptx__inst_executed_op_fp16.sum", "inst", LAUNCH, "Half-precision and bfloat16 instructions") \
    X(CLASS_FP32, "ptx__inst_executed_op_fp32.sum", "inst", LAUNCH, "Single-precision instructions") \
    X(CLASS_FP64, "ptx__inst_executed_op_fp64.sum", "inst", BOTH, "Double-precision instructions, with conversions to and from doubles") \
    X(CLASS_INTEGER, "ptx__inst_executed_op_integer.sum", "inst", LAUNCH, "Integer, bit and predicate instructions") \
    X(CLASS_CONVERSION, "ptx__inst_executed_op_conversion.sum", "inst", LAUNCH, "Conversions that involve no double") \
    X(CLASS_MOVE, "ptx__inst_executed_op_move.sum", "inst", LAUNCH, "Moves, selections, address casts and uses of parameters") \
    X(CLASS_MEMORY, "ptx__inst_executed_op_memory.sum", "inst", LAUNCH, "Loads, stores, atomics, copies and texture instructions") \
    X(CLASS_TENSOR, "ptx__inst_executed_op_tensor.sum", "inst", BOTH, "Matrix multiply-accumulate instructions") \
    X(CLASS_CONTROL, "ptx__inst_executed_op_control.sum", "inst", LAUNCH, "Branches, calls, returns and exits") \
    X(CLASS_WARP, "ptx__inst_executed_op_warp.sum", "inst", LAUNCH, "Shuffles, votes, matches and warp reductions") \
    X(CLASS_SYNC, "ptx__inst_executed_op_sync.sum", "inst", LAUNCH, "Barriers, fences and waits")

#define BUILTIN_OPERATION_COUNTS(X) \
    X(FLOPS_FP16, "ptx__flops_fp16.sum", "flop", BOTH, "Half-precision and bfloat16 arithmetic operations; an fma is two") \
    X(FLOPS_FP32, "ptx__flops_fp32.sum", "flop", BOTH, "Single-precision arithmetic operations; an fma is two") \
    X(FLOPS_FP64, "ptx__flops_fp64.sum", "flop", BOTH, "Double-precision arithmetic operations; an fma is two") \
    X(FMA_FP16, "ptx__thread_fma_fp16.sum", "op", BOTH, "Half-precision and bfloat16 fused multiply-adds") \
    X(FMA_FP32, "ptx__thread_fma_fp32.sum", "op", BOTH, "Single-precision fused multiply-adds") \
    X(FMA_FP64, "ptx__thread_fma_fp64.sum", "op", BOTH, "Double-precision fused multiply-adds") \
    X(TENSOR_OPS, "ptx__tensor_ops.sum", "op", BOTH, "Multiplications and additions of matrix instructions")

#define BUILTIN_GLOBAL_COUNTS(X) \
    X(GLOBAL_LD_REQUESTS, "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", "request", BOTH, "Warp-wide global loads, with cp.async") \
    X(GLOBAL_ST_REQUESTS, "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum", "request", BOTH, "Warp-wide global stores") \
    X(GLOBAL_ATOM_REQUESTS, "l1tex__t_requests_pipe_lsu_mem_global_op_atom.sum", "request", BOTH, "Warp-wide global atomics whose result is used") \
    X(GLOBAL_RED_REQUESTS, "l1tex__t_requests_pipe_lsu_mem_global_op_red.sum", "request", BOTH, "Warp-wide global reductions, with atomics whose result is unused") \
    X(GLOBAL_LD_SECTORS, "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", "sector", BOTH, "32-byte sectors that global loads asked for") \
    X(GLOBAL_ST_SECTORS, "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", "sector", BOTH, "32-byte sectors that global stores asked for") \
    X(GLOBAL_ATOM_SECTORS, "l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum", "sector", BOTH, "32-byte sectors that global atomics asked for, again for each turn of lanes at one address") \
    X(GLOBAL_RED_SECTORS, "l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum", "sector", BOTH, "32-byte sectors that global reductions asked for, likewise") \
    X(GLOBAL_LD_IDEAL, "asight__sectors_ideal_global_op_ld.sum", "sector", BOTH, "The fewest sectors that could hold each global load's distinct bytes") \
    X(GLOBAL_ST_IDEAL, "asight__sectors_ideal_global_op_st.sum", "sector", BOTH, "The fewest sectors that could hold each global store's distinct bytes") \
    X(GLOBAL_ATOM_IDEAL, "asight__sectors_ideal_global_op_atom.sum", "sector", BOTH, "The fewest sectors that could hold each global atomic's distinct bytes") \
    X(GLOBAL_RED_IDEAL, "asight__sectors_ideal_global_op_red.sum", "sector", BOTH, "The fewest sectors that could hold each global reduction's distinct bytes") \
    X(GLOBAL_LD_BYTES, "asight__bytes_global_op_ld.sum", "byte", BOTH, "Bytes that threads loaded from global memory") \
    X(GLOBAL_ST_BYTES, "asight__bytes_global_op_st.sum", "byte", BOTH, "Bytes that threads stored to global memory") \
    X(GLOBAL_ATOM_BYTES, "asight__bytes_global_op_atom.sum", "byte", BOTH, "Bytes of threads' global atomics") \
    X(GLOBAL_RED_BYTES, "asight__bytes_global_op_red.sum", "byte", BOTH, "Bytes of threads' global reductions") \
    X(GLOBAL_ATOM_REPEATS, "asight__same_address_passes_global_op_atom.sum", "", BOTH, "The most lanes of each global atomic or reduction that are at one address") \
    X(BULK_BYTES, "asight__bytes_bulk_copy.sum", "byte", BOTH, "Global bytes that bulk copies moved, which make no requests")

#define BUILTIN_LOCAL_COUNTS(X) \
    X(LOCAL_LD_REQUESTS, "l1tex__t_requests_pipe_lsu_mem_local_op_ld.sum", "request", BOTH, "Warp-wide local loads; unavailable unless the cubin's stack is just what the PTX declares") \
    X(LOCAL_ST_REQUESTS, "l1tex__t_requests_pipe_lsu_mem_local_op_st.sum", "request", BOTH, "Warp-wide local stores") \
    X(LOCAL_LD_SECTORS, "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum", "sector", BOTH, "32-byte sectors that local loads asked for") \
    X(LOCAL_ST_SECTORS, "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum", "sector", BOTH, "32-byte sectors that local stores asked for") \
    X(LOCAL_LD_BYTES, "ptx__bytes_local_op_ld.sum", "byte", BOTH, "Bytes that the PTX loaded from local memory") \
    X(LOCAL_ST_BYTES, "ptx__bytes_local_op_st.sum", "byte", BOTH, "Bytes that the PTX stored to local memory")

// Wavefronts less conflicts is the ideal.
#define BUILTIN_SHARED_COUNTS(X) \
    X(SHARED_LD_REQUESTS, "asight__requests_shared_op_ld.sum", "request", BOTH, "Warp-wide shared loads, after adjacent ones are merged") \
    X(SHARED_ST_REQUESTS, "asight__requests_shared_op_st.sum", "request", BOTH, "Warp-wide shared stores, after adjacent ones are merged") \
    X(SHARED_ATOM_REQUESTS, "asight__requests_shared_op_atom.sum", "request", BOTH, "Warp-wide shared atomics and reductions") \
    X(SHARED_LD_WAVEFRONTS, "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum", "", BOTH, "Passes through the banks for shared loads, with ldmatrix") \
    X(SHARED_ST_WAVEFRONTS, "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum", "", BOTH, "Passes through the banks for shared stores, with stmatrix") \
    X(SHARED_ATOM_WAVEFRONTS, "asight__wavefronts_shared_op_atom.sum", "", BOTH, "Passes through the banks for shared atomics, without retries on one word") \
    X(SHARED_LD_CONFLICTS, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum", "", BOTH, "Wavefronts that bank conflicts added to shared loads") \
    X(SHARED_ST_CONFLICTS, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum", "", BOTH, "Wavefronts that bank conflicts added to shared stores") \
    X(SHARED_ATOM_CONFLICTS, "asight__bank_conflicts_shared_op_atom.sum", "", BOTH, "Wavefronts that bank conflicts added to shared atomics") \
    X(SHARED_LD_BYTES, "asight__bytes_shared_op_ld.sum", "byte", BOTH, "Bytes that threads loaded from shared memory") \
    X(SHARED_ST_BYTES, "asight__bytes_shared_op_st.sum", "byte", BOTH, "Bytes that threads stored to shared memory") \
    X(SHARED_ATOM_BYTES, "asight__bytes_shared_op_atom.sum", "byte", BOTH, "Bytes of threads' shared atomics") \
    X(SHARED_COPY_REQUESTS, "asight__requests_shared_op_ldgsts.sum", "request", BOTH, "Warp-wide writes of shared memory by cp.async") \
    X(SHARED_COPY_WAVEFRONTS, "asight__wavefronts_shared_op_ldgsts.sum", "", BOTH, "Passes through the banks for cp.async, if its data arrives all at once") \
    X(SHARED_COPY_CONFLICTS, "asight__bank_conflicts_shared_op_ldgsts.sum", "", BOTH, "Wavefronts that bank conflicts added to cp.async") \
    X(SHARED_COPY_BYTES, "asight__bytes_shared_op_ldgsts.sum", "byte", BOTH, "Bytes that cp.async wrote to shared memory") \
    X(SHARED_ATOM_REPEATS, "asight__same_address_passes_shared_op_atom.sum", "", BOTH, "The most lanes of each shared atomic that are at one address")

#define BUILTIN_ACCESS_SHAPES(X) \
    X(ACCESS_SIZE, "asight__access_size", "byte", INSTRUCTION, "What each lane accesses") \
    X(LANE_STRIDE, "asight__lane_stride", "byte", INSTRUCTION, "The prevailing distance from one lane's address to the next, in requests that cost more than the ideal; absent if none prevails")

#define BUILTIN_TOTALS(X) \
    X(LANES_PER_INSTRUCTION, "ptx__thread_inst_executed_per_inst_executed.ratio", "", LAUNCH, "Active lanes in the average PTX instruction") \
    X(BRANCH_EFFICIENCY, "ptx__branches_uniform.pct", "%", LAUNCH, "The share of PTX branches that all active lanes took alike") \
    X(GLOBAL_SECTORS, "memory_l2_theoretical_sectors_global", "sector", BOTH, "Sectors that all global requests asked for") \
    X(GLOBAL_IDEAL, "memory_l2_theoretical_sectors_global_ideal", "sector", BOTH, "The fewest sectors that could have served them") \
    X(SHARED_WAVEFRONTS, "memory_l1_wavefronts_shared", "", BOTH, "Wavefronts of all shared requests") \
    X(SHARED_IDEAL, "memory_l1_wavefronts_shared_ideal", "", BOTH, "Those that they would take with no bank conflict") \
    X(SHARED_CONFLICTS, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", "", BOTH, "Wavefronts that bank conflicts added to all shared requests") \
    X(LD_SECTORS_PER_REQUEST, "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio", "sector/request", LAUNCH, "Sectors in the average global load") \
    X(ST_SECTORS_PER_REQUEST, "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio", "sector/request", LAUNCH, "Sectors in the average global store") \
    X(FOOTPRINT_READ, "asight__footprint_read.sum", "byte", LAUNCH, "Bytes in the distinct global sectors that were read: the least that a cold cache fetches") \
    X(FOOTPRINT_WRITTEN, "asight__footprint_written.sum", "byte", LAUNCH, "Bytes in the distinct global sectors that were written") \
    X(WARPS_LAUNCHED, "sm__warps_launched.sum", "warp", LAUNCH, "Warps in the grid") \
    X(CPU_TIME, "asight__cpu_time_duration.sum", "ns", LAUNCH, "How long the CPU took to run and count the launch, which says nothing of a GPU")

// Those that need registers are unavailable without a cubin for the chosen GPU, or a ptxas to make it.
#define BUILTIN_LAUNCH_FACTS(X) \
    X(GRID_SIZE, "launch__grid_size", "", LAUNCH, "Blocks in the grid") \
    X(GRID_X, "launch__grid_dim_x", "", LAUNCH, "The grid's width") \
    X(GRID_Y, "launch__grid_dim_y", "", LAUNCH, "The grid's height") \
    X(GRID_Z, "launch__grid_dim_z", "", LAUNCH, "The grid's depth") \
    X(BLOCK_SIZE, "launch__block_size", "", LAUNCH, "Threads in a block") \
    X(BLOCK_X, "launch__block_dim_x", "block", LAUNCH, "A block's width") \
    X(BLOCK_Y, "launch__block_dim_y", "block", LAUNCH, "A block's height") \
    X(BLOCK_Z, "launch__block_dim_z", "block", LAUNCH, "A block's depth") \
    X(THREADS, "launch__thread_count", "thread", LAUNCH, "Threads in the grid") \
    X(REGISTERS, "launch__registers_per_thread", "register/thread", LAUNCH, "Registers of each thread: the cubin's, and at least 16") \
    X(STATIC_SHARED, "launch__shared_mem_per_block_static", "byte/block", LAUNCH, "Shared memory that the kernel declares") \
    X(DYNAMIC_SHARED, "launch__shared_mem_per_block_dynamic", "byte/block", LAUNCH, "Shared memory that the launch asks for") \
    X(DRIVER_SHARED, "launch__shared_mem_per_block_driver", "byte/block", LAUNCH, "Shared memory that the chosen GPU reserves for each block") \
    X(CUBIN_STACK, "asight__cubin_stack_per_thread", "byte/thread", LAUNCH, "Local memory of each thread, from the cubin: its arrays and its spills") \
    X(PTX_LOCAL, "ptx__local_mem_per_thread", "byte/thread", LAUNCH, "Local memory that the PTX declares for each thread") \
    X(SPILLED, "asight__spilled_per_thread", "byte/thread", LAUNCH, "What the cubin's stack has beyond the PTX's local memory: spilled and saved registers") \
    X(SM_COUNT, "launch__sm_count", "SM", LAUNCH, "Multiprocessors of the chosen GPU") \
    X(WAVES, "launch__waves_per_multiprocessor", "", LAUNCH, "The grid, over the blocks that the chosen GPU holds at once") \
    X(LIMIT_BLOCKS, "launch__occupancy_limit_blocks", "block", LAUNCH, "The most blocks that a multiprocessor holds") \
    X(LIMIT_REGISTERS, "launch__occupancy_limit_registers", "block", LAUNCH, "The blocks that a multiprocessor has registers for") \
    X(LIMIT_SHARED, "launch__occupancy_limit_shared_mem", "block", LAUNCH, "The blocks that a multiprocessor has shared memory for, at its largest carve-out") \
    X(LIMIT_WARPS, "launch__occupancy_limit_warps", "block", LAUNCH, "The blocks that a multiprocessor has warps for") \
    X(LIMIT_BARRIERS, "launch__occupancy_limit_barriers", "block", LAUNCH, "The blocks that a multiprocessor has barriers for") \
    X(RESIDENT_BLOCKS, "asight__maximum_blocks_per_sm", "block", LAUNCH, "The least of those limits") \
    X(RESIDENT_WARPS, "sm__maximum_warps_avg_per_active_cycle", "warp", LAUNCH, "Theoretical active warps of a multiprocessor") \
    X(OCCUPANCY, "sm__maximum_warps_per_active_cycle_pct", "%", LAUNCH, "Theoretical occupancy")

// Of the chosen GPU, from its data sheet.
#define BUILTIN_GPU_FACTS(X) \
    X(MAX_WARPS, "device__attribute_max_warps_per_multiprocessor", "warp", LAUNCH, "The most warps that a multiprocessor holds") \
    X(MAX_REGISTERS, "device__attribute_max_registers_per_multiprocessor", "register", LAUNCH, "Registers of a multiprocessor") \
    X(MAX_SHARED, "device__attribute_max_shared_memory_per_multiprocessor", "byte", LAUNCH, "Shared memory of a multiprocessor") \
    X(L2_SIZE, "device__attribute_l2_cache_size", "byte", LAUNCH, "The L2 cache") \
    X(PEAK_CLOCK, "asight__peak_sm_clock", "hz", LAUNCH, "The boost clock. A multiprocessor issues 4 instructions and 1 wavefront a cycle") \
    X(PEAK_DRAM, "asight__peak_dram_bandwidth", "byte/s", LAUNCH, "Peak bandwidth of device memory") \
    X(PEAK_FP16, "asight__peak_flops_fp16", "flop/s", LAUNCH, "Peak half-precision rate, without tensor cores") \
    X(PEAK_FP32, "asight__peak_flops_fp32", "flop/s", LAUNCH, "Peak single-precision rate") \
    X(PEAK_FP64, "asight__peak_flops_fp64", "flop/s", LAUNCH, "Peak double-precision rate, without tensor cores") \
    X(PEAK_TENSOR, "asight__peak_tensor_ops_fp16", "op/s", LAUNCH, "Peak dense half-precision rate of the tensor cores")

// clang-format on

#define BUILTIN_METRICS(X)                                                                         \
    BUILTIN_INSTRUCTION_COUNTS(X)                                                                  \
    BUILTIN_INSTRUCTION_CLASSES(X)                                                                 \
    BUILTIN_OPERATION_COUNTS(X)                                                                    \
    BUILTIN_GLOBAL_COUNTS(X)                                                                       \
    BUILTIN_LOCAL_COUNTS(X)                                                                        \
    BUILTIN_SHARED_COUNTS(X)                                                                       \
    BUILTIN_ACCESS_SHAPES(X)                                                                       \
    BUILTIN_TOTALS(X)                                                                              \
    BUILTIN_LAUNCH_FACTS(X)                                                                        \
    BUILTIN_GPU_FACTS(X)

typedef enum {
#define X(id, name, unit, scope, description) METRIC_##id,
    BUILTIN_METRICS(X)
#undef X
    BUILTIN_METRIC_COUNT
} BuiltinMetric;
