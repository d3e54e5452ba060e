// The source page: CUDA beside its instructions, and what is known of the selected row.

#include "gui/compute/code_pane.h"

enum {
    INSPECTOR_HEIGHT = 192,
    STALLS_WIDTH = 290,
    FACT_ROWS = 7,
};

typedef enum {
    ARRANGE_BOTH,
    ARRANGE_LINES,
    ARRANGE_INSTRUCTIONS,
} Arrangement;

typedef struct {
    Compute *compute;
    HeldLaunch *held; // What the panes point into.
    CodePane *lines, *instructions;
    CodePane *active; // The one whose row was last chosen.
    Arrangement arrangement;
    MeasureId heat, offered[MEASURE_COUNT];
    bool wants_uncounted, has_whole_files, is_quiet;
    GtkWidget *stack, *arrangements, *languages, *heats, *search, *whole_files, *inspector, *remark;
    GtkWidget *find_sources;
} SourcePage;

static CodePane *other_pane(const SourcePage *page, const CodePane *pane)
{
    return pane == page->lines ? page->instructions : page->lines;
}

static bool has_lines(const SourcePage *page)
{
    return code_pane_code(page->lines)->rows->len > 0;
}

// The selected row

static void add_fact(GtkGrid *grid, int index, const char *name, Figure value, GtkWidget *after)
{
    int column = index / FACT_ROWS * 3, row = index % FACT_ROWS;
    GtkWidget *number = label_new(value.text, "numeric");
    g_object_set(number, "xalign", 1.0, "ellipsize", PANGO_ELLIPSIZE_NONE, NULL);
    gtk_grid_attach(grid, label_new(name, "dim-label"), column, row, 1, 1);
    gtk_grid_attach(grid, number, column + 1, row, 1, 1);
    if (after)
        gtk_grid_attach(grid, after, column + 2, row, 1, 1);
}

static GtkWidget *row_facts_new(const Code *code, const CodeRow *row)
{
    GtkGrid *grid = GTK_GRID(styled(facts_new(), "small"));
    const double *of = row->tally->of;
    int count = 0;
    for (MeasureId measure = 0; measure < MEASURE_COUNT; measure++) {
        double old = row->old ? row->old->of[measure] : NAN;
        if (!(of[measure] > 0 || old > 0))
            continue;
        GtkWidget *after =
            row->old ? change_label_new(change_between(old, of[measure], "", LESS_IS_BETTER))
                     : change_label_new(
                           (Change){units_percent(100 * of[measure] / code->total.of[measure])});
        add_fact(grid, count++, measure_names[measure].title, units_real(of[measure], 0), after);
    }
    if (of[MEASURE_INSTRUCTIONS] > 0 && of[MEASURE_THREAD_INSTRUCTIONS] > 0)
        add_fact(grid, count, "Active Lanes",
                 units_real(of[MEASURE_THREAD_INSTRUCTIONS] / of[MEASURE_INSTRUCTIONS], 1), NULL);
    return GTK_WIDGET(grid);
}

static GtkWidget *row_title_new(const Code *code, const CodeRow *row)
{
    g_autofree char *line = where_describe(
        &(Where){row->file, row->instruction ? row->instruction->line : row->number}, false);
    if (!row->instruction)
        return label_new(line ? line : "No source line", "heading");
    return label_printf("heading", "%s %s%s%s", code->language, code_row_number(code, row).text,
                        line ? " · " : "", line ? line : "");
}

static void inspect(SourcePage *page, const Code *code, const CodeRow *row)
{
    box_clear(page->inspector);
    if (!row || !row->tally) {
        column_add(GTK_BOX(page->inspector), label_new("Nothing ran on this line.", "dim-label"));
        return;
    }
    g_autofree char *text = g_strdelimit(g_strdup(row->text), "\t", ' ');
    GtkWidget *title = row_title_new(code, row);
    gtk_label_set_max_width_chars(GTK_LABEL(title), 60);
    column_add(GTK_BOX(page->inspector),
               row_of(16, title, label_new(g_strstrip(text), "monospace small"), NULL));
    GtkBox *inspector = GTK_BOX(row_of(24, row_facts_new(code, row), NULL));
    gtk_widget_set_vexpand(GTK_WIDGET(inspector), TRUE);
    column_add(GTK_BOX(page->inspector), GTK_WIDGET(inspector));
    Bars stalls = code_row_stalls(code, row);
    if (stalls.bars->len) {
        GtkWidget *bars = bars_new(stalls, true);
        g_object_set(bars, "width-request", STALLS_WIDTH, "hexpand", FALSE, "valign",
                     GTK_ALIGN_START, NULL);
        column_add(inspector, bars);
    } else {
        g_array_unref(stalls.bars);
    }
    GtkWidget *cards = column_of(12, NULL);
    const GPtrArray *advice = page->held->advice;
    // Problems come before the verdict, which is first among the advice.
    for (unsigned i = 1; i <= advice->len; i++) {
        if (code_row_is_blamed(row, advice->pdata[i % advice->len]))
            column_add(GTK_BOX(cards), advice_card_new(NULL, advice->pdata[i % advice->len]));
    }
    column_add(inspector, g_object_new(GTK_TYPE_SCROLLED_WINDOW, "hscrollbar-policy",
                                       GTK_POLICY_NEVER, "child", cards, "hexpand", TRUE, NULL));
}

static void choose_row(void *data, CodePane *pane, int index)
{
    SourcePage *page = data;
    const Code *code = code_pane_code(pane);
    const CodeRow *row = index == NO_ROW ? NULL : code_row(code, index);
    CodePane *other = other_pane(page, pane);
    const Code *linked = code_pane_code(other);
    int partner =
        !row || row->place == NO_PLACE ? NO_ROW : code_hottest(linked, page->heat, row->place);
    // A blamed line leads to the instruction that is blamed.
    if (row && !row->instruction && row->advice && row->advice->kind == ADVICE_PROBLEM) {
        int blamed = code_find_place(linked, &row->advice->where);
        partner = blamed == NO_ROW ? partner : blamed;
    }
    page->active = pane;
    code_pane_select(pane, index);
    code_pane_select(other, partner);
    inspect(page, code, row);
}

static void choose_if_found(SourcePage *page, int row)
{
    if (row == NO_ROW)
        gtk_widget_error_bell(page->search);
    else
        choose_row(page, page->active, row);
}

// Tools

static void show_heat(SourcePage *page, MeasureId measure)
{
    page->heat = measure;
    code_pane_set_heat(page->lines, measure);
    code_pane_set_heat(page->instructions, measure);
}

static void heat_picked(SourcePage *page)
{
    guint position = gtk_drop_down_get_selected(GTK_DROP_DOWN(page->heats));
    if (!page->is_quiet && position < MEASURE_COUNT)
        show_heat(page, page->offered[position]);
}

// Offers the measures that the code has, and keeps to `wanted` if it is one of them.
static void offer_heats(void *data, MeasureId wanted)
{
    SourcePage *page = data;
    const Code *code = code_pane_code(page->instructions);
    const char *titles[MEASURE_COUNT + 1] = {0};
    guint count = 0, position = 0;
    for (MeasureId measure = 0; measure < MEASURE_COUNT; measure++) {
        if (!code->has[measure] && !code_pane_code(page->lines)->has[measure])
            continue;
        position = measure == wanted ? count : position;
        titles[count] = measure_names[measure].title;
        page->offered[count++] = measure;
    }
    g_autoptr(GtkStringList) model = gtk_string_list_new(titles);
    page->is_quiet = true;
    g_object_set(page->heats, "model", model, "selected", position, NULL);
    gtk_widget_set_visible(gtk_widget_get_parent(page->heats), count > 0);
    page->is_quiet = false;
    if (count)
        show_heat(page, page->offered[position]);
}

static void go_by_heat(SourcePage *page, int step)
{
    choose_if_found(page, code_next_by_heat(code_pane_code(page->active), page->heat,
                                            code_pane_selected(page->active), step));
}

static void go_cooler(void *page)
{
    go_by_heat(page, 1);
}

static void go_hotter(void *page)
{
    go_by_heat(page, -1);
}

// It looks in the active pane, and then in the other.
static void search(SourcePage *page, int step, bool may_stay)
{
    const char *text = gtk_editable_get_text(GTK_EDITABLE(page->search));
    CodePane *pane = page->active;
    int row = NO_ROW;
    for (int tried = 0; row == NO_ROW && tried < 2; tried++) {
        pane = tried ? other_pane(page, pane) : pane;
        int from = code_pane_selected(pane);
        if (gtk_widget_get_visible(code_pane_widget(pane)))
            row =
                code_search(code_pane_code(pane), text, from - (may_stay && from != NO_ROW), step);
    }
    if (row != NO_ROW)
        choose_row(page, pane, row);
    if (row == NO_ROW && *text)
        gtk_widget_add_css_class(page->search, "error");
    else
        gtk_widget_remove_css_class(page->search, "error");
}

static void search_anew(SourcePage *page)
{
    search(page, 1, true);
}

static void search_on(SourcePage *page)
{
    search(page, 1, false);
}

static void search_back(SourcePage *page)
{
    search(page, -1, false);
}

static void focus_code(SourcePage *page)
{
    gtk_widget_grab_focus(code_pane_widget(page->active));
}

static void arrange(void *data, int arrangement)
{
    SourcePage *page = data;
    page->arrangement = arrangement;
    bool shows_lines = has_lines(page) && arrangement != ARRANGE_INSTRUCTIONS;
    gtk_widget_set_visible(code_pane_widget(page->lines), shows_lines);
    gtk_widget_set_visible(code_pane_widget(page->instructions),
                           !shows_lines || arrangement == ARRANGE_BOTH);
    if (!gtk_widget_get_visible(code_pane_widget(page->active)))
        page->active = other_pane(page, page->active);
}

// The launch

// What the panes lack, or what to know of their counts. Newly allocated.
static char *remark_for(const SourcePage *page)
{
    const Code *code = code_pane_code(page->instructions);
    bool is_from_gpu = launch_is_from_gpu(&page->held->launch);
    Reading counts = reading_of(page->held, METRIC_GLOBAL_SECTORS);
    Reading samples = reading_of(page->held, HARDWARE_SAMPLES);
    if (code->listing == &page->held->uncounted && page->held->listing.count)
        return g_strdup(is_from_gpu ? "A GPU runs SASS, so PTX has no counts."
                                    : "The built-in device runs PTX, so SASS has no counts.");
    if (!code->has[MEASURE_INSTRUCTIONS] && counts.why_not)
        return g_strconcat("Counts are unavailable: ", counts.why_not, NULL);
    if (code->listing->count && !*code->listing->instructions->text)
        return g_strdup("The report has no text for these instructions, only their addresses.");
    if (!has_lines(page))
        return g_strdup("It has no source lines: build it with -lineinfo.");
    if (compute_baseline() && !code->is_compared && !code_pane_code(page->lines)->is_compared)
        return g_strdup("The baseline has none of this code.");
    if (MAX(counts.assembled_from, samples.assembled_from) > 1)
        return g_strdup("Its counts are assembled from several launches.");
    if (is_from_gpu && samples.why_not)
        return g_strconcat("Stall samples are unavailable: ", samples.why_not, NULL);
    return NULL;
}

static void select_first_row(SourcePage *page, const Where *earlier)
{
    Compute *compute = page->compute;
    bool has_goal = compute->goal.instruction && compute->wanted == page->held->launch.id;
    const Where *where = has_goal ? &compute->goal : earlier;
    CodePane *pane =
        gtk_widget_get_visible(code_pane_widget(page->lines)) ? page->lines : page->instructions;
    const Code *code = code_pane_code(pane);
    int row = code_find_place(code, where);
    if (has_goal && row != NO_ROW)
        offer_heats(page, measure_of_advice(code_row(code, row)->advice, page->heat));
    for (unsigned i = 0; row == NO_ROW && i < page->held->advice->len; i++) {
        const Advice *advice = page->held->advice->pdata[i];
        if (advice->kind == ADVICE_PROBLEM)
            row = code_find_place(code, &advice->where);
    }
    choose_row(page, pane, row == NO_ROW ? code_hottest(code, page->heat, NO_PLACE) : row);
    if (has_goal)
        compute->goal = (Where){0};
}

static Where selected_place(const SourcePage *page)
{
    int index = code_pane_selected(page->instructions);
    const CodeRow *row =
        index == NO_ROW ? NULL : code_row(code_pane_code(page->instructions), index);
    const Instruction *at = row ? row->instruction : NULL;
    return at ? (Where){at->file, at->line, at->language, at->address, at->text} : (Where){0};
}

static void show_source(void *data)
{
    SourcePage *page = data;
    g_autoptr(HeldLaunch) before = page->held;
    HeldLaunch *held = page->held = held_launch_ref(page->compute->held);
    bool is_same_kernel = before && before->launch.kernel == held->launch.kernel;
    Where earlier = is_same_kernel ? selected_place(page) : (Where){0};
    bool shows_uncounted = held->uncounted.count && (page->wants_uncounted || !held->listing.count);
    const Listing *listing = shows_uncounted ? &held->uncounted : &held->listing;
    code_pane_set(page->lines,
                  code_of_lines(held, listing, compute_baseline(), page->has_whole_files));
    code_pane_set(page->instructions, code_of_instructions(held, listing, compute_baseline()));
    gtk_stack_set_visible_child_name(GTK_STACK(page->stack), listing->count ? "code" : "none");
    page->is_quiet = true;
    choices_set(page->languages, shows_uncounted != launch_is_from_gpu(&held->launch));
    page->is_quiet = false;
    gtk_widget_set_visible(page->languages, held->uncounted.count && held->listing.count);
    gtk_widget_set_visible(page->arrangements, has_lines(page));
    gtk_widget_set_visible(page->whole_files,
                           has_lines(page) && held_launch_missing_sources(held) <
                                                  g_hash_table_size(held->sources));
    gtk_widget_set_visible(page->find_sources, held_launch_missing_sources(held) > 0);
    g_autofree char *remark = remark_for(page), *tip = shown_text(remark, LONGEST_LINE);
    label_set(page->remark, remark);
    gtk_widget_set_tooltip_text(page->remark, tip);
    offer_heats(page, page->heat);
    arrange(page, page->arrangement);
    select_first_row(page, &earlier);
}

// Advice may lead here with the launch unchanged.
static void seek_goal(SourcePage *page)
{
    if (page->held == page->compute->held && page->compute->goal.instruction)
        select_first_row(page, &(Where){0});
}

static void choose_language(void *data, int index)
{
    SourcePage *page = data;
    if (page->is_quiet)
        return;
    page->wants_uncounted = index != launch_is_from_gpu(&page->held->launch);
    show_source(page);
}

static void toggle_whole_files(SourcePage *page)
{
    page->has_whole_files = gtk_check_button_get_active(GTK_CHECK_BUTTON(page->whole_files));
    show_source(page);
}

static void folder_chosen(Tab *tab, int response, GtkFileChooser *chooser)
{
    g_autoptr(GFile) folder = gtk_file_chooser_get_file(chooser);
    if (response == GTK_RESPONSE_ACCEPT && folder && g_file_peek_path(folder))
        compute_find_sources(tab_document(tab, &compute_document), g_file_peek_path(folder));
    g_object_unref(chooser);
}

static void ask_for_folder(Tab *tab)
{
    GtkFileChooserNative *chooser = gtk_file_chooser_native_new(
        "Find the sources", GTK_WINDOW(gtk_widget_get_root(GTK_WIDGET(tab))),
        GTK_FILE_CHOOSER_ACTION_SELECT_FOLDER, NULL, NULL);
    gtk_native_dialog_set_modal(GTK_NATIVE_DIALOG(chooser), TRUE);
    g_signal_connect_object(chooser, "response", G_CALLBACK(folder_chosen), tab, G_CONNECT_SWAPPED);
    gtk_native_dialog_show(GTK_NATIVE_DIALOG(chooser));
}

static GtkWidget *tools_new(SourcePage *page)
{
    page->arrangements =
        choices_new((const char *[]){"Both", "CUDA", "Instructions", NULL}, arrange, page);
    page->languages = choices_new((const char *[]){"PTX", "SASS", NULL}, choose_language, page);
    gtk_widget_set_margin_end(page->arrangements, 6);
    page->heats = gtk_drop_down_new(NULL, NULL);
    page->search =
        g_object_new(GTK_TYPE_SEARCH_ENTRY, "placeholder-text", "Find in the code", NULL);
    page->whole_files = gtk_check_button_new_with_label("Whole files");
    page->find_sources =
        text_button_new("Find sources…", G_CALLBACK(ask_for_folder), page->compute->tab);
    page->remark = label_new("", "dim-label small");
    gtk_widget_set_hexpand(page->remark, TRUE);
    g_signal_connect_swapped(page->heats, "notify::selected", G_CALLBACK(heat_picked), page);
    g_signal_connect_swapped(page->whole_files, "toggled", G_CALLBACK(toggle_whole_files), page);
    g_signal_connect_swapped(page->search, "search-changed", G_CALLBACK(search_anew), page);
    g_signal_connect_swapped(page->search, "activate", G_CALLBACK(search_on), page);
    g_signal_connect_swapped(page->search, "next-match", G_CALLBACK(search_on), page);
    g_signal_connect_swapped(page->search, "previous-match", G_CALLBACK(search_back), page);
    g_signal_connect_swapped(page->search, "stop-search", G_CALLBACK(focus_code), page);
    GtkWidget *heat_title = styled(gtk_label_new("Heat"), "dim-label");
    GtkWidget *heat = row_of(
        4, heat_title, page->heats,
        icon_button_new("go-previous-symbolic", "Hotter line (Shift+F4)", G_CALLBACK(go_hotter),
                        page),
        icon_button_new("go-next-symbolic", "Next hottest line (F4)", G_CALLBACK(go_cooler), page),
        NULL);
    GtkWidget *tools = row_of(8, page->arrangements, page->languages, heat, page->remark,
                              page->find_sources, page->whole_files, page->search, NULL);
    shortcut_add_search(page->search);
    shortcut_add(tools, "F4", go_cooler, page);
    shortcut_add(tools, "<Shift>F4", go_hotter, page);
    return g_object_new(GTK_TYPE_SCROLLED_WINDOW, "child", styled(tools, "tool-strip"),
                        "vscrollbar-policy", GTK_POLICY_NEVER, NULL);
}

static void free_page(void *data)
{
    held_launch_unref(((SourcePage *)data)->held);
    g_free(data);
}

GtkWidget *source_page_new(void *compute)
{
    GtkWidget *stack = gtk_stack_new();
    SourcePage *page = owned_by(stack, g_new(SourcePage, 1), free_page);
    CodePaneHandlers handlers = {choose_row, offer_heats, page};
    *page = (SourcePage){compute, .lines = code_pane_new(handlers),
                         .instructions = code_pane_new(handlers), .stack = stack,
                         .inspector = styled(column_of(8, NULL), "padded")};
    page->active = page->lines;
    // With no position set, a GtkPaned divides as its children's least widths do.
    gtk_widget_set_size_request(code_pane_widget(page->lines), 225, -1);
    gtk_widget_set_size_request(code_pane_widget(page->instructions), 175, -1);
    GtkWidget *panes =
        g_object_new(GTK_TYPE_PANED, "start-child", code_pane_widget(page->lines), "end-child",
                     code_pane_widget(page->instructions), "vexpand", TRUE, NULL);
    GtkWidget *below = g_object_new(GTK_TYPE_SCROLLED_WINDOW, "child", page->inspector,
                                    "height-request", INSPECTOR_HEIGHT, NULL);
    GtkWidget *halves =
        g_object_new(GTK_TYPE_PANED, "orientation", GTK_ORIENTATION_VERTICAL, "start-child", panes,
                     "end-child", below, "resize-end-child", FALSE, NULL);
    gtk_stack_add_named(GTK_STACK(stack), column_of(0, tools_new(page), halves, NULL), "code");
    gtk_stack_add_named(GTK_STACK(stack),
                        notice_new("text-x-generic-symbolic", "No code for this launch",
                                   "The report has none of its instructions. Profile it with "
                                   "--set full, or with --section SourceCounters."),
                        "none");
    compute_watch(compute, stack, show_source, page);
    g_signal_connect_data(stack, "map", G_CALLBACK(seek_goal), page, NULL,
                          G_CONNECT_SWAPPED | G_CONNECT_AFTER);
    return launch_page_new(compute, stack, panes);
}
