// The bug that docs/gdb.md finds: each block sums one row, and some sums come out wrong.

#include <cstdio>

constexpr int ROWS = 64, COLUMNS = 100, THREADS = 128;

__global__ void row_sums(const int *matrix, int *sums, int columns)
{
    __shared__ int partial[THREADS];
    int row = blockIdx.x, t = threadIdx.x;
    partial[t] = t < columns ? matrix[row * columns + t] : 0;
    __syncthreads();
    for (int reach = columns / 2; reach > 0; reach /= 2) {
        if (t < reach)
            partial[t] += partial[t + reach];
        __syncthreads();
    }
    if (t == 0)
        sums[row] = partial[0];
}

int main()
{
    int *matrix, *sums;
    cudaMallocManaged(&matrix, ROWS * COLUMNS * sizeof *matrix);
    cudaMallocManaged(&sums, ROWS * sizeof *sums);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        matrix[i] = 1;
    row_sums<<<ROWS, THREADS>>>(matrix, sums, COLUMNS);
    cudaDeviceSynchronize();
    printf("row 40 sums to %d, and should to %d\n", sums[40], COLUMNS);
    return 0;
}
