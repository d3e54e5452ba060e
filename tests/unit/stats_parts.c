#include "asys/overview_text.h"
#include "report/stats/groups.h"
#include "report/stats/names.h"
#include "report/stats/pairs.h"
#include "report/stats/selection.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static int compare_values(const void *a, const void *b)
{
    ORDER_BY(*(const int64_t *)a, *(const int64_t *)b);
    return 0;
}

static void ranks_and_medians_agree_with_sorting(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t count = 1; count < 200; count++) {
        g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(int64_t));
        while (values->len < count)
            g_array_append_vals(values, &(int64_t){g_rand_int_range(random, 0, 40)}, 1);
        g_autoptr(GArray) copy = g_array_copy(values);
        g_array_sort(copy, compare_values);
        const int64_t *sorted = (const int64_t *)copy->data;
        assert_int_equal(2 * values_median(values), sorted[(count - 1) / 2] + sorted[count / 2]);
        for (size_t rank = 0; rank < count; rank++)
            assert_int_equal(values_at_rank(values, rank), sorted[rank]);
    }
}

static void append_key(int64_t key, uint32_t value, void *text)
{
    g_string_append_printf(text, " %" G_GINT64_FORMAT "=%u", key, value);
}

static void pairs_keep_whole_keys_and_owners_apart(void **state)
{
    g_autoptr(Pairs) pairs = pairs_new();
    pairs_add(pairs, 1, (INT64_C(1) << 32) + 5, 10);
    pairs_add(pairs, 1, 9, 11);
    pairs_add(pairs, 2, 5, 12);
    pairs_add(pairs, 1, 5, 13);
    pairs_add(pairs, 1, -3, 14);
    uint32_t value;
    assert_true(pairs_find(pairs, 1, 5, &value));
    assert_int_equal(value, 13);
    assert_false(pairs_find(pairs, 1, 6, &value));
    assert_false(pairs_find(pairs, 2, 9, &value));
    g_autoptr(GString) visited = g_string_new(NULL);
    pairs_visit(pairs, 1, append_key, visited);
    assert_string_equal(visited->str, " -3=14 5=13 9=11 4294967301=10");
}

static void merged_spans_count_time_once(void **state)
{
    g_autoptr(GArray) spans = spans_new();
    g_array_append_vals(spans, ((Span[]){{30, 40}, {0, 10}, {2, 4}, {5, 20}}), 4);
    spans_merge(spans);
    assert_int_equal(spans_overlap(spans, ALL_TIME), 30);
    assert_int_equal(spans_overlap(spans, (Span){15, 33}), 8);
    assert_true(spans_touch(spans, (Span){20, 25}));
    assert_false(spans_touch(spans, (Span){21, 29}));
}

static void time_filters_take_units(void **state)
{
    Span span;
    assert_true(selection_parse_time("1s2ms3us4ns/2min", &span, NULL));
    assert_int_equal(span.start, 1002003004);
    assert_int_equal(span.end, 120000000000);
    assert_true(selection_parse_time("/1700000000000000001", &span, NULL));
    assert_true(span.start == -TIME_LIMIT && span.end == 1700000000000000001);
    const char *bad[] = {"", "/", "5", "1/2/3", "2/1", "1x/", "nan/", "1e99/", "1.2.3/"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(selection_parse_time(bad[i], &span, NULL));
}

static void a_slash_in_a_range_name_is_not_an_index(void **state)
{
    int64_t index;
    g_autofree char *plain = selection_parse_range("data/load", &index);
    assert_string_equal(plain, "data/load");
    assert_int_equal(index, 0);
    g_autofree char *indexed = selection_parse_range("data/load@app/12", &index);
    assert_string_equal(indexed, "data/load@app");
    assert_int_equal(index, 12);
}

static void assert_turns(char *(*shorten)(const char *), const char *name, const char *expected)
{
    g_autofree char *short_name = shorten(name);
    assert_string_equal(short_name, expected);
}

static void kernel_names_keep_what_tells_them_apart(void **state)
{
    assert_turns(name_shorten_kernel,
                 "void at::native::reduce_kernel<(int)512, at::native::ReduceOp<float, "
                 "at::native::MeanOps<float>>>(T3)",
                 "reduce_kernel<MeanOps>");
    assert_turns(name_shorten_kernel, "void at::(anonymous namespace)::softmax<float, 4ul>(Tensor)",
                 "softmax");
    assert_turns(name_shorten_kernel, "std::enable_if<true, void>::type gemvx::kernel<int>(Params)",
                 "kernel");
    assert_turns(name_shorten_kernel, "void <unnamed>::fill<(Mode)1>(int*)", "fill");
    assert_turns(name_shorten_kernel, "[CUDA graph]", "[CUDA graph]");
    assert_turns(name_shorten_kernel, "cut<ns::", "cut");
}

static void numbered_ranges_share_a_pattern(void **state)
{
    assert_turns(name_range_pattern, "ProfilerStep#12", "ProfilerStep#N");
    assert_turns(name_range_pattern, "block.10.fc1 conv3x3", "block.N.fc1 conv3x3");
    assert_turns(name_range_pattern, "aten::mm, seq = 3, op_id = 7", "aten::mm");
}

static void figures_have_three_digits(void **state)
{
    Figure figures[] = {figure_time(999),  figure_time(9996),      figure_time(999600),
                        figure_time(4e12), figure_bytes(12345678), figure_count(1234567)};
    const char *expected[] = {"999 ns", "10.0 us", "1.00 ms", "4000 s", "12.3 MB", "1,234,567"};
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        assert_string_equal(figures[i].text, expected[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_and_medians_agree_with_sorting),
        cmocka_unit_test(pairs_keep_whole_keys_and_owners_apart),
        cmocka_unit_test(merged_spans_count_time_once),
        cmocka_unit_test(time_filters_take_units),
        cmocka_unit_test(a_slash_in_a_range_name_is_not_an_index),
        cmocka_unit_test(kernel_names_keep_what_tells_them_apart),
        cmocka_unit_test(numbered_ranges_share_a_pattern),
        cmocka_unit_test(figures_have_three_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
