// Kernels for the tests of ppu-gdb. The argument names a case. Tests find a line by its mark.

#include "tests/gdb/library.h"

#include <cassert>
#include <cstdio>
#include <cstring>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <dlfcn.h>

struct Point {
    int tag;
    float weights[2];
};

__device__ int counter = 3;
__constant__ float scales[2] = {0.5f, 2};

__device__ __noinline__ int factorial(int n)
{
    int below = n > 1 ? factorial(n - 1) : 1;
    return n * below; // @factorial
}

__device__ Point shifted(Point point, float by)
{
    point.weights[1] += by; // @shifted
    return point;
}

__device__ __forceinline__ int tripled(int value)
{
    int result = value * 3; // @tripled
    return result;
}

__global__ void basics(int *out, Point point, int turns)
{
    __shared__ int tile[64];
    extern __shared__ float spare[];
    int i = blockIdx.x * blockDim.x + threadIdx.x; // @first
    int x = 7;
    if (i % 2) { // @branch
        x = 1;   // @odd
    } else {
        x += 2; // @even
    }
    for (int j = 0; j < turns; j++) {
        x += tripled(j); // @loop
    }
    tile[threadIdx.x] = x;              // @store
    __syncthreads();                    // @barrier
    int other = tile[63 - threadIdx.x]; // @after_barrier
    int local[3] = {i, x, other};       // @local
    float2 pair = make_float2(i, scales[0]);
    __half half = __float2half(1.5f);
    __nv_bfloat16 brain = __float2bfloat16(-2.25f);
    spare[threadIdx.x] = pair.y + __half2float(half) + __bfloat162float(brain);
    Point moved = shifted(point, 1);                           // @call
    int product = factorial(4);                                // @recurse
    out[i] = local[1] + other + product + counter + moved.tag; // @result
} // @end

__global__ void overrun(int *out, long long far)
{
    int index = threadIdx.x * 2;
    long long offset = threadIdx.x == 37 && blockIdx.x == 1 ? far : index; // @offset
    out[offset] = index;                                                   // @overrun
}

__global__ void asserts(int limit)
{
    int doubled = threadIdx.x * 2;
    assert(doubled < limit); // @assert
}

__global__ void deadlock()
{
    int half = threadIdx.x / 32;
    if (half)
        asm volatile("bar.sync 1, 64;");
    else
        asm volatile("bar.sync 2, 64;"); // @deadlock
}

__global__ void hang(int *out, int stride)
{
    unsigned turns = 0;
    for (int k = 0; k < 10; k += stride)
        turns++; // @hang
    out[0] = turns;
}

__global__ void race(int *out)
{
    __shared__ int cell[64];
    cell[threadIdx.x] = threadIdx.x;
    out[threadIdx.x] = cell[63 - threadIdx.x]; // @race
}

__global__ void divide(float *out)
{
    float gap = threadIdx.x - 9.0f;
    out[threadIdx.x] = gap / gap; // @nan
}

__global__ void scatter(int *out)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int slot = i == 70 ? 5 : i;
    out[slot] = i + 100;    // @scatter
    atomicAdd(&counter, 1); // @atomic
    if (threadIdx.x == 0)
        printf("block %d\n", blockIdx.x);
    out[128 + i] = 1; // @scattered
}

__global__ void timed(long long *out)
{
    long long start = clock64();
    out[0] = start; // @timed
}

// One block can end only once the host, or a later block, has done its part.
__global__ void relay(volatile int *flags)
{
    while (!flags[blockIdx.x]) // @poll
        continue;
    if (blockIdx.x)
        flags[blockIdx.x - 1] = 1; // @relayed
}

namespace shapes
{
enum class Kind {
    Round,
    Square
};
struct Shape {
    Kind kind;
};
struct Square : Shape {
    int side;
};
__device__ int sides[2] = {6, 7};
} // namespace shapes

#define PUT(value) (*cursor++ = (value))

template <typename... Terms> __device__ int total(Terms... term)
{
    return (term + ...); // @pack
}

__global__ void names(int *out)
{
    shapes::Square square;
    square.kind = shapes::Kind::Square;
    int *cursor = out, bumped = shapes::sides[0], tied = 1;
    asm("add.s32 %0, %0, 7;" : "+r"(tied));
    switch (threadIdx.x) { // @switch
    case 1:
        tied = 20;
    case 0:
        tied += bumped; // @fallen_into
    }
    PUT(tied);
    (bumped)++;
    shapes::sides[1] = (int)square.kind + total(10, 30); // @named
}

namespace
{
__device__ int unnamed = 11;
}
__managed__ int managed = 13;
__device__ int large[1 << 19];
static __device__ int twin = 21; // plugin.cu has one too.

__global__ void globals()
{
    large[5] = ++unnamed + ++managed + ++twin;
}

static int host_total;

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "basics";
    int *out, results[256];
    cudaMalloc(&out, sizeof results);
    cudaMemset(out, 0, sizeof results);
    if (!strcmp(name, "basics"))
        basics<<<4, 64, 256>>>(out, Point{5, {1, 2}}, 3); // @launch
    for (int round = 0; !strcmp(name, "twice") && round < 2; round++)
        basics<<<2, 64, 256>>>(out, Point{round}, 3);
    if (!strcmp(name, "overrun") || !strcmp(name, "slight"))
        overrun<<<3, 64>>>(out, *name == 'o' ? 1ll << 30 : 256);
    if (!strcmp(name, "assert"))
        asserts<<<1, 64>>>(80);
    if (!strcmp(name, "deadlock"))
        deadlock<<<1, 64>>>();
    if (!strcmp(name, "hang"))
        hang<<<1, 32>>>(out, 0);
    if (!strcmp(name, "race"))
        race<<<1, 64>>>(out);
    if (!strcmp(name, "nan"))
        divide<<<1, 32>>>((float *)out);
    if (!strcmp(name, "scatter"))
        scatter<<<2, 64>>>(out);
    if (!strcmp(name, "names"))
        names<<<1, 1>>>(out);
    if (!strcmp(name, "globals")) {
        dlopen(argv[2], RTLD_NOW);
        globals<<<1, 1>>>();
    }
    if (!strcmp(name, "timed"))
        timed<<<1, 1>>>((long long *)out);
    if (!strcmp(name, "templates")) {
        tiles::reduce<float, 2><<<1, 32>>>((float *)out, (float *)out + 64);
        tiles::reduce<int, 3><<<1, 32>>>(out, out + 64); // @reduce_launch
    }
    if (!strcmp(name, "relay")) {
        int *flags;
        cudaHostAlloc(&flags, 2 * sizeof *flags, cudaHostAllocMapped);
        flags[0] = flags[1] = 0;
        relay<<<2, 1>>>(flags);
        ((volatile int *)flags)[1] = 1;
    }
    if (!strcmp(name, "plugin"))
        ((void (*)(int *))dlsym(dlopen(argv[2], RTLD_NOW), "run_plugin"))(out);
    if (!strcmp(name, "bad_free"))
        cudaFree(out + 1); // @bad_free
    cudaError_t error = cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost); // @copy
    for (int k = 0; error == cudaSuccess && k < 256; k++)
        host_total += results[k]; // @host_sum
    printf("%s: %d %d, total %d\n", cudaGetErrorName(error), error ? 0 : results[0],
           error ? 0 : results[1], host_total);
    return 0;
}
