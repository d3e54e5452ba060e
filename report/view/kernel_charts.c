// The roofline, the traffic on each link, and the curves of occupancy.

#include "report/view/kernel_charts.h"

#include "report/compute/occupancy.h"

#include <math.h>

enum {
    WAVEFRONT_BYTES = 128,
    MOST_THREADS = 1024,
    MOST_REGISTERS = 255,
    SHARED_STEP = 256,
    LARGEST_FACT = 1 << 24, // No GPU comes near this, but a file may say anything.
};

Roofline roofline_of(const Launch *launch)
{
    static const struct {
        const char *name;
        MetricId operations, peak;
    } kinds[ROOF_COUNT] = {
        {"FP32", METRIC_FLOPS_FP32, METRIC_PEAK_FP32},
        {"FP64", METRIC_FLOPS_FP64, METRIC_PEAK_FP64},
        {"FP16", METRIC_FLOPS_FP16, METRIC_PEAK_FP16},
        {"Tensor", METRIC_TENSOR_OPS, METRIC_PEAK_TENSOR},
    };
    static const Value nothing[KNOWN_METRIC_COUNT];
    static const Launch no_launch = {.backend = "", .values = nothing};
    launch = launch ? launch : &no_launch;
    Roofline roofline = {
        .bandwidth = launch_number(launch, METRIC_PEAK_DRAM),
        .bytes = launch_number(launch, HARDWARE_DRAM_READ) +
                 launch_number(launch, HARDWARE_DRAM_WRITTEN),
        .is_assembled = launch->values[HARDWARE_DRAM_READ].assembled_from > 1,
    };
    roofline.is_footprint = isnan(roofline.bytes);
    if (roofline.is_footprint)
        roofline.bytes = launch_number(launch, METRIC_FOOTPRINT_READ) +
                         launch_number(launch, METRIC_FOOTPRINT_WRITTEN);
    double seconds = launch_number(launch, HARDWARE_DURATION) / 1e9, longest = 0;
    for (int i = 0; i < ROOF_COUNT; i++) {
        RoofPoint *point = &roofline.points[i];
        *point = (RoofPoint){kinds[i].name,
                             launch_number(launch, kinds[i].operations),
                             launch_number(launch, kinds[i].peak),
                             NAN,
                             NAN,
                             NAN};
        if (!(point->operations > 0 && point->peak > 0 && roofline.bytes > 0 &&
              roofline.bandwidth > 0))
            continue;
        point->intensity = point->operations / roofline.bytes;
        point->ceiling = fmin(point->peak, point->intensity * roofline.bandwidth);
        point->rate = seconds > 0 ? point->operations / seconds : NAN;
        roofline.is_assembled |= launch_reading(launch, kinds[i].operations)->assembled_from > 1;
        if (point->operations / point->peak > longest) {
            longest = point->operations / point->peak;
            roofline.main = i;
        }
    }
    return roofline;
}

// Traffic

typedef enum {
    IN_SECTORS,    // `other` is the ideal.
    IN_WAVEFRONTS, // `other` is the conflicts.
    IN_BYTES,      // `other` is the footprint.
} Measure;

static const struct {
    const char *title;
    Measure measure;
    MetricId requests, amount, other;
} links[LINK_COUNT] = {
#define GLOBAL(op)                                                                                 \
    IN_SECTORS, METRIC_GLOBAL_##op##_REQUESTS, METRIC_GLOBAL_##op##_SECTORS,                       \
        METRIC_GLOBAL_##op##_IDEAL
#define LOCAL(op) IN_SECTORS, METRIC_LOCAL_##op##_REQUESTS, METRIC_LOCAL_##op##_SECTORS, NO_METRIC
#define SHARED(op)                                                                                 \
    IN_WAVEFRONTS, METRIC_SHARED_##op##_REQUESTS, METRIC_SHARED_##op##_WAVEFRONTS,                 \
        METRIC_SHARED_##op##_CONFLICTS
    [LINK_GLOBAL_LOAD] = {"Global loads", GLOBAL(LD)},
    [LINK_GLOBAL_STORE] = {"Global stores", GLOBAL(ST)},
    [LINK_GLOBAL_ATOMIC] = {"Global atomics", GLOBAL(ATOM)},
    [LINK_GLOBAL_REDUCTION] = {"Global reductions", GLOBAL(RED)},
    [LINK_LOCAL_LOAD] = {"Local loads", LOCAL(LD)},
    [LINK_LOCAL_STORE] = {"Local stores", LOCAL(ST)},
    [LINK_SHARED_LOAD] = {"Shared loads", SHARED(LD)},
    [LINK_SHARED_STORE] = {"Shared stores", SHARED(ST)},
    [LINK_SHARED_ATOMIC] = {"Shared atomics", SHARED(ATOM)},
    [LINK_ASYNC_COPY] = {"Async copies", SHARED(COPY)},
    [LINK_BULK_COPY] = {"Bulk copies", IN_BYTES, NO_METRIC, METRIC_BULK_BYTES, NO_METRIC},
    [LINK_L2_READ] = {"L2 reads", IN_BYTES, NO_METRIC, HARDWARE_L2_TO_L1, NO_METRIC},
    [LINK_L2_WRITE] = {"L2 writes", IN_BYTES, NO_METRIC, HARDWARE_L1_TO_L2, NO_METRIC},
    [LINK_DRAM_READ] = {"DRAM reads", IN_BYTES, NO_METRIC, HARDWARE_DRAM_READ,
                        METRIC_FOOTPRINT_READ},
    [LINK_DRAM_WRITE] = {"DRAM writes", IN_BYTES, NO_METRIC, HARDWARE_DRAM_WRITTEN,
                         METRIC_FOOTPRINT_WRITTEN},
};

Traffic traffic_of(const HeldLaunch *held, LinkId link)
{
    Reading amount = reading_of(held, links[link].amount);
    double other = reading_of(held, links[link].other).number;
    Traffic traffic = {
        .title = links[link].title,
        .requests = reading_of(held, links[link].requests).number,
        .steps = amount.number,
        .why_not = amount.why_not,
        .assembled_from = amount.assembled_from,
    };
    switch (links[link].measure) {
    case IN_SECTORS:
        traffic.step_name = "sector";
        traffic.bytes = amount.number * SECTOR_BYTES;
        traffic.waste = 1 - other / amount.number;
        break;
    case IN_WAVEFRONTS:
        traffic.step_name = "wavefront";
        traffic.bytes = amount.number * WAVEFRONT_BYTES;
        traffic.waste = other / amount.number;
        break;
    default:
        traffic.is_footprint = isnan(amount.number) && !isnan(other);
        traffic.bytes = traffic.is_footprint ? other : amount.number;
        traffic.steps = traffic.waste = NAN;
    }
    traffic.waste = traffic.steps > 0 ? CLAMP(traffic.waste, 0, 1) : NAN;
    return traffic;
}

Sheet *traffic_sheet(const HeldLaunch *held, const HeldLaunch *baseline)
{
    const SheetColumn columns[] = {
        {"Link", SHOW_NAME},
        {"Requests", SHOW_NUMBER},
        {"Sectors", SHOW_NUMBER},
        {"Wavefronts", SHOW_NUMBER},
        {"Per request", SHOW_NUMBER},
        {"Wasted", SHOW_PERCENT},
        {"Bytes", SHOW_BYTES},
        {"Rate", SHOW_NUMBER},
        {"Change", baseline ? SHOW_NUMBER : SHOW_HIDDEN},
    };
    Sheet *sheet = sheet_new(columns, G_N_ELEMENTS(columns));
    double seconds = reading_of(held, HARDWARE_DURATION).number / 1e9;
    for (LinkId link = 0; link < LINK_COUNT; link++) {
        Traffic now = traffic_of(held, link), old = traffic_of(baseline, link);
        if (!(now.bytes > 0) && !(now.bytes == 0 && old.bytes > 0))
            continue;
        bool is_shared = links[link].measure == IN_WAVEFRONTS;
        g_autofree char *title = g_strconcat(now.title, now.is_footprint ? " (footprint)" : "",
                                             now.assembled_from > 1 ? " *" : "", NULL);
        Figure rate = units_scaled(now.bytes / seconds, "B/s");
        Change change = change_between(now.is_footprint == old.is_footprint ? old.bytes : NAN,
                                       now.bytes, "", LESS_IS_BETTER);
        sheet_add(sheet,
                  (Cell[]){cell_text(title), cell_real(now.requests, 0),
                           cell_real(is_shared ? NAN : now.steps, 0),
                           cell_real(is_shared ? now.steps : NAN, 0),
                           cell_real(now.requests > 0 ? now.steps / now.requests : NAN, 2),
                           cell_real(100 * now.waste, 1), cell_real(is_shared ? NAN : now.bytes, 0),
                           cell_text(is_shared || !(seconds > 0) ? NULL : rate.text),
                           cell_text(change.figure.text)});
    }
    return sheet;
}

// Occupancy

static bool read_fact(const HeldLaunch *held, MetricId metric, uint32_t *fact)
{
    double number = reading_of(held, metric).number;
    *fact = number >= 0 && number <= LARGEST_FACT ? (uint32_t)number : 0;
    return number >= 0 && number <= LARGEST_FACT;
}

// From the report, and not from the table of GPUs, so that it holds for one that is not there.
static bool read_multiprocessor(const HeldLaunch *held, Multiprocessor *multiprocessor,
                                BlockNeeds *needs)
{
    uint32_t fixed, dynamic;
    if (!read_fact(held, METRIC_MAX_WARPS, &multiprocessor->warps) || !multiprocessor->warps ||
        !read_fact(held, METRIC_LIMIT_BLOCKS, &multiprocessor->blocks) ||
        !read_fact(held, METRIC_MAX_SHARED, &multiprocessor->shared) ||
        !read_fact(held, METRIC_DRIVER_SHARED, &multiprocessor->reserved_shared) ||
        !read_fact(held, METRIC_BLOCK_SIZE, &needs->threads) ||
        !read_fact(held, METRIC_REGISTERS, &needs->registers) ||
        !read_fact(held, METRIC_STATIC_SHARED, &fixed) ||
        !read_fact(held, METRIC_DYNAMIC_SHARED, &dynamic))
        return false;
    needs->shared = fixed + dynamic;
    multiprocessor->shared_granule = g_str_has_prefix(held->launch.capability, "7.") ? 256 : 128;
    // The report has the blocks that the barriers allow, which is as if each block took one.
    needs->barriers = read_fact(held, METRIC_LIMIT_BARRIERS, &multiprocessor->barriers);
    return true;
}

static CurvePoint point_at(const Multiprocessor *multiprocessor, BlockNeeds needs, Varied varied,
                           uint32_t amount)
{
    needs.threads = varied == VARY_THREADS ? amount : needs.threads;
    needs.registers = varied == VARY_REGISTERS ? amount : needs.registers;
    needs.shared = varied == VARY_SHARED ? amount : needs.shared;
    return (CurvePoint){amount,
                        100.0 * occupancy_of(multiprocessor, needs).warps / multiprocessor->warps};
}

Curve occupancy_curve(const HeldLaunch *held, Varied varied)
{
    Curve curve = {g_array_new(FALSE, FALSE, sizeof(CurvePoint)), {NAN, NAN}};
    Multiprocessor multiprocessor = {0};
    BlockNeeds needs = {0};
    if (!read_multiprocessor(held, &multiprocessor, &needs))
        return curve;
    uint32_t most_shared =
        multiprocessor.shared - MIN(multiprocessor.shared, multiprocessor.reserved_shared);
    const struct {
        uint32_t now, step, last;
    } axes[VARY_COUNT] = {
        [VARY_THREADS] = {needs.threads, WARP_SIZE, MOST_THREADS},
        [VARY_REGISTERS] = {needs.registers, 1, MOST_REGISTERS},
        [VARY_SHARED] = {needs.shared, SHARED_STEP, most_shared},
    };
    for (uint32_t amount = axes[varied].step; amount <= axes[varied].last;
         amount += axes[varied].step) {
        CurvePoint point = point_at(&multiprocessor, needs, varied, amount);
        g_array_append_val(curve.points, point);
    }
    curve.now = point_at(&multiprocessor, needs, varied, axes[varied].now);
    return curve;
}
