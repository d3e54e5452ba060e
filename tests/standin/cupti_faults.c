// The ways in which kernel records go wrong. standin.h lists the switches.

#include "tests/standin/cupti_private.h"
#include "tests/standin/switches.h"

// With a limit of 8 buffers, CUPTI 13.0.85 first failed at record 899,477.
#define RECORDS_IN_EIGHT_BUFFERS 899476
#define DEFAULT_POOL_LIMIT 250
#define STALE_CLOCK_ERROR_NS UINT64_C(100000000000000)

static uint64_t drop_every;
static uint64_t zero_every;
static uint64_t reverse_every;
static uint64_t cut_kernel;
static bool leaks_pool;
static bool shuffles;

static _Atomic uint64_t pool_limit = DEFAULT_POOL_LIMIT;
static uint64_t graph_kernels;
static _Atomic unsigned clock_registrations;
static _Atomic unsigned kernels_to_spoil;

void faults_read_switches(void)
{
    drop_every = read_switch("STANDIN_DROP_EVERY", 0);
    zero_every = read_switch("STANDIN_ZERO_EVERY", 0);
    reverse_every = read_switch("STANDIN_REVERSE_EVERY", 0);
    cut_kernel = read_switch("STANDIN_CUT_KERNEL", 0);
    leaks_pool = read_switch("STANDIN_LEAK_POOL", false);
    shuffles = read_switch("STANDIN_SHUFFLE", false);
}

void faults_set_pool_limit(size_t buffers)
{
    pool_limit = buffers;
}

void faults_note_clock_registration(void)
{
    kernels_to_spoil = clock_registrations++;
}

void faults_forget_clock(void)
{
    clock_registrations = 0;
}

static bool falls_on(uint64_t number, uint64_t every)
{
    return every && number % every == 0;
}

bool faults_drop_kernel(uint64_t number)
{
    return falls_on(number, drop_every);
}

bool faults_cut_kernel(uint64_t number)
{
    return number == cut_kernel;
}

bool faults_shuffle(void)
{
    return shuffles;
}

void faults_spoil_times(Activity *kernel, uint64_t number)
{
    bool pool_is_empty =
        leaks_pool && kernel->graph && ++graph_kernels > pool_limit * RECORDS_IN_EIGHT_BUFFERS / 8;
    if (pool_is_empty || falls_on(number, zero_every)) {
        kernel->start = kernel->end = 0;
    } else if (falls_on(number, reverse_every)) {
        uint64_t start = kernel->start;
        kernel->start = kernel->end;
        kernel->end = start;
    } else if (kernels_to_spoil) {
        kernels_to_spoil--;
        kernel->start -= STALE_CLOCK_ERROR_NS;
    }
}
