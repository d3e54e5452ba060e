// The metrics that only a GPU can give, and that sections, rules and scripts name. They are
// unavailable on the built-in device. On a GPU, all that CUPTI lists can be collected too.
#pragma once

// clang-format off

// Why a warp does not issue. S(X, id, the counters' word, sampling's word, ncu's label, what the warp is doing)
#define STALL_REASONS(S, X) \
    S(X, MEMORY, "long_scoreboard", "long_scoreboard", "Long Scoreboard", "waiting for global or local memory") \
    S(X, SHARED, "short_scoreboard", "short_scoreboard", "Short Scoreboard", "waiting for shared memory or a special function") \
    S(X, BARRIER, "barrier", "barrier", "Barrier", "waiting at a barrier") \
    S(X, MATH, "math_pipe_throttle", "math_pipe_throttle", "Math Pipe Throttle", "waiting for a busy arithmetic pipe") \
    S(X, GLOBAL_QUEUE, "lg_throttle", "lg_throttle", "LG Throttle", "waiting for room in the queue of global accesses") \
    S(X, SHARED_QUEUE, "mio_throttle", "mio_throttle", "MIO Throttle", "waiting for room in the queue of shared accesses and special functions") \
    S(X, TEXTURE_QUEUE, "tex_throttle", "tex_throttle", "Tex Throttle", "waiting for room in the texture queue") \
    S(X, WAIT, "wait", "wait", "Wait", "waiting for the result of an earlier instruction") \
    S(X, BRANCH, "branch_resolving", "branch_resolving", "Branch Resolving", "waiting for a branch's target") \
    S(X, FETCH, "no_instruction", "no_instructions", "No Instruction", "waiting for the next instruction to be fetched") \
    S(X, CONSTANT, "imc_miss", "imc_miss", "IMC Miss", "waiting for constant memory") \
    S(X, FENCE, "membar", "membar", "Membar", "waiting at a memory fence") \
    S(X, DRAIN, "drain", "drain", "Drain", "waiting for stores to finish after the exit") \
    S(X, DISPATCH, "dispatch_stall", "dispatch_stall", "Dispatch Stall", "held back by the dispatcher") \
    S(X, SLEEPING, "sleeping", "sleeping", "Sleeping", "sleeping") \
    S(X, GMMA, "gmma", "warpgroup_arrive", "GMMA", "waiting for a warp group's matrix product") \
    S(X, NOT_SELECTED, "not_selected", "not_selected", "Not Selected", "ready, while another warp issued") \
    S(X, SELECTED, "selected", "selected", "Selected", "issuing") \
    S(X, MISC, "misc", "misc", "Misc", "held up for another reason")

#define SAMPLED_STALL(X, id, word, sampled, label, doing) \
    X(SAMPLED_##id, "smsp__pcsamp_warps_issue_stalled_" sampled, "warp", "Samples of a warp " doing, NULL)
#define COUNTED_STALL(X, id, word, sampled, label, doing) \
    X(STALL_##id, "smsp__average_warps_issue_stalled_" word "_per_issue_active.ratio", "inst", "For each issued instruction, warps " doing, NULL)

// X(id, name, unit, description, the nearest thing that the built-in device gives or NULL)
#define HARDWARE_METRICS(X) \
    X(DURATION, "gpu__time_duration.sum", "ns", "How long the kernel ran", NULL) \
    X(ELAPSED_CYCLES, "gpc__cycles_elapsed.max", "cycle", "How long it ran, in cycles", NULL) \
    X(SM_CYCLES, "sm__cycles_elapsed.avg", "cycle", "Cycles of the average multiprocessor", NULL) \
    X(SM_ACTIVE_CYCLES, "sm__cycles_active.avg", "cycle", "Those in which it held a warp", NULL) \
    X(SM_FREQUENCY, "gpc__cycles_elapsed.avg.per_second", "hz", "The multiprocessors' clock", NULL) \
    X(DRAM_FREQUENCY, "dram__cycles_elapsed.avg.per_second", "hz", "The memory's clock", NULL) \
    X(SM_THROUGHPUT, "sm__throughput.avg.pct_of_peak_sustained_elapsed", "%", "Use of a multiprocessor's busiest unit", NULL) \
    X(MEMORY_THROUGHPUT, "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", "%", "Use of the memory system's busiest unit", NULL) \
    X(DRAM_THROUGHPUT, "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", "%", "Use of device memory", NULL) \
    X(DRAM_USE, "dram__throughput.avg.pct_of_peak_sustained_elapsed", "%", "Use of device memory's channels", NULL) \
    X(L1_THROUGHPUT, "l1tex__throughput.avg.pct_of_peak_sustained_active", "%", "Use of the L1 caches", NULL) \
    X(L2_THROUGHPUT, "lts__throughput.avg.pct_of_peak_sustained_elapsed", "%", "Use of the L2 cache", NULL) \
    X(IPC, "sm__inst_executed.avg.per_cycle_active", "inst/cycle", "A multiprocessor's instructions in each active cycle", NULL) \
    X(ISSUE_BUSY, "sm__inst_issued.avg.pct_of_peak_sustained_elapsed", "%", "Use of the issue slots", NULL) \
    X(SM_BUSY, "sm__instruction_throughput.avg.pct_of_peak_sustained_elapsed", "%", "Use of the busiest instruction pipe", NULL) \
    X(FP64_BUSY, "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_active", "%", "Use of the double-precision pipe", "ptx__inst_executed_op_fp64.sum") \
    X(TENSOR_BUSY, "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active", "%", "Use of the tensor cores", "ptx__tensor_ops.sum") \
    X(TENSOR_INSTRUCTIONS, "sm__inst_executed_pipe_tensor.sum", "inst", "SASS instructions for the tensor cores", "ptx__inst_executed_op_tensor.sum") \
    X(DRAM_RATE, "dram__bytes.sum.per_second", "byte/s", "The rate of device memory's traffic", NULL) \
    X(DRAM_BYTES, "dram__bytes.sum", "byte", "Traffic of device memory", "asight__footprint_read.sum") \
    X(DRAM_READ, "dram__bytes_read.sum", "byte", "Bytes read from device memory", "asight__footprint_read.sum") \
    X(DRAM_WRITTEN, "dram__bytes_write.sum", "byte", "Bytes written to device memory", "asight__footprint_written.sum") \
    X(DRAM_SECTORS_READ, "dram__sectors_read.sum", "sector", "Sectors read from device memory", "asight__footprint_read.sum") \
    X(DRAM_SECTORS_WRITTEN, "dram__sectors_write.sum", "sector", "Sectors written to device memory", "asight__footprint_written.sum") \
    X(L1_BYTES, "l1tex__t_bytes.sum", "byte", "Bytes asked of the L1 caches", "memory_l2_theoretical_sectors_global") \
    X(L1_HIT_RATE, "l1tex__t_sector_hit_rate.pct", "%", "Sectors found in L1", NULL) \
    X(L2_HIT_RATE, "lts__t_sector_hit_rate.pct", "%", "Sectors found in L2", NULL) \
    X(L2_BYTES, "lts__t_bytes.sum", "byte", "Bytes asked of the L2 cache", NULL) \
    X(L2_SECTORS, "lts__t_sectors.sum", "sector", "Sectors asked of the L2 cache", NULL) \
    X(L2_SECTORS_READ, "lts__t_sectors_op_read.sum", "sector", "Sectors read from L2", NULL) \
    X(L2_SECTORS_WRITTEN, "lts__t_sectors_op_write.sum", "sector", "Sectors written to L2", NULL) \
    X(MEMORY_BUSY, "gpu__compute_memory_access_throughput.avg.pct_of_peak_sustained_elapsed", "%", "Use of the caches and memory themselves", NULL) \
    X(MAX_BANDWIDTH, "gpu__compute_memory_request_throughput.avg.pct_of_peak_sustained_elapsed", "%", "Use of the links between them", NULL) \
    X(LOAD_EFFICIENCY, "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct", "%", "The used share of loaded sectors", "asight__sectors_ideal_global_op_ld.sum") \
    X(STORE_EFFICIENCY, "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct", "%", "The used share of stored sectors", "asight__sectors_ideal_global_op_st.sum") \
    X(ISSUE_ACTIVE, "smsp__issue_active.avg.pct_of_peak_sustained_active", "%", "Cycles in which a scheduler issued", NULL) \
    X(SCHEDULER_WARPS, "smsp__warps_active.avg.per_cycle_active", "warp", "Warps that a scheduler held", NULL) \
    X(ELIGIBLE_WARPS, "smsp__warps_eligible.avg.per_cycle_active", "warp", "Those that were ready to issue", NULL) \
    X(WARP_LATENCY, "smsp__average_warp_latency_per_inst_issued.ratio", "cycle", "A warp's cycles from one instruction to the next", NULL) \
    X(ACTIVE_LANES, "smsp__thread_inst_executed_per_inst_executed.ratio", "", "Active lanes in the average SASS instruction", "ptx__thread_inst_executed_per_inst_executed.ratio") \
    X(INSTRUCTIONS, "smsp__inst_executed.sum", "inst", "SASS instructions that warps executed", "ptx__inst_executed.sum") \
    X(SM_INSTRUCTIONS, "sm__inst_executed.sum", "inst", "The same, counted by multiprocessor", "ptx__inst_executed.sum") \
    X(ISSUED, "smsp__inst_issued.sum", "inst", "SASS instructions that were issued", "ptx__inst_executed.sum") \
    X(THREAD_INSTRUCTIONS, "smsp__thread_inst_executed.sum", "inst", "SASS instructions times their active lanes", "ptx__thread_inst_executed.sum") \
    X(THREAD_INSTRUCTIONS_ON, "smsp__thread_inst_executed_pred_on.sum", "inst", "The same, for lanes whose guard was true", "ptx__thread_inst_executed_pred_on.sum") \
    X(BRANCHES, "smsp__inst_executed_op_branch.sum", "inst", "SASS branches", "ptx__branches.sum") \
    X(BRANCH_EFFICIENCY, "smsp__sass_average_branch_targets_threads_uniform.pct", "%", "SASS branches that all active lanes took alike", "ptx__branches_uniform.pct") \
    X(DIVERGENT_BRANCHES, "smsp__sass_branch_targets_threads_divergent.sum", "branches", "SASS branch targets at which lanes parted", "ptx__branches_divergent.sum") \
    X(FADD, "smsp__sass_thread_inst_executed_op_fadd_pred_on.sum", "inst", "Threads' single-precision additions", "ptx__flops_fp32.sum") \
    X(FMUL, "smsp__sass_thread_inst_executed_op_fmul_pred_on.sum", "inst", "Threads' single-precision multiplications", "ptx__flops_fp32.sum") \
    X(FFMA, "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", "inst", "Threads' single-precision fused multiply-adds", "ptx__thread_fma_fp32.sum") \
    X(DADD, "smsp__sass_thread_inst_executed_op_dadd_pred_on.sum", "inst", "Threads' double-precision additions", "ptx__flops_fp64.sum") \
    X(DMUL, "smsp__sass_thread_inst_executed_op_dmul_pred_on.sum", "inst", "Threads' double-precision multiplications", "ptx__flops_fp64.sum") \
    X(DFMA, "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum", "inst", "Threads' double-precision fused multiply-adds", "ptx__thread_fma_fp64.sum") \
    X(ACHIEVED_OCCUPANCY, "sm__warps_active.avg.pct_of_peak_sustained_active", "%", "Achieved occupancy", "sm__maximum_warps_per_active_cycle_pct") \
    X(ACHIEVED_WARPS, "sm__warps_active.avg.per_cycle_active", "warp", "Warps that a multiprocessor held", "sm__maximum_warps_avg_per_active_cycle") \
    X(IPC_ELAPSED, "sm__inst_executed.avg.per_cycle_elapsed", "inst/cycle", "A multiprocessor's instructions in each cycle", NULL) \
    X(ISSUED_IPC, "sm__inst_issued.avg.per_cycle_active", "inst/cycle", "Those that it issued in each active cycle", NULL) \
    X(FLOAT_BUSY, "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_active", "%", "Use of the multiply-add pipe", "ptx__inst_executed_op_fp32.sum") \
    X(ALU_BUSY, "sm__pipe_alu_cycles_active.avg.pct_of_peak_sustained_active", "%", "Use of the integer and logic pipe", "ptx__inst_executed_op_integer.sum") \
    X(PIPE_ALU, "sm__inst_executed_pipe_alu.avg.pct_of_peak_sustained_active", "%", "Use of the integer and logic pipe's issue slots", NULL) \
    X(PIPE_FMA, "sm__inst_executed_pipe_fma.avg.pct_of_peak_sustained_active", "%", "Use of the multiply-add pipe's issue slots", NULL) \
    X(PIPE_FP64, "sm__inst_executed_pipe_fp64.avg.pct_of_peak_sustained_active", "%", "Use of the double-precision pipe's issue slots", NULL) \
    X(PIPE_XU, "sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_active", "%", "Use of the special function pipe's issue slots", NULL) \
    X(PIPE_LSU, "sm__inst_executed_pipe_lsu.avg.pct_of_peak_sustained_active", "%", "Use of the load and store pipe's issue slots", NULL) \
    X(PIPE_TEX, "sm__inst_executed_pipe_tex.avg.pct_of_peak_sustained_active", "%", "Use of the texture pipe's issue slots", NULL) \
    X(PIPE_UNIFORM, "sm__inst_executed_pipe_uniform.avg.pct_of_peak_sustained_active", "%", "Use of the uniform pipe's issue slots", NULL) \
    X(MEMORY_PIPES, "sm__memory_throughput.avg.pct_of_peak_sustained_elapsed", "%", "Use of a multiprocessor's memory pipes", NULL) \
    X(L2_TO_L1, "l1tex__m_xbar2l1tex_read_bytes.sum", "byte", "Bytes that L2 sent to the L1 caches", NULL) \
    X(L1_TO_L2, "l1tex__m_l1tex2xbar_write_bytes.sum", "byte", "Bytes that the L1 caches sent to L2", NULL) \
    X(L2_ATOMIC_BUSY, "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed", "%", "Use of L2's busiest atomic unit", NULL) \
    X(COMPRESSION_SUCCESS, "lts__average_gcomp_input_sector_success_rate.pct", "%", "Sectors that L2 compressed, of those that it tried", NULL) \
    X(COMPRESSION_RATIO, "lts__average_gcomp_output_sector_compression_achieved_rate.ratio", "", "How much smaller they became", NULL) \
    X(ISSUED_WARPS, "smsp__issue_active.avg.per_cycle_active", "", "Warps that a scheduler issued in each cycle", NULL) \
    X(NO_ELIGIBLE, "smsp__issue_inst0.avg.pct_of_peak_sustained_active", "%", "Cycles in which a scheduler had no warp to issue", NULL) \
    X(EXECUTED_LATENCY, "smsp__average_warps_active_per_inst_executed.ratio", "cycle", "A warp's cycles for each instruction that it executed", NULL) \
    X(LANES_ON, "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio", "", "Lanes whose guard was true in the average SASS instruction", NULL) \
    X(SCHEDULER_EXECUTED, "smsp__inst_executed.avg", "inst", "The average scheduler's executed instructions", NULL) \
    X(SCHEDULER_ISSUED, "smsp__inst_issued.avg", "inst", "The average scheduler's issued instructions", NULL) \
    X(UNIFORM_BRANCHES, "smsp__sass_branch_targets_threads_uniform.sum", "branches", "SASS branches that all active lanes took alike", "ptx__branches.sum") \
    X(AVERAGE_DIVERGENT, "smsp__sass_branch_targets_threads_divergent.avg", "branches", "The average scheduler's divergent branch targets", "ptx__branches_divergent.sum") \
    X(BRANCH_SHARE, "asight__sass_branches_per_inst_executed.ratio", "", "The share of SASS instructions that are branches", NULL) \
    X(GLOBAL_TAGS, "memory_l1_tag_requests_global", "", "128-byte lines that global requests asked for", NULL) \
    X(LOCAL_SECTORS, "memory_l2_theoretical_sectors_local", "sector", "Sectors that all local requests asked for", NULL) \
    X(LOCAL_LD_BYTES, "asight__sass_bytes_local_op_ld.sum", "byte", "Bytes that threads loaded from local memory, spills included", "ptx__bytes_local_op_ld.sum") \
    X(LOCAL_ST_BYTES, "asight__sass_bytes_local_op_st.sum", "byte", "Bytes that threads stored to local memory, spills included", "ptx__bytes_local_op_st.sum") \
    X(FLOPS_FP16, "asight__sass_flops_fp16.sum", "flop", "Half-precision and bfloat16 operations of the SASS; an fma is two", "ptx__flops_fp16.sum") \
    X(FLOPS_FP32, "asight__sass_flops_fp32.sum", "flop", "Single-precision operations of the SASS; an fma is two", "ptx__flops_fp32.sum") \
    X(FLOPS_FP64, "asight__sass_flops_fp64.sum", "flop", "Double-precision operations of the SASS; an fma is two", "ptx__flops_fp64.sum") \
    X(FMA_FP16, "asight__sass_thread_fma_fp16.sum", "op", "Half-precision and bfloat16 fused multiply-adds of the SASS", "ptx__thread_fma_fp16.sum") \
    X(CLASS_FP64, "asight__sass_inst_executed_op_fp64.sum", "inst", "Double-precision SASS instructions, with conversions", "ptx__inst_executed_op_fp64.sum") \
    X(TENSOR_OPS, "asight__sass_tensor_ops.sum", "op", "Multiplications and additions of SASS matrix instructions", "ptx__tensor_ops.sum") \
    X(CLUSTER_SIZE, "launch__cluster_size", "", "Blocks in a cluster, or 0", NULL) \
    X(CLUSTER_POLICY, "launch__cluster_scheduling_policy", "", "How a cluster's blocks are placed", NULL) \
    X(LARGEST_CLUSTER, "launch__cluster_max_potential_size", "block", "The largest cluster that the kernel could have", NULL) \
    X(RESIDENT_CLUSTERS, "launch__cluster_max_active", "cluster", "The clusters that the GPU holds at once", NULL) \
    X(STACK_SIZE, "launch__stack_size", "", "The context's limit on each thread's stack, in bytes", NULL) \
    X(PERSISTING_L2, "launch__persisting_l2_cache_size", "byte", "The part of L2 that is set aside for persisting data", NULL) \
    X(TPC_COUNT, "launch__tpc_count", "", "Pairs of multiprocessors", NULL) \
    X(SAMPLES, "smsp__pcsamp_sample_count", "warp", "Samples of warps' states; they show where the time goes", NULL) \
    X(SAMPLE_PERIOD, "smsp__pcsamp_interval_cycles", "cycle", "Cycles between a multiprocessor's samples", NULL) \
    X(DROPPED_SAMPLES, "smsp__pcsamp_dropped_samples", "warp", "Samples that the hardware dropped", NULL) \
    STALL_REASONS(SAMPLED_STALL, X) \
    STALL_REASONS(COUNTED_STALL, X)

// clang-format on
