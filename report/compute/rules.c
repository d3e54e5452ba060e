#include "report/compute/inquiry.h"
#include "report/compute/near_names.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_BLAMED_LINES = 3
};

#define UNKNOWN_GAIN_RANK 0.1
#define TELLING_GAIN 0.2
#define IN(section) SECTION_BIT(SECTION_##section)

// They are applied in this order, and divergence and small_grid read what earlier ones found.
const Rule rules[] = {
    {"bound", IN(SPEED_OF_LIGHT), "Whether memory, compute or latency limits the kernel",
     rule_bound},
    {"roofline", IN(ROOFLINE), "Operations for each byte, beside what the GPU needs to stay busy",
     rule_roofline},
    {"uncoalesced_access", IN(MEMORY) | IN(MEMORY_TABLES) | IN(SOURCE),
     "Global accesses that touch far more sectors than their data fills", rule_uncoalesced},
    {"bank_conflicts", IN(MEMORY) | IN(MEMORY_TABLES) | IN(SOURCE),
     "Shared accesses whose lanes meet in a bank", rule_bank_conflicts},
    {"atomic_contention", IN(MEMORY) | IN(MEMORY_TABLES) | IN(SOURCE),
     "Atomics whose lanes queue for one address", rule_atomic_contention},
    {"spills", IN(MEMORY) | IN(LAUNCH), "Registers that the compiler moved to local memory",
     rule_spills},
    {"local_arrays", IN(MEMORY) | IN(MEMORY_TABLES) | IN(SOURCE),
     "Threads' arrays that live in local memory", rule_local_arrays},
    {"double_precision", IN(COMPUTE) | IN(INSTRUCTIONS),
     "Floats that are widened to doubles and narrowed again", rule_double_precision},
    {"divergence", IN(COMPUTE) | IN(WARP_STATE) | IN(SOURCE), "Branches that leave lanes idle",
     rule_divergence},
    {"idle_tensor_cores", IN(COMPUTE) | IN(INSTRUCTIONS),
     "Matrix products done with scalar multiply-adds", rule_idle_tensor_cores},
    {"occupancy", IN(OCCUPANCY), "What limits the warps on a multiprocessor", rule_occupancy},
    {"partial_warps", IN(LAUNCH), "Blocks that leave much of a warp empty", rule_partial_warps},
    {"small_grid", IN(LAUNCH), "Grids that cannot fill the GPU", rule_small_grid},
    {"tail_wave", IN(LAUNCH), "Last blocks that run on a nearly empty GPU", rule_tail_wave},
    {"stalls", IN(SOURCE) | IN(WARP_STATE), "The lines where a GPU's warps wait most, and for what",
     rule_stalls},
    {0},
};

bool rules_choose(RuleMask *mask, const char *word, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (int i = 0; rules[i].name; i++) {
        if (g_str_equal(word, rules[i].name)) {
            *mask |= 1u << i;
            return true;
        }
        g_ptr_array_add(names, (char *)rules[i].name);
    }
    g_autofree char *hint = near_names_hint(word, names);
    return fail_usage(error, "unknown rule '%s'.%s See 'acu --list-rules'", word, hint);
}

RuleMask rules_of_sections(SectionMask mask)
{
    RuleMask chosen = 0;
    for (int i = 0; rules[i].name; i++)
        chosen |= rules[i].sections & mask ? 1u << i : 0;
    return chosen;
}

void advice_free(Advice *advice)
{
    if (!advice)
        return;
    g_free(advice->evidence);
    g_free(advice->remedy);
    g_free(advice);
}

double advice_rank(double gain)
{
    return isnan(gain) ? UNKNOWN_GAIN_RANK : gain;
}

static int most_useful_first(const void *left, const void *right)
{
    const Advice *one = *(Advice *const *)left, *other = *(Advice *const *)right;
    if (one->kind != other->kind)
        return (int)one->kind - (int)other->kind;
    double lead = advice_rank(one->gain) - advice_rank(other->gain);
    return (lead < 0) - (lead > 0);
}

// A verdict's general remedy would distract from a fault that explains it.
static void defer_to_problem(GPtrArray *advice)
{
    Advice **all = (Advice **)advice->pdata;
    if (advice->len > 1 && all[0]->kind == ADVICE_VERDICT && all[1]->gain >= TELLING_GAIN)
        g_clear_pointer(&all[0]->remedy, g_free);
}

GPtrArray *rules_apply(ComputeReport *report, const Launch *launch, RuleMask mask)
{
    const Listing *listing = mask ? compute_report_listing(report, launch) : &(Listing){0};
    Inquiry inquiry = {
        .launch = launch,
        .first = listing->instructions,
        .end = listing->count ? listing->instructions + listing->count : listing->instructions,
        .place_count = listing->place_count,
        .demand = demand_of_launch(launch),
        .advice = g_ptr_array_new_with_free_func((GDestroyNotify)advice_free),
    };
    for (int i = 0; rules[i].name; i++) {
        inquiry.rule = &rules[i];
        if (!(mask & 1u << i))
            continue;
        if (launch->problem)
            inquiry_answer(&inquiry, ADVICE_UNCHECKED, "Not checked", NULL,
                           "the launch's counts are incomplete");
        else
            rules[i].apply(&inquiry);
    }
    g_ptr_array_sort(inquiry.advice, most_useful_first);
    defer_to_problem(inquiry.advice);
    return inquiry.advice;
}

char *where_describe(const Where *where, bool with_folder)
{
    if (where->file) {
        const char *slash = with_folder ? NULL : strrchr(where->file, '/');
        return g_strdup_printf("%s:%" G_GINT64_FORMAT, slash ? slash + 1 : where->file,
                               where->line);
    }
    if (!where->instruction)
        return NULL;
    return g_strdup_printf(g_str_equal(where->language, "PTX") ? "%s line %" G_GINT64_FORMAT
                                                               : "%s 0x%" G_GINT64_MODIFIER "x",
                           where->language, where->address);
}

// What rules call

bool inquiry_needs(Inquiry *inquiry, const MetricId *metrics)
{
    for (; *metrics != NO_METRIC; metrics++) {
        const Value *value = launch_reading(inquiry->launch, *metrics);
        const char *name = known_metrics[value - inquiry->launch->values].name;
        if (!isnan(value_number(value)))
            continue;
        if (value->reason)
            inquiry_answer(inquiry, ADVICE_UNCHECKED, "Not checked", NULL, "%s", value->reason);
        else
            inquiry_answer(inquiry, ADVICE_UNCHECKED, "Not checked", NULL, "%s %s", name,
                           value->is_present ? "is unavailable" : "was not collected");
        return false;
    }
    return true;
}

bool inquiry_needs_instructions(Inquiry *inquiry, MetricId metric)
{
    for (const Instruction *at = inquiry->first; at != inquiry->end; at++) {
        if (instruction_find(at, metric))
            return true;
    }
    inquiry_answer(inquiry, ADVICE_UNCHECKED, "Not checked", NULL,
                   "%s was not collected by instruction", known_metrics[metric].name);
    return false;
}

Advice *inquiry_answer(Inquiry *inquiry, AdviceKind kind, const char *title,
                       const Instruction *culprit, const char *evidence, ...)
{
    va_list arguments;
    va_start(arguments, evidence);
    Advice *advice = g_new(Advice, 1);
    *advice =
        (Advice){inquiry->rule, kind, title, g_strdup_vprintf(evidence, arguments), NULL, NAN};
    va_end(arguments);
    if (culprit)
        advice->where = (Where){culprit->file, culprit->line, culprit->language, culprit->address,
                                culprit->text};
    g_ptr_array_add(inquiry->advice, advice);
    return advice;
}

void advice_suggest(Advice *advice, double gain, const char *remedy, ...)
{
    va_list arguments;
    va_start(arguments, remedy);
    advice->remedy = g_strdup_vprintf(remedy, arguments);
    va_end(arguments);
    advice->gain = CLAMP(gain, 0, 1);
}

Blame *blames_new(const Inquiry *inquiry)
{
    return g_new0(Blame, inquiry->place_count + 1);
}

Blame *blames_add(Blame *blames, const Instruction *instruction, double amount)
{
    Blame *blame = &blames[instruction->place];
    blame->amount += amount;
    if (amount > blame->worst_amount) {
        blame->worst = instruction;
        blame->worst_amount = amount;
    }
    return blame;
}

unsigned blames_rank(const Inquiry *inquiry, Blame *blames, double least)
{
    unsigned count = 0;
    for (; count < MIN(MAX_BLAMED_LINES, inquiry->place_count); count++) {
        Blame *worst = &blames[count];
        for (unsigned i = count; i < inquiry->place_count; i++)
            worst = blames[i].amount > worst->amount ? &blames[i] : worst;
        if (!worst->worst || worst->amount < least)
            break;
        Blame moved = *worst;
        *worst = blames[count];
        blames[count] = moved;
    }
    return count;
}
