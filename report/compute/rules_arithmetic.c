// Rules on the kind of arithmetic, which read the text of the instructions that ran.

#include "report/compute/inquiry.h"

#include <stdlib.h>
#include <string.h>

// A sum that is kept in a double widens many floats for each that it narrows.
#define LEAST_NARROWED_SHARE 0.1
#define LEAST_DOUBLE_SHARE 0.01
// The conversions go, and math functions are much shorter for floats.
#define DOUBLE_SAVING 0.7
// Of all floating-point operations.
#define LEAST_PRODUCT_SHARE 0.6
// Tensor cores still need their operands fetched.
#define TENSOR_SAVING 0.75

enum {
    LEAST_PRODUCTS_PER_BYTE = 2,
    NO_REGISTER = 255,
};

static bool has(const Instruction *instruction, const char *part)
{
    return strstr(instruction->text, part) != NULL;
}

static double conversions(const Instruction *instruction, const char *types, const char *sass)
{
    bool converts = (has(instruction, "cvt.") && has(instruction, types)) || has(instruction, sass);
    return converts ? instruction_count(instruction, METRIC_INSTRUCTIONS) : 0;
}

void rule_double_precision(Inquiry *inquiry)
{
    if (!NEEDS(METRIC_CLASS_FP64, METRIC_INSTRUCTIONS) || NUMBER(CLASS_FP64) <= 0 ||
        !inquiry_needs_instructions(inquiry, METRIC_CLASS_FP64))
        return;
    // A blame's `requests` are the line's widenings, and `ideal` its comparisons with a literal.
    g_autofree Blame *blames = blames_new(inquiry);
    double widened = 0, narrowed = 0;
    for (const Instruction *at = inquiry->first; at != inquiry->end; at++) {
        double doubles = instruction_count(at, METRIC_CLASS_FP64);
        if (doubles <= 0)
            continue;
        Blame *blame = blames_add(blames, at, doubles);
        blame->requests += conversions(at, ".f64.f32", "F2F.F64.F32");
        blame->ideal += (has(at, "setp.") && has(at, " 0d")) || has(at, "DSETP.");
        widened += conversions(at, ".f64.f32", "F2F.F64.F32");
        narrowed += conversions(at, ".f32.f64", "F2F.F32.F64");
    }
    bool goes_back = narrowed >= LEAST_NARROWED_SHARE * widened;
    for (unsigned i = 0; i < inquiry->place_count; i++) {
        if (!blames[i].requests || !(goes_back || blames[i].ideal))
            blames[i] = (Blame){0};
    }
    unsigned count = blames_rank(inquiry, blames, LEAST_DOUBLE_SHARE * NUMBER(INSTRUCTIONS));
    double slowdown = NUMBER(PEAK_FP32) / NUMBER(PEAK_FP64);
    g_autofree char *cost =
        isfinite(slowdown) ? g_strdup_printf(" This GPU does doubles at 1/%.0f of the float rate; "
                                             "most GeForce cards at 1/64.",
                                             slowdown)
                           : g_strdup("");
    for (const Blame *blame = blames; blame < blames + count; blame++) {
        Advice *advice = inquiry_answer(
            inquiry, ADVICE_PROBLEM, "Accidental double precision", blame->worst,
            "Floats are widened to doubles here%s. That takes %.0f%% of the kernel's "
            "instructions.%s",
            goes_back ? ", and the results are narrowed again" : " to be compared with a literal",
            100 * blame->amount / NUMBER(INSTRUCTIONS), cost);
        const double *of = inquiry->demand.of;
        Demand saving = {
            {[UNIT_DOUBLE] = of[UNIT_DOUBLE] * blame->amount / NUMBER(CLASS_FP64),
             [UNIT_ISSUE] = of[UNIT_ISSUE] * DOUBLE_SAVING * blame->amount / NUMBER(INSTRUCTIONS)}};
        advice_suggest(advice, demand_gain(&inquiry->demand, &saving),
                       "Unless the precision is meant, write literals as 0.5f, and call sqrtf, "
                       "expf or powf rather than their double forms.");
    }
}

// The opcode and then the operands, with no guard. A vector's elements are operands too.
static char **split_instruction(const Instruction *instruction)
{
    char **words = g_strsplit_set(instruction->text, " \t\n,;{}", -1), **kept = words;
    for (char **word = words; *word; word++) {
        if (**word && **word != '@')
            *kept++ = *word;
        else
            g_free(*word);
    }
    *kept = NULL;
    return words;
}

static void note_if_loaded(GHashTable *loaded, char **words)
{
    bool is_load = g_str_has_prefix(words[0], "ld.") && !strstr(words[0], ".param");
    bool is_copy = g_str_has_prefix(words[0], "cvt.") || g_str_has_prefix(words[0], "mov.");
    if (is_copy && words[2] && g_hash_table_contains(loaded, words[g_strv_length(words) - 1]))
        is_load = true;
    for (char **word = words + 1; is_load && word[1]; word++)
        g_hash_table_add(loaded, g_strdup(*word));
}

// The multiply-adds of a matrix product multiply two different loaded values. Those of a
// polynomial, a distance or an iteration do not.
static double blame_products(Inquiry *inquiry, Blame *blames)
{
    g_autoptr(GHashTable) loaded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *function = NULL;
    double total = 0;
    for (const Instruction *at = inquiry->first; at != inquiry->end; at++) {
        if (at->function != function)
            g_hash_table_remove_all(loaded);
        function = at->function;
        g_auto(GStrv) words = split_instruction(at);
        if (g_strv_length(words) < 3)
            continue;
        note_if_loaded(loaded, words);
        double products =
            instruction_count(at, METRIC_FMA_FP32) + instruction_count(at, METRIC_FMA_FP16);
        if (products > 0 && words[3] && !g_str_equal(words[2], words[3]) &&
            g_hash_table_contains(loaded, words[2]) && g_hash_table_contains(loaded, words[3])) {
            blames_add(blames, at, products);
            total += products;
        }
    }
    return total;
}

// Such as R12 in "-R12.reuse". NO_REGISTER for any other operand.
static unsigned register_in(const char *operand)
{
    operand += strspn(operand, "-|");
    return *operand == 'R' && g_ascii_isdigit(operand[1])
               ? MIN(strtoul(operand + 1, NULL, 10), NO_REGISTER)
               : NO_REGISTER;
}

// The same for SASS, whose registers are used again, and are named by the first of a vector.
static double blame_sass_products(Inquiry *inquiry, Blame *blames)
{
    bool is_loaded[NO_REGISTER + 1] = {0};
    double total = 0;
    for (const Instruction *at = inquiry->first; at != inquiry->end; at++) {
        g_auto(GStrv) words = split_instruction(at);
        if (g_strv_length(words) < 3)
            continue;
        unsigned result = register_in(words[1]), one = register_in(words[2]);
        unsigned other = words[3] ? register_in(words[3]) : NO_REGISTER;
        double products =
            instruction_count(at, METRIC_FMA_FP32) + instruction_count(at, METRIC_FMA_FP16);
        if (products > 0 && one != other && is_loaded[one] && is_loaded[other]) {
            blames_add(blames, at, products);
            total += products;
        }
        double size =
            g_str_has_prefix(words[0], "LD") ? instruction_count(at, METRIC_ACCESS_SIZE) : 0;
        bool is_copy = g_strv_contains(
            (const char *[]){"MOV", "IMAD.MOV.U32", "HADD2.F32", "PRMT", "IMAD.U32", NULL},
            words[0]);
        bool holds_load =
            size > 0 || (is_copy && (is_loaded[one] || is_loaded[other] ||
                                     is_loaded[register_in(words[g_strv_length(words) - 1])]));
        for (unsigned i = 0; result + i < NO_REGISTER && (!i || 4 * i < size); i++)
            is_loaded[result + i] = holds_load;
    }
    return total;
}

void rule_idle_tensor_cores(Inquiry *inquiry)
{
    if (!NEEDS(METRIC_TENSOR_OPS, METRIC_FMA_FP32, METRIC_FMA_FP16, METRIC_FLOPS_FP32,
               METRIC_FLOPS_FP16, METRIC_FOOTPRINT_READ, METRIC_FOOTPRINT_WRITTEN,
               METRIC_PEAK_TENSOR))
        return;
    double bytes = NUMBER(FOOTPRINT_READ) + NUMBER(FOOTPRINT_WRITTEN);
    double least = fmax(LEAST_PRODUCTS_PER_BYTE * bytes,
                        LEAST_PRODUCT_SHARE * (NUMBER(FLOPS_FP32) + NUMBER(FLOPS_FP16)) / 2);
    if (NUMBER(TENSOR_OPS) > 0 || NUMBER(PEAK_TENSOR) <= 0 || bytes <= 0 ||
        NUMBER(FMA_FP32) + NUMBER(FMA_FP16) < least ||
        !inquiry_needs_instructions(inquiry, METRIC_INSTRUCTIONS))
        return;
    g_autofree Blame *blames = blames_new(inquiry);
    double products = is_sass(inquiry->first) ? blame_sass_products(inquiry, blames)
                                              : blame_products(inquiry, blames);
    if (products < least || !blames_rank(inquiry, blames, 0))
        return;
    Advice *advice = inquiry_answer(
        inquiry, ADVICE_PROBLEM, "Idle tensor cores", blames[0].worst,
        "It does %s multiply-adds of two loaded values, %s for each byte of data, as a matrix "
        "product or a convolution does. None uses the tensor cores.",
        amount_count(products).text, amount_ratio(products / bytes).text);
    Demand saving = {0};
    for (Unit unit = UNIT_ISSUE; unit <= UNIT_L1; unit++)
        saving.of[unit] = TENSOR_SAVING * inquiry->demand.counted[unit];
    advice_suggest(advice, demand_gain(&inquiry->demand, &saving),
                   "If half, bfloat16 or TF32 inputs are precise enough, call cuBLAS, cuDNN or "
                   "CUTLASS, or write the product with wmma.");
}
