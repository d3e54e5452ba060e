// Programs that replay could harm or hang. Each case checks its own results.
//
//     replays CASE
#include <cooperative_groups.h>

#include <cstdio>
#include <cstring>
#include <string>
#include <thread>

constexpr int THREADS = 256, COUNT = 64 * THREADS;

__device__ int total;

__global__ void bump(int *plain, int *managed, int *pooled)
{
    ++*plain, ++*managed, ++*pooled, ++total;
    printf("bumped\n");
}

// Loads 4 sectors a warp for each step of the stride.
__global__ void add_strided(int *sums, const int *from, int stride)
{
    int i = blockIdx.x * THREADS + threadIdx.x;
    sums[i] += from[i * stride] + 1;
}

__global__ void scale(int *values, int factor)
{
    values[blockIdx.x * THREADS + threadIdx.x] *= factor;
}

__global__ void count_after_sync(int *count)
{
    cooperative_groups::this_grid().sync();
    if (threadIdx.x == 0)
        atomicAdd(count, 1);
}

__global__ void meet(volatile int *flags, int own, int other)
{
    flags[own] = 1;
    while (!flags[other])
        ;
}

__global__ void ncclDevKernel_AllReduce(int *count)
{
    ++*count;
}

static int *sums, *from;

static int value_at(const int *place)
{
    int value = -1;
    cudaMemcpy(&value, place, sizeof value, cudaMemcpyDefault);
    return value;
}

static void add(int stride = 1, cudaStream_t stream = nullptr)
{
    add_strided<<<COUNT / THREADS, THREADS, 0, stream>>>(sums, from, stride);
}

static bool change_every_memory()
{
    int *managed, *pooled, variable;
    cudaMallocManaged(&managed, sizeof(int));
    cudaMallocAsync(&pooled, sizeof(int), nullptr);
    cudaMemset(pooled, 0, sizeof(int));
    *managed = 0;
    bump<<<1, 1>>>(sums, managed, pooled);
    cudaMemcpyFromSymbol(&variable, total, sizeof variable);
    return value_at(sums) == 1 && *managed == 1 && value_at(pooled) == 1 && variable == 1;
}

static bool launch_every_way()
{
    cudaLaunchConfig_t config = {COUNT / THREADS, THREADS};
    cudaLaunchKernelEx(&config, add_strided, sums, from, 1);
    add(1, cudaStreamPerThread);
    cudaDeviceSynchronize();
    void *arguments[] = {&sums};
    cudaLaunchCooperativeKernel(count_after_sync, 4, THREADS, arguments);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    add(1, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&runnable, graph);
    cudaGraphLaunch(runnable, stream);
    add();
    return value_at(sums) == 8;
}

// With any more registers or shared memory, the blocks would not all fit.
static bool fill_the_gpu(int steps)
{
    int multiprocessors, blocks;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, count_after_sync, THREADS, 0);
    void *arguments[] = {&sums};
    for (int step = 0; step < steps; step++)
        cudaLaunchCooperativeKernel(count_after_sync, multiprocessors * blocks, THREADS, arguments);
    return value_at(sums) == steps * multiprocessors * blocks;
}

// One kernel and grid serve two strides.
static bool loop(int steps)
{
    for (int step = 0; step < steps; step++) {
        scale<<<COUNT / THREADS, THREADS>>>(sums, 1);
        add(1);
        add(8);
    }
    return value_at(sums) == 2 * steps;
}

// The kernel first ends by itself, and then waits for a launch that comes after it.
static bool wait_for_each_other(bool resets)
{
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    meet<<<1, 1>>>(sums, 2, 2);
    cudaDeviceSynchronize();
    for (int side = 0; side < 2; side++)
        meet<<<1, 1, 0, streams[side]>>>(sums, side, !side);
    cudaDeviceSynchronize();
    if (resets)
        return cudaDeviceReset() == cudaSuccess;
    ncclDevKernel_AllReduce<<<1, 1>>>(sums);
    add();
    return value_at(sums) == 3;
}

static bool write_to_host()
{
    cudaMallocHost(&sums, COUNT * sizeof(int));
    memset(sums, 0, COUNT * sizeof(int));
    return loop(12);
}

// The other thread's copies would be undone by a restore.
static bool share_with_thread()
{
    bool is_kept = true;
    std::thread other([&] {
        for (int i = 1; i <= 2000; i++) {
            cudaMemcpy(sums + COUNT, &i, sizeof i, cudaMemcpyDefault);
            is_kept &= value_at(sums + COUNT) == i;
        }
    });
    bool is_right = loop(2);
    other.join();
    return is_right && is_kept;
}

static bool outlive_reset()
{
    add();
    cudaDeviceReset();
    cudaMalloc(&sums, 9 * COUNT * sizeof(int));
    cudaMemset(sums, 0, 9 * COUNT * sizeof(int));
    from = sums + COUNT;
    return loop(1);
}

static bool fault()
{
    add();
    scale<<<1, THREADS>>>(nullptr, 2);
    return cudaDeviceSynchronize() == cudaErrorIllegalAddress;
}

int main(int argc, char **argv)
{
    std::string name = argc > 1 ? argv[1] : "";
    cudaMalloc(&sums, 2 * COUNT * sizeof(int));
    cudaMalloc(&from, 8 * COUNT * sizeof(int));
    cudaMemset(sums, 0, 2 * COUNT * sizeof(int));
    cudaMemset(from, 0, 8 * COUNT * sizeof(int));
    bool is_right = name == "memory"     ? change_every_memory()
                    : name == "launches" ? launch_every_way()
                    : name == "loop"     ? loop(argc > 2 ? atoi(argv[2]) : 1)
                    : name == "wait"     ? wait_for_each_other(argc > 2)
                    : name == "full"     ? fill_the_gpu(atoi(argv[2]))
                    : name == "host"     ? write_to_host()
                    : name == "thread"   ? share_with_thread()
                    : name == "reset"    ? outlive_reset()
                                         : name == "fault" && fault();
    puts(is_right ? "right" : "WRONG");
    return !is_right;
}
