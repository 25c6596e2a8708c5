/* libdw, opened only in a tracer. Linking it would cost every server process a megabyte. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdwfl.h>

/* clang-format off */
#define LIBDW_FUNCTIONS(each)                                                                      \
    each(dwfl_begin) each(dwfl_linux_proc_report)                                                  \
    each(dwfl_linux_proc_find_elf) each(dwfl_report_end) each(dwfl_attach_state)                   \
    each(dwfl_getthread_frames) each(dwfl_thread_state_registers)                                  \
    each(dwfl_thread_state_register_pc) each(dwfl_frame_pc) each(dwfl_frame_reg)                   \
    each(dwfl_addrmodule) each(dwfl_module_info) each(dwfl_module_addrinfo)                        \
    each(dwfl_module_nextcu) each(dwarf_haspc) each(dwarf_getsrc_die) each(dwarf_linesrc)          \
    each(dwarf_lineno) each(dwarf_child) each(dwarf_siblingof) each(dwarf_tag) each(dwarf_diename) \
    each(dwarf_attr) each(dwarf_formudata) each(dwarf_getsrcfiles) each(dwarf_filesrc)          \
    each(dwarf_attr_integrate) each(dwarf_formstring)
/* clang-format on */

#define LIBDW_MEMBER(name) __typeof__(name) *(name);

extern struct libdw { LIBDW_FUNCTIONS(LIBDW_MEMBER) } libdw;
