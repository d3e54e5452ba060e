// Orders a function so that running the lowest group first makes lanes wait for each other where
// their paths meet: every stretch follows all that lead to it, but for a loop's way back, and a
// loop is in one piece, with that way back at its end.

#include "runtime/exec/decode/graph.h"
#include "runtime/exec/ops/handlers.h"

enum {
    DEEPEST_LOOP = 1000,
};

typedef struct {
    uint32_t rank; // In reverse postorder; NOWHERE if it cannot be reached.
    uint32_t loop; // The header of the innermost loop that holds it, not counting its own.
    uint32_t ways_back;
    LIST(uint32_t) members; // Of its loop, by rank. Inner loops are there by their headers.
    uint32_t new_first;
    uint32_t latch; // The jump that ends its loop, if it has one.
} Place;

typedef struct {
    Decoder *decoder;
    Draft *draft;
    Graph graph;
    Place *places; // One more, for the function as a whole.
    uint32_t *by_rank;
    uint32_t reached;
    LIST(uint32_t) sequence; // Stretches, and the end of each loop as its header plus graph.count.
    LIST(Node) nodes;
} Ordering;

static void rank_stretches(Ordering *ordering)
{
    uint32_t count = ordering->graph.count, depth = 1, unranked = count;
    uint32_t *stack = decoder_scratch(ordering->decoder, count, sizeof *stack);
    uint32_t *tried = decoder_scratch(ordering->decoder, count, sizeof *tried);
    uint32_t *by_rank = decoder_scratch(ordering->decoder, count, sizeof *by_rank);
    for (uint32_t i = 0; i < count; i++)
        ordering->places[i] = (Place){.rank = i ? NOWHERE : 0, .loop = count, .latch = NOWHERE};
    while (depth) {
        uint32_t top = stack[depth - 1];
        const Stretch *stretch = &ordering->graph.stretches[top];
        if (tried[top] == stretch->successors.count) {
            by_rank[--unranked] = stack[--depth];
            continue;
        }
        uint32_t next = stretch->successors.items[tried[top]++];
        if (ordering->places[next].rank == NOWHERE) {
            ordering->places[next].rank = 0;
            stack[depth++] = next;
        }
    }
    ordering->by_rank = by_rank + unranked;
    ordering->reached = count - unranked;
    for (uint32_t rank = 0; rank < ordering->reached; rank++)
        ordering->places[ordering->by_rank[rank]].rank = rank;
}

// Inner loops are known by now, and each is taken in whole, through its header.
static void gather_loop(Ordering *ordering, uint32_t header, uint32_t *stack)
{
    Place *places = ordering->places;
    uint32_t depth = 0, outside = ordering->graph.count;
    stack[depth++] = header;
    while (depth) {
        uint32_t top = stack[--depth];
        const Stretch *stretch = &ordering->graph.stretches[top];
        for (uint32_t i = 0; i < stretch->predecessors.count; i++) {
            uint32_t member = stretch->predecessors.items[i];
            if (places[member].rank == NOWHERE || places[member].rank < places[header].rank)
                continue;
            places[header].ways_back += top == header;
            while (member != header && places[member].loop != outside)
                member = places[member].loop;
            if (member != header) {
                places[member].loop = header;
                stack[depth++] = member;
            }
        }
    }
}

static void find_loops(Ordering *ordering)
{
    uint32_t *stack = decoder_scratch(ordering->decoder, ordering->graph.count, sizeof *stack);
    for (uint32_t rank = ordering->reached; rank-- > 0;)
        gather_loop(ordering, ordering->by_rank[rank], stack);
    for (uint32_t rank = 0; rank < ordering->reached; rank++) {
        uint32_t stretch = ordering->by_rank[rank];
        APPEND(ordering->decoder, ordering->places[ordering->places[stretch].loop].members,
               stretch);
    }
}

static bool leads_to(const Stretch *stretch, uint32_t target)
{
    for (uint32_t i = 0; i < stretch->successors.count; i++) {
        if (stretch->successors.items[i] == target)
            return true;
    }
    return false;
}

static void list_members(Ordering *ordering, uint32_t loop, uint32_t depth)
{
    const Place *place = &ordering->places[loop];
    if (depth > DEEPEST_LOOP && place->members.count)
        decoder_fail(ordering->decoder, "its loops are nested more than %d deep", DEEPEST_LOOP);
    for (uint32_t i = 0; i < place->members.count; i++) {
        uint32_t member = place->members.items[i], count = ordering->graph.count;
        APPEND(ordering->decoder, ordering->sequence, member);
        uint32_t ways_back = ordering->places[member].ways_back;
        list_members(ordering, member, depth + 1);
        uint32_t last = ordering->sequence.items[ordering->sequence.count - 1];
        if (ways_back > (last < count && leads_to(&ordering->graph.stretches[last], member)))
            APPEND(ordering->decoder, ordering->sequence, member + count);
    }
}

static void add_jump(Ordering *ordering, const Node *from, uint32_t target)
{
    Node jump = {
        .run = run_jump,
        .instruction = from->instruction,
        .function = from->function,
        .flow = FLOW_JUMP,
        .target = target,
    };
    APPEND(ordering->decoder, ordering->nodes, jump);
}

// Lanes may be waiting where paths meet, and only a branch or a jump looks for them.
static void copy_stretch(Ordering *ordering, uint32_t index, uint32_t following)
{
    const Stretch *stretch = &ordering->graph.stretches[index];
    const Node *nodes = ordering->draft->nodes.items, *last = &nodes[stretch->end - 1];
    ordering->places[index].new_first = ordering->nodes.count;
    for (uint32_t i = stretch->first; i < stretch->end; i++)
        APPEND(ordering->decoder, ordering->nodes, nodes[i]);
    if (!falls_through(last))
        return;
    if (following == index + 1 &&
        (last->flow == FLOW_BRANCH || ordering->graph.stretches[following].predecessors.count == 1))
        return;
    if (last->flow == FLOW_BRANCH && ordering->graph.stretch_of[last->target] == following) {
        Node *copy = &ordering->nodes.items[ordering->nodes.count - 1];
        copy->immediate = ~copy->immediate;
        copy->target = stretch->end;
    } else {
        add_jump(ordering, last, stretch->end);
    }
}

static void retarget(Ordering *ordering, uint32_t index)
{
    Node *node = &ordering->nodes.items[index];
    uint32_t count, *targets = node_targets(node, &count);
    // Lanes that are about to end need not wait for anyone, but a debugger must see them there.
    if (node->flow != FLOW_TABLE && count && !ordering->decoder->keeps_registers &&
        ordering->draft->nodes.items[*targets].run == run_exit) {
        node->run = node->flow == FLOW_BRANCH ? run_exit_if : run_exit;
        node->flow = node->flow == FLOW_BRANCH ? FLOW_BRANCH : FLOW_END;
    }
    for (uint32_t i = 0; i < count; i++) {
        const Place *place = &ordering->places[ordering->graph.stretch_of[targets[i]]];
        bool takes_latch =
            place->new_first <= index && index < place->latch && place->latch != NOWHERE;
        targets[i] = takes_latch ? place->latch : place->new_first;
    }
}

void order_nodes(Decoder *decoder, Draft *draft)
{
    Ordering ordering = {.decoder = decoder, .draft = draft, .graph = graph_build(decoder, draft)};
    uint32_t count = ordering.graph.count;
    ordering.places = decoder_scratch(decoder, count + 1, sizeof(Place));
    rank_stretches(&ordering);
    find_loops(&ordering);
    list_members(&ordering, count, 0);
    for (uint32_t i = 0; i < ordering.sequence.count; i++) {
        uint32_t entry = ordering.sequence.items[i];
        if (entry < count) {
            uint32_t next =
                i + 1 < ordering.sequence.count ? ordering.sequence.items[i + 1] : count;
            copy_stretch(&ordering, entry, next < count ? next : NOWHERE);
        } else {
            uint32_t first = ordering.graph.stretches[entry - count].first;
            ordering.places[entry - count].latch = ordering.nodes.count;
            add_jump(&ordering, &draft->nodes.items[first], first);
        }
    }
    for (uint32_t i = 0; i < ordering.nodes.count; i++)
        retarget(&ordering, i);
    draft->nodes.items = ordering.nodes.items;
    draft->nodes.count = draft->nodes.capacity = ordering.nodes.count;
}
