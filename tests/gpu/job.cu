// Small training jobs that go wrong in known ways, and loads for the GPU's metrics. The first
// argument chooses one.

#include "tests/gpu/must_succeed.h"

#include <mma.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <unistd.h>
#include <vector>

__global__ void layer()
{
}

__global__ void all_reduce(volatile int *has_peer_come)
{
    while (!*has_peer_come)
        continue;
}

__global__ void arithmetic(float *result)
{
    float value = threadIdx.x;
    for (int i = 0; i < 100000; i++)
        value = value * 0.5f + 1;
    *result = value;
}

__global__ void tensor(float *result)
{
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(left, 1);
    fill_fragment(right, 1);
    fill_fragment(sum, 0);
    for (int i = 0; i < 10000; i++)
        mma_sync(sum, left, right, sum);
    store_matrix_sync(result, sum, 16, mem_row_major);
}

__global__ void stream_through(const float4 *from, float4 *to)
{
    size_t index = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    to[index] = from[index];
}

static double seconds_on(clockid_t clock)
{
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

extern "C" __attribute__((noinline)) void decode_batch()
{
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.003;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (volatile int i = 0; i < 20000; i = i + 1)
            continue;
    }
}

extern "C" __attribute__((noinline)) void wait_for_storage(int microseconds)
{
    if (usleep(microseconds) != 0)
        perror("usleep");
}

static void step(int wait_microseconds = 2000)
{
    nvtxRangePushA("step");
    wait_for_storage(wait_microseconds);
    decode_batch();
    for (int i = 0; i < 10; i++)
        layer<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
}

static void train(long steps)
{
    for (long i = 0; i < steps; i++)
        step();
}

// Each line of input gives a number of steps, and is echoed once they have run.
static void on_command(long)
{
    for (long steps; scanf("%ld", &steps) == 1; fflush(stdout)) {
        train(steps);
        printf("%ld\n", steps);
    }
}

static void slow_step(long milliseconds)
{
    train(30);
    step(milliseconds * 1000);
    on_command(0);
}

// The kernel hangs until there is input.
static void hang(long)
{
    int *flag;
    cudaFuncAttributes attributes;
    CHECK(cudaMallocHost(&flag, sizeof *flag));
    CHECK(cudaFuncGetAttributes(&attributes, all_reduce));
    *flag = 0;
    train(30);
    nvtxRangePushA("gradients");
    all_reduce<<<1, 1>>>(flag);
    getchar();
    *flag = 1;
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
    train(30);
}

static void crash(long steps)
{
    train(steps);
    abort();
}

template <typename Load> static long keep_up(const char *name, double seconds, Load load)
{
    long count = 0;
    nvtxRangePushA(name);
    for (double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;
         count++) {
        load();
        CHECK(cudaDeviceSynchronize());
    }
    nvtxRangePop();
    return count;
}

// One range for each load. Prints how many bytes went through DRAM each way, and up the bus.
static void loads(long milliseconds)
{
    const size_t bytes = size_t(1) << 30, upload = bytes / 16;
    const double seconds = milliseconds / 1e3;
    float4 *from, *to, *pinned;
    CHECK(cudaMalloc(&from, bytes));
    CHECK(cudaMalloc(&to, bytes));
    CHECK(cudaMallocHost(&pinned, upload));
    keep_up("idle", seconds, [] { usleep(1000); });
    keep_up("arithmetic", seconds, [=] { arithmetic<<<8192, 256>>>(&to->x); });
    keep_up("tensor", seconds, [=] { tensor<<<8192, 256>>>(&to->x); });
    long passes = keep_up("memory", seconds,
                          [=] { stream_through<<<bytes / sizeof *to / 256, 256>>>(from, to); });
    long uploads = keep_up("upload", seconds,
                           [=] { CHECK(cudaMemcpy(to, pinned, upload, cudaMemcpyHostToDevice)); });
    keep_up("pulses", seconds, [=] {
        arithmetic<<<8192, 256>>>(&to->x);
        usleep(30 * 1000);
    });
    printf("%zu %zu\n", passes * bytes, uploads * upload);
}

// For each line of input, prints the median nanoseconds of that many steps of 100 empty kernels.
static void launches(long uses_graph)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay = nullptr;
    CHECK(cudaStreamCreate(&stream));
    auto launch_all = [=] {
        for (int i = 0; i < 100; i++)
            layer<<<1, 1, 0, stream>>>();
    };
    if (uses_graph) {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        launch_all();
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&replay, graph, 0));
    }
    for (long steps; scanf("%ld", &steps) == 1; fflush(stdout)) {
        std::vector<double> times;
        for (long i = 0; i < steps; i++) {
            double start = seconds_on(CLOCK_MONOTONIC);
            if (replay)
                CHECK(cudaGraphLaunch(replay, stream));
            else
                launch_all();
            CHECK(cudaStreamSynchronize(stream));
            times.push_back(seconds_on(CLOCK_MONOTONIC) - start);
        }
        std::sort(times.begin(), times.end());
        printf("%.0f\n", times[steps / 2] * 1e9);
    }
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)(long);
    } jobs[] = {{"train", train},      {"on-command", on_command}, {"slow-step", slow_step},
                {"hang", hang},        {"crash", crash},           {"loads", loads},
                {"launches", launches}};
    for (const auto &job : jobs) {
        if (argc > 1 && strcmp(argv[1], job.name) == 0) {
            job.run(argc > 2 ? atol(argv[2]) : 0);
            return 0;
        }
    }
    fprintf(stderr, "unknown job\n");
    return 2;
}
