#include "gdb-ppu/agent/orders.h"

#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Orders none = {.references = 1 << 30};
static Orders *latest = &none;

static uint64_t next_number(char **text)
{
    return strtoull(*text, text, 10);
}

// The extension writes breakpoints in order.
static void read_line(Orders *orders, char *line)
{
    const char *word = strsep(&line, " ");
    uint64_t first = line ? next_number(&line) : 0;
    if (!line)
        return;
    if (!strcmp(word, "break")) {
        Breakpoint *breakpoint = &orders->breakpoints[orders->breakpoint_count++];
        breakpoint->address = first;
        breakpoint->spent_in = next_number(&line);
        breakpoint->wants_each_lane = next_number(&line);
        breakpoint->condition = line + strspn(line, " ");
    } else if (!strcmp(word, "watch")) {
        Watchpoint *watchpoint = &orders->watchpoints[orders->watchpoint_count];
        watchpoint->number = first;
        watchpoint->launch = next_number(&line);
        watchpoint->block = next_number(&line);
        watchpoint->address = next_number(&line);
        watchpoint->size = next_number(&line);
        orders->watchpoint_count += watchpoint->size && watchpoint->size <= LARGEST_WATCH;
    }
    orders->breaks_on_launch |= !strcmp(word, "break_on_launch") && first;
    orders->blocks_launches |= !strcmp(word, "launch_blocking") && first;
    orders->records |= !strcmp(word, "reverse") && first;
}

static Orders *read_orders(uint64_t generation)
{
    Orders *orders = calloc(1, sizeof *orders);
    if (!orders)
        return NULL;
    orders->generation = generation;
    orders->references = 1;
    char *rest = orders->text = strndup(page->orders, sizeof page->orders);
    size_t lines = 1;
    for (const char *end = rest; end && (end = strchr(end, '\n')); end++)
        lines++;
    orders->breakpoints = calloc(lines, sizeof(Breakpoint));
    orders->watchpoints = calloc(lines, sizeof(Watchpoint));
    if (!rest || !orders->breakpoints || !orders->watchpoints) {
        orders_release(orders);
        return NULL;
    }
    while (rest)
        read_line(orders, strsep(&rest, "\n"));
    return orders;
}

Orders *orders_take(void)
{
    LOCK(&lock);
    uint64_t generation = page ? page->generation : latest->generation;
    Orders *fresh = generation != latest->generation ? read_orders(generation) : NULL;
    if (fresh) {
        orders_release(latest);
        latest = fresh;
    }
    latest->references++;
    return latest;
}

void orders_release(Orders *orders)
{
    if (!orders || --orders->references)
        return;
    free(orders->breakpoints);
    free(orders->watchpoints);
    free(orders->text);
    free(orders);
}

const Breakpoint *orders_breakpoint_at(const Orders *orders, uint64_t address)
{
    size_t low = 0;
    for (size_t high = orders->breakpoint_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (orders->breakpoints[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < orders->breakpoint_count && orders->breakpoints[low].address == address
               ? &orders->breakpoints[low]
               : NULL;
}
