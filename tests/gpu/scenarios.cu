// CUDA programs whose work is known exactly. The first argument chooses one.

#include "tests/gpu/must_succeed.h"

#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <unistd.h>
#include <vector>

__global__ void first()
{
}
__global__ void second()
{
}

__global__ void busy(long long nanoseconds)
{
    long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
}

__global__ void spin(volatile int *flag)
{
    while (!*flag)
        continue;
}

template <typename T> __global__ void fill(T *values, T value)
{
    __shared__ T staged[64];
    staged[threadIdx.x] = value;
    __syncthreads();
    values[blockIdx.x * blockDim.x + threadIdx.x] = staged[63 - threadIdx.x];
}

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    return stream;
}

static cudaGraphExec_t capture(cudaStream_t stream, int pairs)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < pairs; i++) {
        nvtxRangePushA("attention");
        first<<<1, 1, 0, stream>>>();
        nvtxRangePop();
        nvtxRangePushA("mlp");
        second<<<1, 1, 0, stream>>>();
        nvtxRangePop();
    }
    CHECK(cudaStreamEndCapture(stream, &graph));
    nvtxRangePushA("instantiate");
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    nvtxRangePop();
    return executable;
}

static void mixed(long)
{
    float *device, *pinned, pageable[256];
    CHECK(cudaMalloc(&device, 2048));
    CHECK(cudaMallocHost(&pinned, 1024));
    CHECK(cudaMemset(device, 7, 2048));
    cudaStream_t stream = new_stream();
    nvtxRangePushA("work");
    for (int i = 0; i < 10; i++)
        fill<<<4, 64, 128, stream>>>(device, 1.5f);
    nvtxRangePop();
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaMemcpy(pageable, device, 1024, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(pinned, device, 512, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(device, pinned, 256, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(device + 256, device, 128, cudaMemcpyDeviceToDevice));
    CHECK(cudaDeviceReset());
}

// The GPU always has work queued, which is when CUPTI holds records back the longest.
static void steps(long)
{
    cudaEvent_t done[2];
    for (cudaEvent_t &event : done)
        CHECK(cudaEventCreate(&event));
    for (long step = 0;; step++) {
        nvtxRangePushA("step");
        for (int i = 0; i < 4; i++)
            busy<<<1, 1>>>(10 * 1000 * 1000);
        CHECK(cudaEventRecord(done[step % 2]));
        CHECK(cudaEventSynchronize(done[(step + 1) % 2]));
        nvtxRangePop();
        printf("%ld\n", step);
        fflush(stdout);
    }
}

static void stuck(long)
{
    int *flag;
    cudaFuncAttributes attributes;
    CHECK(cudaMalloc(&flag, sizeof *flag));
    CHECK(cudaMemset(flag, 0, sizeof *flag));
    CHECK(cudaFuncGetAttributes(&attributes, spin));
    for (int i = 0; i < 20; i++)
        first<<<1, 1>>>();
    nvtxRangePushA("all_reduce");
    spin<<<1, 1>>>(flag);
    usleep(300 * 1000);
    abort();
}

static void graph_in_window(long replays)
{
    cudaStream_t stream = new_stream();
    cudaGraphExec_t graph = capture(stream, 2);
    CHECK(cudaGraphLaunch(graph, stream));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaProfilerStart());
    for (long i = 0; i < replays; i++)
        CHECK(cudaGraphLaunch(graph, stream));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaProfilerStop());
}

static void graph_flood(long kernels)
{
    const int nodes = 200;
    cudaStream_t stream = new_stream();
    cudaGraphExec_t graph = capture(stream, nodes / 2);
    for (long i = 0; i < kernels / nodes; i++)
        CHECK(cudaGraphLaunch(graph, stream));
    CHECK(cudaDeviceSynchronize());
}

// The kernels are left running as each window closes.
static void windows(long gap_ms)
{
    for (int window = 0; window < 20; window++) {
        second<<<1, 1>>>();
        usleep(gap_ms * 1000);
        CHECK(cudaProfilerStart());
        for (int i = 0; i < 50; i++)
            busy<<<1, 1>>>(100 * 1000);
        CHECK(cudaProfilerStop());
        usleep(20 * 1000);
    }
    CHECK(cudaDeviceSynchronize());
}

static bool cupti_is_free()
{
    void *subscriber;
    auto subscribe = reinterpret_cast<int (*)(void **, void (*)(), void *)>(
        dlsym(RTLD_DEFAULT, "cuptiSubscribe"));
    return subscribe(
               &subscriber, [] {}, nullptr) == 0;
}

template <typename Step>
static void synchronize_for_a_while(cudaStream_t stream, Step step, int milliseconds)
{
    for (int i = 0; i < milliseconds / 10; i++) {
        step();
        CHECK(cudaStreamSynchronize(stream));
        usleep(10 * 1000);
    }
    printf("%s\n", cupti_is_free() ? "detached" : "attached");
}

// Goes on after a window: first with a kernel that waits for this thread, then with a capture open,
// and then with neither.
static void run_on(long uses_graph)
{
    int *flag, *cells;
    CHECK(cudaMallocHost(&flag, 2 * sizeof *flag));
    CHECK(cudaMalloc(&cells, 1 << 20));
    *flag = 0;
    cudaStream_t stream = new_stream(), other = new_stream();
    cudaGraphExec_t graph = uses_graph ? capture(stream, 2) : nullptr;
    auto step = [=] {
        if (graph) {
            CHECK(cudaGraphLaunch(graph, stream));
            return;
        }
        for (int i = 0; i < 2; i++) {
            first<<<1, 1, 0, stream>>>();
            second<<<1, 1, 0, stream>>>();
        }
        CHECK(cudaMemsetAsync(cells, 1, 1 << 20, stream));
        CHECK(cudaMemcpyAsync(flag + 1, cells, sizeof *flag, cudaMemcpyDeviceToHost, stream));
    };
    // Loading a kernel waits for those that run.
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, first));
    CHECK(cudaFuncGetAttributes(&attributes, second));
    CHECK(cudaMemset(cells, 0, 1 << 20));
    spin<<<1, 1, 0, other>>>(flag);
    CHECK(cudaProfilerStart());
    step();
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaProfilerStop());
    synchronize_for_a_while(stream, step, 500);

    cudaGraph_t captured;
    CHECK(cudaStreamBeginCapture(other, cudaStreamCaptureModeRelaxed));
    *flag = 1;
    synchronize_for_a_while(stream, step, 1200);
    CHECK(cudaStreamEndCapture(other, &captured));
    synchronize_for_a_while(stream, step, 1600);
}

template <typename Step> static double median_step_ns(Step step)
{
    std::vector<double> times;
    for (int i = 0; i < 500; i++) {
        auto start = std::chrono::steady_clock::now();
        step();
        CHECK(cudaDeviceSynchronize());
        times.push_back(
            std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
                .count());
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

// Prints the time of an eager or of a graphed step: before, inside and after a window.
static void window_cost(long uses_graph)
{
    cudaStream_t stream = new_stream();
    cudaGraphExec_t graph = uses_graph ? capture(stream, 50) : nullptr;
    auto step = [=] {
        if (graph)
            CHECK(cudaGraphLaunch(graph, stream));
        for (int i = 0; !graph && i < 100; i++)
            first<<<1, 1, 0, stream>>>();
    };
    auto measure = [&] {
        median_step_ns(step);
        printf("%.0f\n", median_step_ns(step));
    };
    measure();
    CHECK(cudaProfilerStart());
    measure();
    CHECK(cudaProfilerStop());
    usleep(500 * 1000);
    measure();
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)(long);
    } scenarios[] = {{"mixed", mixed},
                     {"steps", steps},
                     {"stuck", stuck},
                     {"graph-in-window", graph_in_window},
                     {"graph-flood", graph_flood},
                     {"windows", windows},
                     {"run-on", run_on},
                     {"window-cost", window_cost}};
    for (const auto &scenario : scenarios) {
        if (argc > 1 && strcmp(argv[1], scenario.name) == 0) {
            scenario.run(argc > 2 ? atol(argv[2]) : 0);
            return 0;
        }
    }
    fprintf(stderr, "unknown scenario\n");
    return 2;
}
