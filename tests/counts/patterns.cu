// Launches whose counts are known, and prints those as LAUNCH,METRIC,VALUE. Under ncu, the metrics
// with NVIDIA's names should agree too. Each fixed case's figures are worked out in its comment.
// `patterns COUNT` makes so many launches with random patterns instead.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda_fp16.h>
#include <mma.h>

#define REQUESTS(op) "l1tex__t_requests_pipe_lsu_mem_" op ".sum"
#define SECTORS(op) "l1tex__t_sectors_pipe_lsu_mem_" op ".sum"
#define WAVEFRONTS(op) "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_" op ".sum"
#define CONFLICTS(op) "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_" op ".sum"
#define OURS(name) "asight__" name ".sum"
#define PTX(name) "ptx__" name ".sum"

constexpr unsigned ALL = ~0u, BUFFER_BYTES = 8 << 20, TILE_BYTES = 16384;

// Lane n of `lanes` takes element (n / share % period) * stride + offset.
struct Pattern {
    int stride = 1, offset = 0, share = 1, period = 32;
    unsigned lanes = ALL;

    __device__ bool is_on() const
    {
        return lanes >> threadIdx.x & 1;
    }
    __device__ int index() const
    {
        return (int)threadIdx.x / share % period * stride + offset;
    }
};

// Volatile, so that it is one access of just that width.
template <int BYTES> __device__ __forceinline__ unsigned load_shared(const void *place)
{
    unsigned address = __cvta_generic_to_shared(place), a, b = 0, c = 0, d = 0;
    if (BYTES == 1)
        asm volatile("ld.volatile.shared.u8 %0, [%1];" : "=r"(a) : "r"(address));
    else if (BYTES == 4)
        asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(a) : "r"(address));
    else if (BYTES == 8)
        asm volatile("ld.volatile.shared.v2.u32 {%0,%1}, [%2];" : "=r"(a), "=r"(b) : "r"(address));
    else
        asm volatile("ld.volatile.shared.v4.u32 {%0,%1,%2,%3}, [%4];"
                     : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                     : "r"(address));
    return a + b + c + d;
}

template <class T> __global__ void copy_global(const T *from, T *to, Pattern pattern)
{
    if (pattern.is_on())
        to[pattern.index()] = from[pattern.index()];
}

template <class T> __global__ void use_shared(const T *from, unsigned *to, Pattern pattern)
{
    __shared__ T tile[TILE_BYTES / sizeof(T)];
    if (pattern.is_on())
        tile[pattern.index()] = from[threadIdx.x];
    __syncthreads();
    if (pattern.is_on())
        to[threadIdx.x] = load_shared<sizeof(T)>(&tile[pattern.index()]);
}

// Stores a row of STORED words for each lane and loads those of WORDS, all as separate floats.
template <int ROW, int STORED, unsigned WORDS>
__global__ void merge_row(const float *from, float *to)
{
    __shared__ float tile[32 * ROW + 4];
    float value = from[threadIdx.x], sum = 0;
    for (int i = 0; i < STORED; i++)
        tile[threadIdx.x * ROW + i] = value + i;
    __syncthreads();
    for (int i = 0; i < 4; i++) {
        if (WORDS >> i & 1)
            sum += tile[threadIdx.x * ROW + i];
    }
    to[threadIdx.x] = sum;
}

// The array is used first but declared second, so for ptxas its rows are 4 bytes out of line.
__global__ void merge_after_scalar(float *to)
{
    __shared__ float scalar, tile[128];
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    scalar = tile[4 * threadIdx.x] + tile[4 * threadIdx.x + 1];
    __syncthreads();
    to[threadIdx.x] = scalar;
}

__global__ void use_generic(unsigned *global, unsigned shared_lanes)
{
    __shared__ unsigned tile[1024];
    unsigned *place = shared_lanes >> threadIdx.x & 1 ? tile : global;
    asm volatile("st.u32 [%0], %1;" ::"l"(place + 32 * threadIdx.x), "r"(threadIdx.x) : "memory");
}

__global__ void use_local(unsigned *to, Pattern pattern)
{
    unsigned array[32];
    asm volatile("st.local.u32 [%0], %1;" ::"l"(__cvta_generic_to_local(array + pattern.index())),
                 "r"(threadIdx.x)
                 : "memory");
    to[threadIdx.x] = array[pattern.offset];
}

__global__ void use_atomics(float *global, unsigned *counts, Pattern pattern)
{
    __shared__ unsigned tile[1024];
    atomicAdd(&global[pattern.index()], 1.0f);
    unsigned old = atomicMax(&tile[pattern.index()], threadIdx.x);
    global[4096 + threadIdx.x] = atomicExch(&counts[2 * pattern.index()], old);
}

// Lanes that are off have a source of no bytes, and are filled with zeros.
__global__ void copy_async(const uint4 *from, unsigned *to, Pattern pattern)
{
    __shared__ uint4 tile[256];
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;\ncp.async.wait_all;" ::"r"(
                     (unsigned)__cvta_generic_to_shared(&tile[pattern.index()])),
                 "l"(from + threadIdx.x), "r"(pattern.is_on() ? 16 - threadIdx.x % 2 * 8 : 0)
                 : "memory");
    to[threadIdx.x] = load_shared<4>(tile);
}

__global__ void load_matrices(unsigned *to, Pattern pattern)
{
    __shared__ uint4 tile[512];
    unsigned address = __cvta_generic_to_shared(&tile[pattern.index()]), a, b, c, d, e;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%5];\n"
                 "ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%4}, [%5];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d), "=r"(e)
                 : "r"(address));
    to[threadIdx.x] = a + b + c + d + e;
}

__global__ void multiply_fragments(const half *factors, float *sums, int shared_pitch)
{
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half tile[16 * 72];
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    load_matrix_sync(a, factors, 64);
    load_matrix_sync(b, tile, shared_pitch);
    load_matrix_sync(c, sums, 16, mem_col_major);
    mma_sync(c, a, b, c);
    store_matrix_sync(sums, c, 16, mem_row_major);
}

// Lanes 0 to 7 leave the loop after 1 to 8 turns, and the others never enter it.
__global__ void calculate(double *doubles, float *floats, half2 *halves)
{
    double wide = doubles[threadIdx.x];
    float narrow = floats[threadIdx.x];
    half2 pair = halves[threadIdx.x];
    asm volatile("{ .reg .pred low, more; .reg .u32 left;\n"
                 "setp.lt.u32 low, %3, 8; mov.u32 left, %3;\n"
                 "@low mul.rn.f64 %0, %0, %0; fma.rn.f16x2 %2, %2, %2, %2;\n"
                 "@!low bra DONE;\n"
                 "AGAIN: fma.rn.f32 %1, %1, %1, %1; setp.ne.u32 more, left, 0;\n"
                 "sub.u32 left, left, 1; @more bra AGAIN;\n"
                 "DONE: add.rn.f32 %1, %1, %1; }"
                 : "+d"(wide), "+f"(narrow), "+r"(*(unsigned *)&pair)
                 : "r"(threadIdx.x));
    doubles[threadIdx.x] = wide;
    floats[threadIdx.x] = narrow;
    halves[threadIdx.x] = pair;
}

// Each warp makes one request after another at the same instructions.
struct Turn {
    unsigned lanes, is_line, first, stride, indices[32];
};
constexpr int TURNS = 64, RANDOM_BLOCKS = 6;

__constant__ Turn turns[RANDOM_BLOCKS * TURNS];

__global__ void take_turns(const float *from, float *to)
{
    __shared__ float tile[TILE_BYTES / 4];
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < TURNS; i++) {
        const Turn &turn = turns[blockIdx.x * TURNS + i];
        unsigned index = turn.first + threadIdx.x * turn.stride;
        if (!turn.is_line)
            asm volatile("ld.const.u32 %0, [%1];"
                         : "=r"(index)
                         : "l"(__cvta_generic_to_constant(&turn.indices[threadIdx.x])));
        if (turn.lanes >> threadIdx.x & 1)
            sum += from[index * 257] + from[index] + load_shared<4>(&tile[index]);
        __syncwarp();
    }
    to[blockIdx.x * 32 + threadIdx.x] = sum;
}

// 64 values are live at once, in 32 registers.
__global__ void __launch_bounds__(1024, 2) spill(float *data)
{
    float values[64];
    for (int i = 0; i < 64; i++)
        values[i] = ((volatile float *)data)[i * 32 + threadIdx.x];
    for (int i = 0; i < 64; i++)
        ((volatile float *)data)[i * 32 + threadIdx.x] = values[63 - i];
}

__global__ void use_barrier_15()
{
    asm volatile("bar.sync 15;");
}

static int launch = -1;
static char *from, *to;

static void expect(const char *metric, long value)
{
    printf("%d,%s,%ld\n", launch, metric, value);
}

template <class... Metrics> static void expect(const char *metric, long value, Metrics... more)
{
    expect(metric, value);
    expect(more...);
}

#define LAUNCH(...) (launch++, __VA_ARGS__)

template <class T> static void check_global(Pattern pattern, int sectors, int ideal)
{
    LAUNCH(copy_global<<<1, 32>>>((T *)from, (T *)to, pattern));
    expect(REQUESTS("global_op_ld"), 1, SECTORS("global_op_ld"), sectors, REQUESTS("global_op_st"),
           1, SECTORS("global_op_st"), sectors, OURS("sectors_ideal_global_op_ld"), ideal,
           OURS("footprint_read"), 32 * sectors, OURS("footprint_written"), 32 * sectors,
           OURS("bytes_global_op_ld"), __builtin_popcount(pattern.lanes) * sizeof(T));
}

static void check_global_memory()
{
    check_global<char>({}, 1, 1);
    check_global<char>({1, 31}, 2, 1);                    // Bytes 31 to 62.
    check_global<short>({3}, 6, 2);                       // Bytes 0 to 187, in steps of 6.
    check_global<float>({1, 1}, 5, 4);                    // Bytes 4 to 131.
    check_global<float>({-1, 31}, 4, 4);                  // Order does not matter.
    check_global<float>({0, 5}, 1, 1);                    // All at one address.
    check_global<float>({1, 510}, 5, 4);                  // Bytes 2040 to 2167.
    check_global<float>({1000}, 32, 4);                   // Each in a sector of its own.
    check_global<float>({64, 0, 8}, 4, 1);                // Four words, far apart.
    check_global<double>({2}, 16, 8);                     // Two to a sector.
    check_global<uint4>({}, 16, 16);                      // 512 bytes.
    check_global<uint4>({1, 1}, 17, 16);                  // Bytes 16 to 527.
    check_global<float>({1, 0, 1, 32, 0x80000101}, 3, 1); // Bytes 0, 32 and 124.
}

template <class T>
static void check_shared(Pattern pattern, int loads, int load_conflicts, int stores,
                         int store_conflicts)
{
    LAUNCH(use_shared<<<1, 32>>>((T *)from, (unsigned *)to, pattern));
    expect(WAVEFRONTS("ld"), loads, CONFLICTS("ld"), load_conflicts, WAVEFRONTS("st"), stores,
           CONFLICTS("st"), store_conflicts);
}

static void check_shared_memory()
{
    check_shared<char>({}, 1, 0, 1, 0);          // Four lanes to a word, which is no conflict.
    check_shared<char>({128}, 32, 31, 32, 31);   // 32 words of bank 0.
    check_shared<float>({2}, 2, 1, 2, 1);        // Two words of each even bank.
    check_shared<float>({3}, 1, 0, 1, 0);        // An odd stride visits every bank.
    check_shared<float>({12}, 4, 3, 4, 3);       // gcd(12, 32) words of a bank.
    check_shared<float>({32, 0, 8}, 4, 3, 4, 3); // Four words of bank 0, each for eight lanes.
    check_shared<float>({32, 0, 1, 32, 0x7}, 3, 2, 3, 2);
    check_shared<double>({}, 2, 0, 2, 0);            // Each half of the warp fills the banks.
    check_shared<double>({2}, 4, 2, 4, 2);           // Each half spans them twice.
    check_shared<double>({1, 0, 2}, 1, 0, 2, 0);     // Pairs of lanes agree, so a load is one pass.
    check_shared<double>({1, 0, 1, 16}, 2, 0, 2, 0); // The halves agree, which does not help.
    check_shared<uint4>({}, 4, 0, 4, 0);             // Each quarter fills the banks.
    check_shared<uint4>({8}, 32, 28, 32, 28);        // Eight rows in banks 0 to 3, in each quarter.
    check_shared<uint4>({0}, 2, 0, 4, 0);            // Even one address takes a pass for each half.
    check_shared<uint4>({1, 0, 1, 2}, 2, 0, 4, 0);   // Lanes two apart agree.
    check_shared<uint4>({1, 0, 1, 32, 0xff}, 1, 0, 1, 0); // One quarter is active.
}

template <int ROW, int STORED, unsigned WORDS>
static void check_merge(int load_requests, int loads, int store_requests, int stores)
{
    LAUNCH(merge_row<ROW, STORED, WORDS><<<1, 32>>>((float *)from, (float *)to));
    expect(OURS("requests_shared_op_ld"), load_requests, WAVEFRONTS("ld"), loads,
           OURS("requests_shared_op_st"), store_requests, WAVEFRONTS("st"), stores,
           OURS("bytes_shared_op_ld"), 128 * __builtin_popcount(WORDS));
}

// The requests are those in nvdisasm's listing. In rows of 4 words, a word has a 4-way conflict,
// and two words have a 2-way conflict in each half.
static void check_merges()
{
    check_merge<4, 4, 0xf>(1, 4, 1, 4); // 16 bytes each way.
    check_merge<4, 3, 0xe>(1, 4, 2, 8); // The load is widened, but the stores are of 8 and 4.
    check_merge<4, 1, 0x6>(2, 8, 1, 4); // The two are adjacent, but not aligned.
    check_merge<2, 2, 0xf>(2, 4, 1, 2); // Rows of 8 bytes allow no more than that.
    check_merge<5, 4, 0xf>(4, 4, 4, 4); // Nothing is aligned, and nothing conflicts.
    LAUNCH(merge_after_scalar<<<1, 32>>>((float *)to));
    expect(OURS("requests_shared_op_ld"), 3, WAVEFRONTS("ld"), 4 + 4 + 1);
}

static void check_other_accesses()
{
    // Lanes are 128 bytes apart: 24 sectors, and 8 words of one bank.
    LAUNCH(use_generic<<<1, 32>>>((unsigned *)to, 0x11111111));
    expect(SECTORS("global_op_st"), 24, WAVEFRONTS("st"), 8, CONFLICTS("st"), 7);
    LAUNCH(use_generic<<<1, 32>>>((unsigned *)to, ALL));
    expect(REQUESTS("global_op_st"), 0, WAVEFRONTS("st"), 32);

    // One word of every lane's array is 128 bytes in a row. Different words share no sector.
    LAUNCH(use_local<<<1, 32>>>((unsigned *)to, {}));
    expect(REQUESTS("local_op_st"), 1, SECTORS("local_op_st"), 32, SECTORS("local_op_ld"), 4);
    LAUNCH(use_local<<<1, 32>>>((unsigned *)to, {1, 0, 4}));
    expect(SECTORS("local_op_st"), 8, PTX("bytes_local_op_st"), 128, SECTORS("global_op_ld"), 0);

    // Eight words, 64 bytes apart or 128, with four lanes at each, which take turns. The first
    // result is unused.
    LAUNCH(use_atomics<<<1, 32>>>((float *)to, (unsigned *)from, {16, 0, 4}));
    expect(REQUESTS("global_op_red"), 1, SECTORS("global_op_red"), 32, REQUESTS("global_op_atom"),
           1, SECTORS("global_op_atom"), 32, OURS("same_address_passes_global_op_atom"), 8,
           OURS("wavefronts_shared_op_atom"), 4, OURS("same_address_passes_shared_op_atom"), 4,
           OURS("footprint_read"), 16 * 32, OURS("footprint_written"), 20 * 32);

    // 16 lanes read 16 or 8 bytes in turn. All write 16, and each quarter spans the banks twice.
    // L1 counts the 16 sectors that they fill, and not the 8 that they read.
    LAUNCH(copy_async<<<1, 32>>>((uint4 *)from, (unsigned *)to, {2, 0, 1, 32, 0xffff}));
    expect(REQUESTS("global_op_ld"), 1, SECTORS("global_op_ld"), 16, OURS("bytes_global_op_ld"),
           192, OURS("wavefronts_shared_op_ldgsts"), 8, OURS("bank_conflicts_shared_op_ldgsts"), 4);

    // Five matrices of eight rows. Rows that are 128 bytes apart all conflict, and at 144 none do.
    LAUNCH(load_matrices<<<1, 32>>>((unsigned *)to, {8}));
    expect(WAVEFRONTS("ld"), 40, CONFLICTS("ld"), 35);
    LAUNCH(load_matrices<<<1, 32>>>((unsigned *)to, {9}));
    expect(WAVEFRONTS("ld"), 5, CONFLICTS("ld"), 0);

    // A is 4 requests for half of 8 sectors, C is 8 for 4 sectors, and D is 4 for 8. B's four tiles
    // conflict as those matrices did.
    LAUNCH(multiply_fragments<<<1, 32>>>((half *)from, (float *)to, 64));
    expect(REQUESTS("global_op_ld"), 12, SECTORS("global_op_ld"), 64, REQUESTS("global_op_st"), 4,
           SECTORS("global_op_st"), 32, WAVEFRONTS("ld"), 32, PTX("tensor_ops"), 2 * 16 * 16 * 16);
    LAUNCH(multiply_fragments<<<1, 32>>>((half *)from, (float *)to, 72));
    expect(WAVEFRONTS("ld"), 4, PTX("inst_executed_op_tensor"), 1, PTX("flops_fp32"), 0);
}

static void check_instructions()
{
    // Lanes go round 1 + 2 + ... + 8 = 36 times. The loop's branch runs 8 times and parts lanes
    // in 7.
    LAUNCH(calculate<<<3, 32>>>((double *)from, (float *)to, (half2 *)(to + 1024)));
    expect(PTX("flops_fp64"), 3 * 8, PTX("flops_fp16"), 3 * 32 * 4, PTX("thread_fma_fp32"), 3 * 36,
           PTX("flops_fp32"), 3 * (2 * 36 + 32), PTX("branches"), 3 * 9, PTX("branches_divergent"),
           3 * 8, PTX("inst_executed_op_fp32"), 3 * 9, PTX("inst_executed_op_fp64"), 3);
    // The second warp has 8 lanes. Each runs a barrier and a return.
    LAUNCH(use_barrier_15<<<dim3(2, 3), 40>>>());
    expect(PTX("inst_executed"), 6 * 2 * 2, PTX("thread_inst_executed"), 6 * 40 * 2,
           "sm__warps_launched.sum", 12, "launch__occupancy_limit_barriers", 64 / 16);
    LAUNCH(spill<<<1, 32>>>((float *)to));
    expect("launch__registers_per_thread", 32, REQUESTS("global_op_ld"), 64);
}

static unsigned pick(unsigned limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % limit;
}

// Often the turn before, moved along or with one thing changed.
static Turn make_turn(Turn turn)
{
    unsigned change = turn.lanes ? pick(8) : 0, shift = pick(3) ? 8 * pick(4) : pick(9);
    if (change == 0 || change == 1)
        turn.lanes = pick(2) ? ALL : pick(1 << 16) << pick(17) | 1u << pick(32);
    if (change == 0 || change == 2)
        turn.stride = pick(2) ? pick(3) : pick(2) ? 8 * pick(5) : pick(40);
    if (change == 0 || change == 3)
        turn.is_line = pick(2);
    for (int lane = 0, spread = 1 << pick(11); lane < 32; lane++) {
        bool is_new = change == 0 || (change == 4 && !pick(16));
        turn.indices[lane] = shift + (is_new ? pick(spread) : turn.indices[lane] - turn.first);
    }
    turn.first = shift;
    return turn;
}

// The model as it is stated, with no thought of speed.
static void check_random_turns()
{
    static Turn made[RANDOM_BLOCKS * TURNS];
    static int sector_seen_in[BUFFER_BYTES / 32], word_seen_in[TILE_BYTES / 4];
    long sectors = 0, wavefronts = 0, footprint = 0, request = 0;
    for (int i = 0; i < RANDOM_BLOCKS * TURNS; i++) {
        const Turn &turn = made[i] = make_turn(i ? made[i - 1] : Turn{});
        int words_in_bank[32] = {}, most = 0;
        for (int scale = 1; scale <= 257; scale += 256) {
            request++;
            for (int lane = 0; lane < 32; lane++) {
                if (!(turn.lanes >> lane & 1))
                    continue;
                unsigned index =
                    turn.is_line ? turn.first + lane * turn.stride : turn.indices[lane];
                int &seen = sector_seen_in[index * scale / 8];
                footprint += seen ? 0 : 32;
                sectors += seen != request;
                seen = request;
                if (word_seen_in[index] != i + 1)
                    most = max(most, ++words_in_bank[index % 32]);
                word_seen_in[index] = i + 1;
            }
        }
        wavefronts += most;
    }
    cudaMemcpyToSymbol(turns, made, sizeof made);
    LAUNCH(take_turns<<<RANDOM_BLOCKS, 32>>>((float *)from, (float *)to));
    expect(REQUESTS("global_op_ld"), request, SECTORS("global_op_ld"), sectors, WAVEFRONTS("ld"),
           wavefronts, OURS("footprint_read"), footprint);
}

// Any lanes at any elements, for comparing the model with a GPU.
struct Scatter {
    unsigned lanes;
    unsigned short indices[32];
};

template <class T> __global__ void scatter_plainly(const T *from, T *to, Scatter scatter)
{
    __shared__ T tile[TILE_BYTES / sizeof(T)];
    bool is_on = scatter.lanes >> threadIdx.x & 1;
    unsigned index = scatter.indices[threadIdx.x];
    if (is_on)
        to[index] = tile[index] = from[index];
    __syncthreads();
    if (is_on)
        ((unsigned *)to)[TILE_BYTES + threadIdx.x] = load_shared<sizeof(T)>(&tile[index]);
}

template <class T> __global__ void scatter_atomics(T *sums, T *others, Scatter scatter)
{
    unsigned index = scatter.indices[threadIdx.x];
    if (!(scatter.lanes >> threadIdx.x & 1))
        return;
    atomicAdd(&sums[index], T(threadIdx.x));
    sums[TILE_BYTES + threadIdx.x] = atomicAdd(&others[index], T(threadIdx.x));
}

template <int BYTES>
__global__ void scatter_copies(const char *from, unsigned *to, unsigned filled, Scatter scatter)
{
    __shared__ uint4 tile[32];
    unsigned place = __cvta_generic_to_shared(tile) + BYTES * threadIdx.x;
    const char *source = from + BYTES * scatter.indices[threadIdx.x];
    unsigned size = filled >> threadIdx.x & 1 ? 0 : BYTES;
    if (scatter.lanes >> threadIdx.x & 1 && BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place), "l"(source),
                     "r"(size));
    else if (scatter.lanes >> threadIdx.x & 1)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(place), "l"(source),
                     "r"(size));
    asm volatile("cp.async.wait_all;" ::: "memory");
    to[threadIdx.x] = load_shared<4>(tile);
}

static unsigned pick_lanes()
{
    unsigned some = pick(1 << 16) << 16 | pick(1 << 16);
    return (pick(3) == 0 ? some : pick(2) ? ALL : ALL >> pick(32)) | 1;
}

// Prints each as LAUNCH FILLED LANES INDEX...
static void launch_scatters(int count)
{
    for (int i = 0; i < count; i++) {
        Scatter scatter = {pick_lanes()};
        unsigned stride = pick(2) ? 1 + pick(24) : 1 << pick(5), share = 1 << pick(3) * pick(2);
        unsigned period = 32 >> pick(5) * pick(2), offset = pick(64), range = 8 << pick(8);
        unsigned filled = pick(2) ? ~pick_lanes() : 0;
        bool is_regular = pick(3);
        printf("%d %08x %08x", i, filled, scatter.lanes);
        for (int lane = 0; lane < 32; lane++) {
            scatter.indices[lane] =
                is_regular ? lane / share % period * stride + offset : pick(range);
            printf(" %d", scatter.indices[lane]);
        }
        puts("");
        switch (i % 10) {
        case 0:
            scatter_plainly<<<1, 32>>>(from, to, scatter);
            break;
        case 1:
            scatter_plainly<<<1, 32>>>((float *)from, (float *)to, scatter);
            break;
        case 2:
        case 3:
            scatter_plainly<<<1, 32>>>((double *)from, (double *)to, scatter);
            break;
        case 4:
        case 5:
            scatter_plainly<<<1, 32>>>((uint4 *)from, (uint4 *)to, scatter);
            break;
        case 6:
            scatter_atomics<<<1, 32>>>((float *)from, (float *)to, scatter);
            break;
        case 7:
            scatter_atomics<<<1, 32>>>((double *)from, (double *)to, scatter);
            break;
        case 8:
            scatter_copies<4><<<1, 32>>>(from, (unsigned *)to, filled, scatter);
            break;
        default:
            scatter_copies<16><<<1, 32>>>(from, (unsigned *)to, filled, scatter);
        }
    }
}

int main(int argc, char **argv)
{
    cudaMalloc(&from, BUFFER_BYTES);
    cudaMalloc(&to, BUFFER_BYTES);
    if (argc > 1) {
        launch_scatters(atoi(argv[1]));
        return cudaDeviceSynchronize() != cudaSuccess;
    }
    check_global_memory();
    check_shared_memory();
    check_merges();
    check_other_accesses();
    check_instructions();
    check_random_turns();
    return cudaDeviceSynchronize() != cudaSuccess;
}
