// What bench/debugger.py debugs. It prints the CPU time of the best of its launches.

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <ctime>

__global__ void saxpy(int count, float scale, const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    float scaled = scale * x[i];
    y[i] += scaled; // @update
}

__device__ float damped(float value)
{
    return value * 0.5f;
}

// clang-format off
__global__ void loops(int turns, float *y)
{
    float sum = 0;
    for (int k = 0; k < turns; k++) sum += k; // @loop
    for (int k = 0; k < turns; k++) sum += damped(k);
    y[threadIdx.x] = sum;
}
// clang-format on

static double cpu_ms()
{
    timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    const int count = 1 << 20;
    float *x, *y;
    cudaMalloc(&x, count * sizeof *x);
    cudaMalloc(&y, count * sizeof *y);
    cudaMemset(x, 0, count * sizeof *x);
    cudaMemset(y, 0, count * sizeof *y);
    float one = 1;
    cudaMemcpy(x + 777777, &one, sizeof one, cudaMemcpyHostToDevice);
    if (argc > 1 && !strcmp(argv[1], "loops"))
        loops<<<1, 32>>>(1000000, y);
    double best = 1e9;
    for (int round = 0; argc == 1 && round < 7; round++) {
        double start = cpu_ms();
        saxpy<<<count / 256, 256>>>(count, 2, x, y);
        cudaDeviceSynchronize();
        best = std::min(best, cpu_ms() - start);
    }
    printf("saxpy %f\n", best);
    return cudaDeviceSynchronize();
}
