/* Names frames with functions and lines from DWARF, or else from the symbol table alone. */
#include "trace/symbols.h"

#include "base/text.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_SCOPE_DEPTH = 64,
    /* A template's name can be far longer, and would crowd out the file and line. */
    MAX_NAME_BYTES = 300,
};

struct position {
    const char *function, *file;
    int line;
};

/* What all the positions of one address share. */
struct address {
    const char *object;
    uint64_t offset;
    unsigned repeats;
};

static bool is_mangled(const char *name) {
    return name && strncmp(name, "_Z", 2) == 0;
}

/* The C++ name that a symbol stands for, which the caller frees; or NULL. A process that has C++
 * code in it has used this library, so it is there when it is needed. */
static char *demangle(const char *symbol) {
    void *library = is_mangled(symbol) ? dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL) : NULL;
    char *(*convert)(const char *, char *, size_t *, int *) =
        library ? dlsym(library, "__cxa_demangle") : NULL;
    return convert ? convert(symbol, NULL, NULL, NULL) : NULL;
}

static void add_line(json_t *lines, struct position position, const struct address *address) {
    char memory[512];
    struct text line = TEXT_IN(memory);
    char *demangled = demangle(position.function);
    const char *name = demangled ? demangled : position.function ? position.function : "??";
    text_format(&line, "%.*s%s", MAX_NAME_BYTES, name, strlen(name) > MAX_NAME_BYTES ? "..." : "");
    free(demangled);
    if (position.file && position.line > 0) /* 0 marks code that an optimiser has merged */
        text_format(&line, " at %s:%d (%s)", basename(position.file), position.line,
                    address->object);
    else
        text_format(&line, " (%s+0x%" PRIx64 ")", address->object, address->offset);
    if (address->repeats > 1)
        text_format(&line, ", %u times", address->repeats);
    json_array_append_new(lines, json_text(text_end(&line)));
}

/* Collects the functions around the address, outermost first, and returns their number. */
static size_t find_functions(Dwarf_Die *scope, Dwarf_Addr pc, Dwarf_Die *found, int depth) {
    Dwarf_Die child;
    if (depth == MAX_SCOPE_DEPTH || libdw.dwarf_child(scope, &child) != 0)
        return 0;
    do {
        int tag = libdw.dwarf_tag(&child);
        size_t own = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (tag != DW_TAG_namespace && libdw.dwarf_haspc(&child, pc) != 1)
            continue;
        *found = child;
        size_t count = own + find_functions(&child, pc, found + own, depth + 1);
        if (count > 0)
            return count;
    } while (libdw.dwarf_siblingof(&child, &child) == 0);
    return 0;
}

static Dwarf_Word number_in(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    libdw.dwarf_formudata(libdw.dwarf_attr(entry, name, &attribute), &number);
    return number;
}

/* The mangled name if there is one, since only that has the class and the namespace. */
static const char *name_of(Dwarf_Die *function) {
    Dwarf_Attribute attribute;
    const char *linked = libdw.dwarf_formstring(
        libdw.dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    return is_mangled(linked) ? linked : libdw.dwarf_diename(function);
}

static struct position call_site(Dwarf_Die *unit, Dwarf_Die *inlined) {
    Dwarf_Files *files;
    struct position position = {.line = (int)number_in(inlined, DW_AT_call_line)};
    if (libdw.dwarf_getsrcfiles(unit, &files, NULL) == 0)
        position.file = libdw.dwarf_filesrc(files, number_in(inlined, DW_AT_call_file), NULL, NULL);
    return position;
}

/* The units are searched one by one, since clang writes no table of their addresses. */
static Dwarf_Die *find_unit(Dwfl_Module *module, Dwarf_Addr pc, Dwarf_Addr *bias) {
    Dwarf_Die *unit = NULL;
    while ((unit = libdw.dwfl_module_nextcu(module, unit, bias)))
        if (libdw.dwarf_haspc(unit, pc - *bias) == 1)
            break;
    return unit;
}

static void describe(json_t *lines, Dwfl_Module *module, const struct frame *frame,
                     const char *symbol) {
    Dwarf_Addr start, bias;
    const char *path = libdw.dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL);
    struct address address = {basename(path), frame->pc - start, frame->repeats};
    struct position position = {0};
    Dwarf_Die functions[MAX_SCOPE_DEPTH], *unit = find_unit(module, frame->pc, &bias);
    Dwarf_Line *line = unit ? libdw.dwarf_getsrc_die(unit, frame->pc - bias) : NULL;
    if (line && libdw.dwarf_lineno(line, &position.line) == 0)
        position.file = libdw.dwarf_linesrc(line, NULL, NULL);

    size_t count = unit ? find_functions(unit, frame->pc - bias, functions, 0) : 0;
    for (; count > 1; count--) {
        position.function = name_of(&functions[count - 1]);
        add_line(lines, position, &address);
        position = call_site(unit, &functions[count - 1]);
    }
    position.function = count ? name_of(&functions[0]) : NULL;
    /* For a static C++ function, gcc puts the mangled name only in the symbol table. */
    if (!position.function || (is_mangled(symbol) && !is_mangled(position.function)))
        position.function = symbol;
    add_line(lines, position, &address);
}

static const char *symbol_at(const struct target *target, const struct frame *frame) {
    GElf_Off offset;
    GElf_Sym entry;
    return libdw.dwfl_module_addrinfo(libdw.dwfl_addrmodule(target->dwfl, frame->pc), frame->pc,
                                      &offset, &entry, NULL, NULL, NULL);
}

static bool is_in(const struct target *target, const struct stack *stack, size_t index,
                  const char *function) {
    const char *symbol = index < stack->count ? symbol_at(target, &stack->frames[index]) : NULL;
    return symbol && strcmp(symbol, function) == 0;
}

/* Whether the frames from `index` outward are only the server's call of a module. The names must
 * match those in server/servlet/. An optimiser inlines run_filters_and_handler. */
static bool calls_the_module(const struct target *target, const struct stack *stack, size_t index) {
    if (is_in(target, stack, index, "run_and_call_done"))
        return true;
    index += is_in(target, stack, index, "chain_run_next");
    index += is_in(target, stack, index, "run_filters_and_handler");
    return is_in(target, stack, index, "phases_handle");
}

json_t *stack_describe(struct target *target, const struct stack *stack) {
    json_t *lines = json_array();
    for (size_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        if (i > 0 && calls_the_module(target, stack, i))
            return lines;
        describe(lines, libdw.dwfl_addrmodule(target->dwfl, frame->pc), frame,
                 symbol_at(target, frame));
    }
    if (!stack->whole)
        json_array_append_new(lines, json_string("(the rest is too deep, or cannot be read)"));
    return lines;
}
