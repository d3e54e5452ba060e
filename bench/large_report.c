// Usage: large_report EVENTS OUT.asysrep
// Writes the report of a long training run, with the product's own writer. Each of its two ranks
// makes about 100,000 events a second: nested operators, launch calls, kernels and collectives.

#include "report/write/writer.h"

#include <stdio.h>
#include <stdlib.h>

#define ORIGIN (1000 * SECOND_NS)

enum {
    RANKS = 2,
    OPERATOR_NAMES = 60,
    KERNEL_NAMES = 150,
    OPERATORS_IN_PHASE = 800,
    OPERATORS_IN_BUCKET = 100,
    COMPUTE_STREAM = 7,
    COLLECTIVE_STREAM = 20,
};

typedef struct {
    ReportWriter *writer;
    ReportProcess *process;
    uint32_t main_thread;
    int64_t now, stream_free[COLLECTIVE_STREAM + 1];
    uint64_t last_id, last_correlation;
    RecordText operators[OPERATOR_NAMES], kernels[KERNEL_NAMES], launch, all_reduce;
} Rank;

static int64_t between(int low, int high)
{
    return low + random() % (high - low);
}

static uint64_t mark(Rank *rank, HGpti_MarkerType type, uint64_t id, uint32_t thread, int depth,
                     RecordText *name)
{
    rank->now += between(200, 1500);
    Record record = {.marker = {HGPTI_ACTIVITY_KIND_MARKER, .timestamp = rank->now, .id = id,
                                .threadId = thread, .type = type, .depth = depth}};
    writer_add(rank->writer, rank->process, &record, name, &(RecordText){0});
    return id;
}

static uint64_t push(Rank *rank, uint32_t thread, int depth, RecordText *name)
{
    return mark(rank, HGPTI_MARKER_PUSH, ++rank->last_id, thread, depth, name);
}

static void pop(Rank *rank, uint32_t thread, uint64_t id)
{
    mark(rank, HGPTI_MARKER_POP, id, thread, 0, &(RecordText){0});
}

static void launch(Rank *rank, uint32_t thread, uint32_t stream, RecordText *kernel,
                   int64_t duration)
{
    int64_t start = rank->now;
    rank->now += between(4000, 9000);
    Record call = {.call = {HGPTI_ACTIVITY_KIND_RUNTIME, .start = start, .end = rank->now,
                            .correlationId = ++rank->last_correlation, .threadId = thread}};
    writer_add(rank->writer, rank->process, &call, &rank->launch, &(RecordText){0});
    start = MAX(rank->now + 3000, rank->stream_free[stream] + 1000);
    rank->stream_free[stream] = start + duration;
    Record work = {.kernel = {HGPTI_ACTIVITY_KIND_KERNEL, .start = start, .end = start + duration,
                              .correlationId = rank->last_correlation, .streamId = stream,
                              .gridX = 132, 1, 1, 256, 1, 1}};
    writer_add(rank->writer, rank->process, &work, kernel, &(RecordText){0});
}

static void run_phase(Rank *rank, const char *name, bool is_backward)
{
    uint32_t thread = rank->main_thread + is_backward;
    int depth = is_backward ? 0 : 2;
    uint64_t phase = push(rank, rank->main_thread, 1, &(RecordText){name});
    for (int i = 1; i <= OPERATORS_IN_PHASE; i++) {
        uint64_t outer = push(rank, thread, depth, &rank->operators[i % OPERATOR_NAMES]);
        uint64_t inner = push(rank, thread, depth + 1, &rank->operators[i * 7 % OPERATOR_NAMES]);
        launch(rank, thread, COMPUTE_STREAM, &rank->kernels[i % KERNEL_NAMES],
               i % 10 ? between(2000, 20000) : between(100000, 400000));
        pop(rank, thread, inner);
        rank->now += between(5000, 30000);
        pop(rank, thread, outer);
        if (is_backward && i % OPERATORS_IN_BUCKET == 0)
            launch(rank, thread, COLLECTIVE_STREAM, &rank->all_reduce, between(1000000, 2000000));
    }
    pop(rank, rank->main_thread, phase);
}

static void run_step(Rank *rank, int number)
{
    g_autofree char *name = g_strdup_printf("step %d", number);
    uint64_t step = push(rank, rank->main_thread, 0, &(RecordText){name});
    uint64_t data = push(rank, rank->main_thread, 1, &(RecordText){"data"});
    rank->now += number % 97 ? between(2000000, 6000000) : between(200000000, 900000000);
    pop(rank, rank->main_thread, data);
    run_phase(rank, "forward", false);
    run_phase(rank, "backward", true);
    run_phase(rank, "optimizer", false);
    rank->now = MAX(rank->now, rank->stream_free[COMPUTE_STREAM]);
    pop(rank, rank->main_thread, step);
}

static void start_rank(Rank *rank, ReportWriter *writer, int number)
{
    *rank = (Rank){writer, .main_thread = 1000 + 100 * number, .now = ORIGIN,
                   .launch = {"cudaLaunchKernel_v7000"}, .all_reduce = {"ncclDevKernel_AllReduce"}};
    rank->process = writer_add_process(
        writer, &(ProcessFacts){number + 1, ORIGIN, rank->main_thread, 1, "python"}, NULL);
    writer_set_rank(writer, rank->process, number);
    for (int i = 0; i < OPERATOR_NAMES; i++)
        rank->operators[i].text = g_strdup_printf("aten::operator%d", i);
    for (int i = 0; i < KERNEL_NAMES; i++)
        rank->kernels[i].text = g_strdup_printf("fused_kernel%d", i);
}

int main(int argc, char **argv)
{
    g_set_prgname("large_report");
    g_autoptr(GError) error = NULL;
    g_autoptr(ReportWriter) writer = argc == 3 ? writer_create(argv[2], ORIGIN, &error) : NULL;
    if (!writer) {
        say("%s", error ? error->message : "give a number of events, and a new file");
        return 1;
    }
    static Rank ranks[RANKS];
    for (int i = 0; i < RANKS; i++)
        start_rank(&ranks[i], writer, i);
    for (int step = 0; writer_event_count(writer) < strtoll(argv[1], NULL, 10); step++) {
        for (int i = 0; i < RANKS; i++)
            run_step(&ranks[i], step);
        if (!writer_commit(writer, &error))
            return say_error(error);
    }
    writer_set_text(writer, "state", "complete");
    writer_set_text(writer, "backend", "gpu");
    return writer_commit(writer, &error) && writer_finish(writer, &error) ? 0 : say_error(error);
}
