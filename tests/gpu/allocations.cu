// Allocates in every way, each with a size of its own. It runs on a GPU and on the built-in device.

#include <cuda.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (int error = (call))                                                                    \
            exit(fprintf(stderr, "%s: error %d\n", #call, error) > 0);                             \
    } while (0)
#define DRIVER(name) ((decltype(&name))driver_function(#name))

static const size_t MIB = 1 << 20;

static void *driver_function(const char *name)
{
    void *function;
    CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
    return function;
}

extern "C" __attribute__((noinline)) void *make_weights(size_t bytes)
{
    void *memory;
    CHECK(cudaMalloc(&memory, bytes));
    return memory;
}

extern "C" __attribute__((noinline)) void *make_scratch(size_t bytes)
{
    void *memory;
    CHECK(cudaMallocAsync(&memory, bytes, 0));
    return memory;
}

// The 64 bytes are allocated while only the mapping keeps the handle's memory.
static void use_virtual_memory()
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUdeviceptr base;
    CHECK(DRIVER(cuMemAddressReserve)(&base, 4 * MIB, 0, 0, 0));
    for (size_t offset = 0; offset < 4 * MIB; offset += 2 * MIB) {
        CUmemGenericAllocationHandle handle;
        CHECK(DRIVER(cuMemCreate)(&handle, 2 * MIB, &properties, 0));
        CHECK(DRIVER(cuMemMap)(base + offset, 2 * MIB, 0, handle, 0));
        CHECK(DRIVER(cuMemRelease)(handle));
    }
    CHECK(cudaFree(make_weights(64)));
    CHECK(DRIVER(cuMemUnmap)(base, 4 * MIB));
}

static void every_way()
{
    void *memory = make_weights(1000);
    CHECK(cudaFree(memory));
    CHECK(cudaFreeAsync(make_scratch(2000), 0));
    CHECK(cudaMallocManaged(&memory, 3000));
    CHECK(cudaFree(memory));
    CHECK(cudaMallocHost(&memory, 4000));
    CHECK(cudaFreeHost(memory));
    memory = aligned_alloc(4096, 8192);
    CHECK(cudaHostRegister(memory, 8192, 0));
    CHECK(cudaHostUnregister(memory));
    size_t pitch;
    CHECK(cudaMallocPitch(&memory, &pitch, 1020, 5));
    CHECK(cudaFree(memory));
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float2>();
    CHECK(cudaMallocArray(&array, &format, 30, 25));
    CHECK(cudaFreeArray(array));
    use_virtual_memory();
    CHECK(cudaMalloc(&memory, SIZE_MAX / 4) == cudaSuccess);
    make_weights(7000);
    CHECK(cudaDeviceReset());
    make_weights(9000);
}

// The most that is held in a window is 3 MiB of weights and 2 MiB of scratch, in the second.
static void windows()
{
    CHECK(cudaFree(make_weights(16 * MIB)));
    for (int i = 0; i < 3; i++)
        make_weights(MIB);
    for (size_t window = 1; window <= 2; window++) {
        void *brief = make_weights(100);
        CHECK(cudaProfilerStart());
        CHECK(cudaFree(brief));
        void *scratch = make_scratch(window * MIB);
        CHECK(cudaProfilerStop());
        CHECK(cudaFreeAsync(scratch, 0));
        CHECK(cudaFree(make_weights(8 * MIB)));
    }
}

static void threads()
{
    std::vector<std::thread> workers;
    for (size_t size = 101; size <= 104; size++)
        workers.emplace_back([size] {
            for (int i = 0; i < 500; i++)
                CHECK(cudaFree(make_weights(size)));
        });
    for (std::thread &worker : workers)
        worker.join();
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "windows") == 0)
        windows();
    else if (argc > 1 && strcmp(argv[1], "threads") == 0)
        threads();
    else
        every_way();
    return 0;
}
