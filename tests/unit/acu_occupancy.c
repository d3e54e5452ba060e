// Theoretical occupancy, beside the calculator in CUDA's toolkit.

#include "report/compute/occupancy.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <cuda_occupancy.h>

enum {
    TRIALS = 20000
};

static cudaOccResult ask_toolkit(const Multiprocessor *multiprocessor, BlockNeeds needs)
{
    size_t most_shared = multiprocessor->shared - multiprocessor->reserved_shared;
    cudaOccDeviceProp device = {
        .computeMajor = (int)multiprocessor->capability / 10,
        .computeMinor = (int)multiprocessor->capability % 10,
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiprocessor = (int)multiprocessor->warps * 32,
        .regsPerBlock = REGISTERS_PER_MULTIPROCESSOR,
        .regsPerMultiprocessor = REGISTERS_PER_MULTIPROCESSOR,
        .warpSize = 32,
        .sharedMemPerBlock = 48 << 10,
        .sharedMemPerMultiprocessor = multiprocessor->shared,
        .numSms = 1,
        .sharedMemPerBlockOptin = most_shared,
        .reservedSharedMemPerBlock = multiprocessor->reserved_shared,
    };
    cudaOccFuncAttributes kernel = {
        .maxThreadsPerBlock = 1024,
        .numRegs = (int)needs.registers,
        .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
        .maxDynamicSharedSizeBytes = most_shared,
        .numBlockBarriers = (int)needs.barriers,
    };
    cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    cudaOccResult result = {0};
    assert_int_equal(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state,
                                                             (int)needs.threads, needs.shared),
                     CUDA_OCC_SUCCESS);
    return result;
}

static void blocks_and_limits_are_the_toolkits(void **state)
{
    static const char *const capabilities[] = {"7.0", "7.5", "8.0", "8.6", "8.9", "9.0"};
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int trial = 0; trial < TRIALS; trial++) {
        const Multiprocessor *multiprocessor =
            gpu_find(capabilities[trial % G_N_ELEMENTS(capabilities)], NULL)->multiprocessor;
        BlockNeeds needs = {
            .threads = g_rand_int_range(random, 1, (32 << g_rand_int_range(random, 0, 6)) + 1),
            .registers = g_rand_int_range(random, 1, 32 << g_rand_int_range(random, 0, 4)),
            .barriers = g_rand_int_range(random, 0, 17) >> g_rand_int_range(random, 0, 4),
            .shared = g_rand_int_range(random, 0, 1 << g_rand_int_range(random, 0, 19)),
        };
        Occupancy ours = occupancy_of(multiprocessor, needs);
        cudaOccResult theirs = ask_toolkit(multiprocessor, needs);
        assert_int_equal(ours.blocks, theirs.activeBlocksPerMultiprocessor);
        assert_int_equal(ours.by_slots, theirs.blockLimitBlocks);
        assert_int_equal(ours.by_warps, theirs.blockLimitWarps);
        assert_int_equal(ours.by_registers, theirs.blockLimitRegs);
        assert_int_equal(ours.by_barriers, MIN(theirs.blockLimitBarriers, theirs.blockLimitBlocks));
        assert_int_equal(ours.by_shared, theirs.blockLimitSharedMem == INT_MAX
                                             ? theirs.blockLimitBlocks
                                             : theirs.blockLimitSharedMem);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(blocks_and_limits_are_the_toolkits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
