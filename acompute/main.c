// `acu`: says what limits a CUDA program's kernels, and on which line.

#include "acompute/compare.h"
#include "acompute/lists.h"
#include "acompute/profile.h"
#include "acompute/show.h"

static bool show_without_running(Options *options, GError **error)
{
    bool is_list = options_ask_for_list(options);
    g_autoptr(ComputeReport) report = is_list ? NULL : compute_report_open(options->import, error);
    Outputs outputs = {0};
    if ((!is_list && !report) || !outputs_open(&outputs, options, options->import, error))
        return false;
    bool is_shown = is_list ? print_lists(options, outputs_for_page(&outputs), error)
                            : show_report(options, report, &outputs, error);
    return is_shown && outputs_close(&outputs, options, error);
}

int main(int argc, char **argv)
{
    g_set_prgname("acu");
    if (argc > 1 && g_str_equal(argv[1], "compare"))
        return compare_main(argc - 1, argv + 1);
    g_autoptr(GError) error = NULL;
    g_auto(Options) options = {0};
    if (!options_parse(&options, argc, argv, &error))
        return say_error(error);
    if (!options.import && !options_ask_for_list(&options))
        return profile(&options);
    return show_without_running(&options, &error) ? 0 : say_error(error);
}
