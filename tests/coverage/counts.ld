/* Gathers gcov's counters on pages of their own, for counts.c. It needs -fdata-sections. */
SECTIONS {
    .counts : ALIGN(CONSTANT(MAXPAGESIZE)) {
        HIDDEN(counts_begin = .);
        *(.bss.__gcov0.*)
        . = ALIGN(CONSTANT(MAXPAGESIZE));
        HIDDEN(counts_end = .);
    }
    /* Past the note's header and its name, "GNU". */
    HIDDEN(counts_build_id = ADDR(.note.gnu.build-id) + 16);
}
INSERT BEFORE .bss;
