// Reads C's arithmetic, comparisons, members, subscripts and pointers, with nvcc's types.

#include "gdb-ppu/agent/filter_terms.h"
#include "gdb-ppu/shadow/entries.h"

#include <ctype.h>
#include <locale.h>
#include <setjmp.h>
#include <stdlib.h>

enum {
    LONGEST_NAME = 256,
    DEEPEST_NESTING = 64,
    JOINING = 2, // The precedence of &&.
};

static const Scalar INT = {4, true}, UNSIGNED = {4}, LONG = {8, true}, ADDRESS = {8},
                    FLOAT = {4, true, true}, DOUBLE = {8, true, true};

typedef struct {
    const Term *term;
    const Entry *type;  // Of a pointer, or of what is at an address. Else NULL.
    uint32_t dimension; // How many of an array's have been chosen from.
    bool is_address;
} Operand;

typedef struct {
    Filter *filter;
    const char *rest;
    const HggcLaunch *launch;
    const HggcInstruction *instruction;
    const Routine *routine;
    uint32_t depth;
    jmp_buf refusal;
} Reader;

static const struct {
    const char *text;
    uint8_t precedence;
    TermKind kind;
    bool swaps;
} operators[] = {
    {"||", 1, TERM_EITHER},
    {"&&", JOINING, TERM_BOTH},
    {"|", 3, TERM_OR},
    {"^", 4, TERM_XOR},
    {"&", 5, TERM_AND},
    {"==", 6, TERM_EQUAL},
    {"!=", 6, TERM_UNEQUAL},
    {"<<", 8, TERM_LEFT},
    {">>", 8, TERM_RIGHT},
    {"<=", 7, TERM_AT_MOST},
    {">=", 7, TERM_AT_MOST, true},
    {"<", 7, TERM_LESS},
    {">", 7, TERM_LESS, true},
    {"+", 9, TERM_ADD},
    {"-", 9, TERM_SUBTRACT},
    {"*", 10, TERM_MULTIPLY},
    {"/", 10, TERM_DIVIDE},
    {"%", 10, TERM_REMAINDER},
};

static Operand read_binary(Reader *reader, uint32_t least_precedence);

static void require(Reader *reader, bool holds)
{
    if (!holds)
        longjmp(reader->refusal, 1);
}

static const Term *add_term(Reader *reader, Term term)
{
    Filter *filter = reader->filter;
    require(reader, filter->term_count < MOST_TERMS);
    filter->terms[filter->term_count] = term;
    return &filter->terms[filter->term_count++];
}

static const Term *constant(Reader *reader, Scalar type, uint64_t value)
{
    return add_term(reader, (Term){TERM_CONSTANT, type, .value = value});
}

static const Term *convert(Reader *reader, const Term *term, Scalar type)
{
    if (term->kind == TERM_CONSTANT && !type.is_float && (int64_t)term->value >= 0 &&
        term->value <= INT32_MAX)
        return constant(reader, type, term->value);
    return !memcmp(&term->type, &type, sizeof type)
               ? term
               : add_term(reader, (Term){TERM_CONVERT, type, term});
}

static const Term *displace(Reader *reader, const Term *address, uint64_t offset)
{
    return !offset ? address
                   : add_term(reader, (Term){TERM_ADD, ADDRESS, address,
                                             constant(reader, ADDRESS, offset)});
}

static bool is_next(Reader *reader, const char *text)
{
    reader->rest += strspn(reader->rest, " \t");
    return !strncmp(reader->rest, text, strlen(text));
}

static bool accept(Reader *reader, const char *text)
{
    bool found = is_next(reader, text);
    reader->rest += found ? strlen(text) : 0;
    return found;
}

static void read_name(Reader *reader, char name[LONGEST_NAME])
{
    is_next(reader, "");
    size_t length = 0;
    while (isalnum((unsigned char)reader->rest[length]) || reader->rest[length] == '_')
        length++;
    require(reader, length && length < LONGEST_NAME);
    *(char *)mempcpy(name, reader->rest, length) = '\0';
    reader->rest += length;
}

static bool is_reference(const Entry *type)
{
    return type->tag == DW_TAG_reference_type || type->tag == DW_TAG_rvalue_reference_type;
}

static Scalar scalar_of(Reader *reader, const Entry *type)
{
    if (type->tag == DW_TAG_pointer_type || is_reference(type))
        return ADDRESS;
    uint64_t size = type_size(type), encoding = entry_number(type, DW_AT_encoding, 0);
    require(reader, type->tag == DW_TAG_base_type && size && size <= 8 && !(size & (size - 1)));
    if (encoding == DW_ATE_float) {
        require(reader, size >= 4);
        return size == 4 ? FLOAT : DOUBLE;
    }
    return (Scalar){size, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char};
}

static Operand at_address(Reader *reader, const Term *address, const Entry *type);

static Operand decode(Reader *reader, const Term *bits, const Entry *type)
{
    require(reader, type);
    const Term *term = add_term(reader, (Term){TERM_DECODE, scalar_of(reader, type), bits});
    if (is_reference(type))
        return at_address(reader, term, entry_type(type));
    return (Operand){term, type->tag == DW_TAG_pointer_type ? type : NULL};
}

static Operand load(Reader *reader, Operand operand)
{
    if (!operand.is_address)
        return operand;
    Term bits = {TERM_LOAD, {scalar_of(reader, operand.type).size}, operand.term};
    return decode(reader, add_term(reader, bits), operand.type);
}

static Operand at_address(Reader *reader, const Term *address, const Entry *type)
{
    require(reader, type);
    Operand operand = {address, type, .is_address = true};
    return is_reference(type) ? load(reader, operand) : operand;
}

static const Term *number_of(Reader *reader, Operand operand)
{
    const Term *term = load(reader, operand).term;
    return term->type.size < 4 ? convert(reader, term, INT) : term;
}

static const Term *address_of_named(Reader *reader, const char *name)
{
    HggcVariable variable;
    require(reader, debugging->findVariable(reader->launch, reader->instruction->function, name,
                                            &variable));
    if (variable.space != HGGC_SHARED && variable.space != HGGC_LOCAL)
        return constant(reader, ADDRESS,
                        variable.address + (variable.space == HGGC_PARAM
                                                ? (uintptr_t)reader->launch->parameters
                                                : 0));
    Term base = {variable.space == HGGC_SHARED ? TERM_SHARED : TERM_LOCALS, ADDRESS};
    return displace(reader, add_term(reader, base), variable.address);
}

static Operand read_variable(Reader *reader, const Entry *variable)
{
    const Routine *routine = reader->routine;
    const Span *span = storage_at(variable->storage, reader->instruction->index);
    require(reader, span);
    const Place *place = span->places[0];
    const Entry *type = entry_type(variable);
    if (place->kind == PLACE_CONSTANT)
        return decode(reader, constant(reader, ADDRESS, place->offset), type);
    uint32_t registers = routine->body->register_count;
    const Term *term =
        place->kind == PLACE_CELL
            ? address_of_named(reader,
                               ((const Cell *)routine->shadow->cells.items)[place->index].name)
        : place->index >= registers
            ? address_of_named(reader,
                               ((const char **)routine->named.items)[place->index - registers])
            : add_term(reader, (Term){TERM_REGISTER, ADDRESS, .value = place->index});
    return place->kind == PLACE_WORD
               ? decode(reader, term, type)
               : at_address(reader, displace(reader, term, place->offset), type);
}

static Operand read_named(Reader *reader)
{
    char name[LONGEST_NAME];
    read_name(reader, name);
    const HggcLaunch *launch = reader->launch;
    bool is_thread = !strcmp(name, "threadIdx"), is_size = !strcmp(name, "blockDim");
    if (is_thread || is_size || !strcmp(name, "blockIdx") || !strcmp(name, "gridDim")) {
        char axis[LONGEST_NAME];
        require(reader, accept(reader, "."));
        read_name(reader, axis);
        require(reader, *axis >= 'x' && *axis <= 'z' && !axis[1]);
        if (is_size || *name == 'g')
            return (Operand){
                constant(reader, UNSIGNED, (is_size ? launch->block : launch->grid)[*axis - 'x'])};
        return (Operand){add_term(
            reader, (Term){is_thread ? TERM_THREAD : TERM_BLOCK, UNSIGNED, .value = *axis - 'x'})};
    }
    if (!strcmp(name, "true") || !strcmp(name, "false") || !strcmp(name, "warpSize"))
        return (Operand){constant(reader, INT, *name == 'w' ? HGGC_LANES : *name == 't')};
    const Entry *variable =
        routine_find_variable(reader->routine, reader->instruction->index, name);
    require(reader, variable);
    return read_variable(reader, variable);
}

// $ppu_reg("NAME"), with the type that the extension gives it.
static Operand read_register(Reader *reader)
{
    char name[LONGEST_NAME];
    accept(reader, "%");
    read_name(reader, name);
    require(reader, accept(reader, "\"") && accept(reader, ")"));
    uint32_t index = routine_find_register(reader->routine, name);
    require(reader, index != UINT32_MAX);
    PtxType type = reader->routine->body->registers[index].type;
    uint32_t size = ptx_type_size(type);
    Scalar scalar = type == PTX_F32   ? FLOAT
                    : type == PTX_F64 ? DOUBLE
                                      : (Scalar){size < 8 ? size : 8, register_is_signed(type)};
    const Term *bits = add_term(reader, (Term){TERM_REGISTER, ADDRESS, .value = index});
    return (Operand){add_term(reader, (Term){TERM_DECODE, scalar, bits})};
}

static Operand read_number(Reader *reader)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(reader->rest, &end, 0);
    bool is_decimal = *reader->rest != '0';
    if (*end && strchr(".eE", *end)) {
        static _Atomic locale_t plain;
        if (!plain)
            plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
        require(reader, plain);
        union {
            double real;
            uint64_t bits;
        } number = {strtod_l(reader->rest, &end, plain)};
        bool is_single = tolower(*end) == 'f';
        if (is_single)
            number.real = strtof_l(reader->rest, &end, plain);
        reader->rest = end + is_single;
        return (Operand){constant(reader, is_single ? FLOAT : DOUBLE, number.bits)};
    }
    require(reader, !errno);
    size_t suffix = strspn(end, "uUlL");
    bool is_unsigned = memchr(end, 'u', suffix) || memchr(end, 'U', suffix);
    bool is_long = suffix > is_unsigned || value > UINT32_MAX;
    reader->rest = end + suffix;
    // GDB's versions differ on the types of these.
    require(reader, is_long || is_unsigned || !is_decimal || value <= INT32_MAX);
    Scalar type = {is_long ? 8 : 4, !is_unsigned && value <= (is_long ? INT64_MAX : INT32_MAX)};
    return (Operand){constant(reader, type, value)};
}

static Operand read_member(Reader *reader, Operand object)
{
    char name[LONGEST_NAME];
    read_name(reader, name);
    require(reader, object.is_address);
    const Entry *member = object.type->first_child;
    while (member && (member->tag != DW_TAG_member ||
                      strcmp(entry_string(member, DW_AT_name) ?: "", name) != 0))
        member = member->next;
    uint64_t offset = 0;
    require(reader, member && member_offset(member, &offset));
    return at_address(reader, displace(reader, object.term, offset), entry_type(member));
}

static Operand element(Reader *reader, Operand base, const Term *index)
{
    bool is_array = base.is_address && base.type->tag == DW_TAG_array_type;
    if (!is_array)
        base = load(reader, base);
    require(reader, base.type && !index->type.is_float && (is_array || !base.is_address));
    uint64_t step = type_size(entry_type(base.type));
    uint32_t inner = 0;
    for (const Entry *next;
         is_array && (next = type_dimension(base.type, base.dimension + inner + 1)); inner++)
        step *= dimension_length(next);
    require(reader, step);
    const Term *offset =
        add_term(reader, (Term){TERM_MULTIPLY, ADDRESS, convert(reader, index, ADDRESS),
                                constant(reader, ADDRESS, step)});
    const Term *address = add_term(reader, (Term){TERM_ADD, ADDRESS, base.term, offset});
    return inner ? (Operand){address, base.type, base.dimension + 1, true}
                 : at_address(reader, address, entry_type(base.type));
}

static Operand dereference(Reader *reader, Operand pointer)
{
    return element(reader, pointer, constant(reader, LONG, 0));
}

static Operand read_postfix(Reader *reader)
{
    Operand operand;
    if (accept(reader, "(")) {
        operand = read_binary(reader, 0);
        require(reader, accept(reader, ")"));
    } else if (accept(reader, "$ppu_reg(\"")) {
        operand = read_register(reader);
    } else {
        bool is_number = isdigit((unsigned char)*reader->rest) || *reader->rest == '.';
        operand = is_number ? read_number(reader) : read_named(reader);
    }
    while (true) {
        if (accept(reader, ".")) {
            operand = read_member(reader, operand);
        } else if (accept(reader, "->")) {
            operand = read_member(reader, dereference(reader, operand));
        } else if (accept(reader, "[")) {
            operand = element(reader, operand, number_of(reader, read_binary(reader, 0)));
            require(reader, accept(reader, "]"));
        } else {
            return operand;
        }
    }
}

static Scalar common_type(Scalar a, Scalar b)
{
    if (a.is_float != b.is_float)
        return a.is_float ? a : b;
    return a.size != b.size ? (a.size > b.size ? a : b) : a.is_signed ? b : a;
}

static Operand combine(Reader *reader, TermKind kind, Operand a, Operand b)
{
    a = load(reader, a);
    b = load(reader, b);
    const Term *left = number_of(reader, a), *right = number_of(reader, b);
    if (kind == TERM_BOTH || kind == TERM_EITHER)
        return (Operand){add_term(reader, (Term){kind, INT, left, right})};
    bool compares = kind >= TERM_EQUAL, shifts = kind == TERM_LEFT || kind == TERM_RIGHT;
    Scalar type = common_type(left->type, right->type);
    require(reader, compares || (!a.type && !b.type && (kind <= TERM_DIVIDE || !type.is_float)));
    if (shifts)
        return (Operand){add_term(reader, (Term){kind, left->type, left, right})};
    return (Operand){
        add_term(reader, (Term){kind, compares ? INT : type, convert(reader, left, type),
                                convert(reader, right, type)})};
}

static Operand read_unary(Reader *reader)
{
    require(reader, ++reader->depth < DEEPEST_NESTING && !is_next(reader, "--"));
    Operand operand;
    if (accept(reader, "*"))
        operand = dereference(reader, read_unary(reader));
    else if (accept(reader, "!"))
        operand =
            combine(reader, TERM_EQUAL, read_unary(reader), (Operand){constant(reader, INT, 0)});
    else if (accept(reader, "-"))
        operand = combine(reader, TERM_MULTIPLY, read_unary(reader),
                          (Operand){constant(reader, INT, -1)});
    else if (accept(reader, "~"))
        operand =
            combine(reader, TERM_XOR, read_unary(reader), (Operand){constant(reader, INT, -1)});
    else
        operand = read_postfix(reader);
    reader->depth--;
    return operand;
}

static Operand read_binary(Reader *reader, uint32_t least_precedence)
{
    Operand left = read_unary(reader);
    while (true) {
        size_t i = 0;
        while (i < COUNT_OF(operators) && !is_next(reader, operators[i].text))
            i++;
        if (i == COUNT_OF(operators) || operators[i].precedence < least_precedence)
            return left;
        require(reader, !is_next(reader, "--") && accept(reader, operators[i].text));
        Operand right = read_binary(reader, operators[i].precedence + 1);
        left = operators[i].swaps ? combine(reader, operators[i].kind, right, left)
                                  : combine(reader, operators[i].kind, left, right);
    }
}

static bool read_whole(Reader *reader)
{
    if (setjmp(reader->refusal))
        return false;
    const Term *root = number_of(reader, read_binary(reader, 0));
    require(reader, is_next(reader, "") && !*reader->rest);
    reader->filter->root = root;
    return true;
}

// Whether && binds the least of all that is outside parentheses.
static bool is_conjunction(const char *text)
{
    int depth = 0;
    for (const char *at = text; *at; at++) {
        depth += (*at == '(') - (*at == ')');
        bool assigns = *at == '=' && at[1] != '=' && at > text &&
                       (!strchr("=!<>", at[-1]) || (at > text + 1 && at[-2] == at[-1]));
        if (*at == '\'' || (depth <= 0 && (assigns || strchr("?,", *at) || !strncmp(at, "||", 2))))
            return false;
    }
    return true;
}

static void read_leading_terms(Reader *reader)
{
    if (setjmp(reader->refusal))
        return;
    while (true) {
        Operand next = read_binary(reader, JOINING + 1);
        require(reader, accept(reader, "&&"));
        const Term *before = reader->filter->root;
        reader->filter->root = before ? combine(reader, TERM_BOTH, (Operand){before}, next).term
                                      : number_of(reader, next);
    }
}

Filter *filter_create(const char *condition, const HggcLaunch *launch,
                      const HggcInstruction *instruction, const Routine *routine)
{
    KEEP_ERRNO;
    Filter *filter = calloc(1, sizeof *filter);
    if (!filter)
        return NULL;
    filter->is_whole = read_whole(&(Reader){filter, condition, launch, instruction, routine});
    if (!filter->is_whole && is_conjunction(condition)) {
        filter->term_count = 0;
        read_leading_terms(&(Reader){filter, condition, launch, instruction, routine});
    }
    return filter;
}

void filter_destroy(Filter *filter)
{
    free(filter);
}
