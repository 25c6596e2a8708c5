/* From files to directives: lines, words, sections, variables, conditions and includes. */
#include "reading.h"
#include "scratch.h"
#include "suite.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

SUITE(.name = "syntax", .after_each = reading_end);

/* These tests check only the reader, so made-up directives keep the cases short. */
static const char *outline_of(const char *text) {
    read_text(text);
    return outline();
}

/* ---- Lines and words ---- */

TEST(words_are_split_at_blanks_and_joined_by_quotes) {
    CHECK_STRING(outline_of(" \tA  b\tc \n\n\f\nB"), "A [b] [c]; B; ");
    CHECK_STRING(outline_of("A \"b c\" 'd \"e\"' \"\""), "A [b c] [d \"e\"] []; ");
    CHECK_STRING(outline_of("A \"b\\\"c\" 'd\\'e' \"f\\\\\" \"g\\h\""),
                 "A [b\"c] [d'e] [f\\] [g\\h]; ");
    CHECK_STRING(outline_of("A it's b#c \"#d\" e\\f"), "A [it's] [b#c] [#d] [e\\f]; ");
    CHECK_ERROR("ErrorLog \"a", 1, "the closing \" is missing");
    CHECK_ERROR("ErrorLog 'a'b", 1, "a space must follow the closing '");
}

TEST(a_backslash_continues_a_directive_but_not_a_comment) {
    CHECK_STRING(outline_of("A b\\\nc \\ \r\n  \"d \\\ne\"\nB \\"), "A [bc] [d e]; B; ");
    CHECK_STRING(outline_of("# C:\\\nA\n  # ${NOT_SET} \"\nB"), "A; B; ");
    CHECK_ERROR("Timeout \\\n\\\n5\r\n\rTimeout \\\nx", 5, "not \"x\"");
}

TEST(a_comment_after_a_directive_gives_one_error) {
    CHECK_ERROR("LoadModule a a.so # mine\n<Location />\nSetHandler a\n</Location>", 1,
                "a comment needs a line of its own");
    CHECK_ERROR("<Executor db> # mine\n</Executor>\n<Location />\nExecutor db\n</Location>", 1,
                "a comment needs a line of its own");
    CHECK_ERROR("<Executor db>\n</Executor> # db", 2, "a comment needs a line of its own");
}

TEST(what_cannot_be_seen_is_named) {
    CHECK_ERROR("Timeout\u00a05", 1, "no-break or full-width space");
    CHECK_ERROR("\u3000Timeout 5", 1, "no-break or full-width space");
    CHECK_ERROR("ErrorLog \u201ca\u201d", 1, "typographic quote");
    CHECK_ERROR("\x1b[2J 5", 1, "\"\\x1b[2J\"");
    const char *utf16 = scratch_write_bytes("wide.conf", "\xff\xfeL\0i\0", 6);
    CHECK_STRING(read_source((struct document_source){.file = utf16}),
                 "wide.conf:1: the file has NUL bytes, so it is UTF-16 or not text; save it as "
                 "UTF-8\n");
}

/* ---- Sections ---- */

TEST(sections_nest) {
    CHECK_STRING(outline_of("<A b>\nC\n<D \"e>\" >\nF\n</d>\nG\n</A >\nH"),
                 "<A [b] { C; <D [e>] { F; }; G; }; H; ");
}

TEST(each_slip_in_a_section_gives_one_error) {
    CHECK_ERROR("\n</Location>", 2, "</Location> closes nothing");
    CHECK_ERROR("<Location /a>\n</Executor>", 2,
                "</Executor> stands where <Location> of line 1 needs </Location>");
    CHECK_ERROR("\n<IfDefine !A>", 2, "<IfDefine> is never closed; add </IfDefine>");
    CHECK_ERROR("<Location /a\n</Location>", 1, "must end with >");
    CHECK_ERROR("<Location /a>\n</Location", 2, "must end with >");
    CHECK_ERROR("< Location /a>\n</Location>", 1, "no space may follow the <");
    CHECK_ERROR("<Location /a> Executor admin </Location>", 1, "need a line each");
    CHECK_ERROR("<Location>\n</Location>", 1, "lacks an argument; write: <Location PATH>");
    CHECK_ERROR("<IfDefine>\nNonsense\n</IfDefine>", 1, "<IfDefine> lacks an argument");
    CHECK_ERROR("Location /a", 1, "Location is a section; write: <Location PATH>");
    CHECK_ERROR("\"<IfDefine\" main.conf", 1, "a section cannot start in quotes");
    CHECK_ERROR("<>\n</>", 1, "unknown section");
}

/* ---- Variables and conditions ---- */

TEST(a_variable_has_the_value_of_the_define_above) {
    CHECK_STRING(outline_of("Define v 1\nA ${v}\nDefine v ${v}2\nDefine v\nB x${v}y${v} $v"),
                 "A [1]; B [x12y12] [$v]; ");
    CHECK_STRING(
        outline_of("Define v \"a b\"\n<S ${v} \"${v}\">\n</S>\nDefine e \"\"\n${e}\nT${e}"),
        "<S [a] [b] [a b] { }; T; ");
    CHECK_ERROR("Define wait 5\nTimeout ${wiat}", 2,
                "${wiat} has no value from a Define or from the environment; did you mean "
                "\"wait\"?");
    CHECK_ERROR("Timeout ${wait}\nDefine wait 5", 1, "${wait} has no value");
    CHECK_ERROR("Define wait\nTimeout ${wait}", 2, "${wait} has no value");
    CHECK_ERROR("Define v 1\nDefine v 2\nUnDefine v\nTimeout ${v}", 4, "${v} has no value");
    CHECK_ERROR("Timeout ${v", 1, "has no closing }");
}

TEST(a_define_beats_the_environment_beats_the_module_folder) {
    struct document_source source = {
        .file = scratch_write("main.conf", "A ${EAGERD_MODULES}\nDefine EAGERD_MODULES own\n"
                                           "B ${EAGERD_MODULES}"),
        .module_folder = "installed"};
    setenv("EAGERD_MODULES", "${exported}", 1);
    read_source(source);
    CHECK_STRING(outline(), "A [${exported}]; B [own]; ");
    unsetenv("EAGERD_MODULES");
    read_source(source);
    CHECK_STRING(outline(), "A [installed]; B [own]; ");
}

TEST(if_define_follows_define_undefine_and_the_command_line) {
    const char *text = "Define Own\n"
                       "<IfDefine Own>\nA\n<IfDefine !Given>\nB\n</IfDefine>\nC\n</IfDefine>\n"
                       "<IfDefine own>\nD\n</IfDefine>\n"
                       "UnDefine Given\n"
                       "<S>\n<IfDefine !Given>\nE\n</IfDefine>\nF\n</S>\n";
    CHECK_STRING(outline_of(text), "A; B; C; <S { E; F; }; ");
    read_source((struct document_source){.file = scratch_path("main.conf"),
                                         .defines = (const char *[]){"Given"},
                                         .define_count = 1});
    CHECK_STRING(outline(), "A; C; <S { E; F; }; ");
}

TEST(if_module_knows_the_modules_above_by_any_name) {
    CHECK_STRING(outline_of("<IfModule a>\nEarly\n</IfModule>\nLoadModule a_module f\n"
                            "<IfModule A>\nB\n</IfModule>\n<IfModule mod_a.c>\nC\n</IfModule>\n"
                            "<IfModule !a>\nD\n</IfModule>\n<IfModule !ab>\nE\n</IfModule>\n"),
                 "LoadModule [a_module] [f]; B; C; E; ");
    CHECK_STRING(outline_of("<IfModule log_config_module>\nA\n</IfModule>\n"
                            "<IfModule mod_reqtimeout.c>\nB\n</IfModule>\n"),
                 "A; B; ");
}

TEST(skipped_lines_are_not_obeyed_but_must_nest) {
    ACCEPT("<IfDefine No>\nInclude missing\nDefine Inner\n<Odd ${x}>\n\"\n</Odd>\n</IfDefine>\n"
           "<IfDefine Inner>\nNonsense\n</IfDefine>");
    CHECK_ERROR("<IfDefine No>\n<A>\n</B>\n</IfDefine>", 3, "needs </A>");
}

TEST(many_variables_are_each_found) {
    enum {
        COUNT = 100000
    };
    struct buffer text = {0};
    for (int i = 0; i < 2 * COUNT; i++) {
        char line[64];
        snprintf(line, sizeof line, i < COUNT ? "Define v%d %d\n" : "Define v%d ${v%d}\n", i,
                 i % COUNT);
        buffer_must_append_string(&text, line);
    }
    buffer_must_append_string(&text, "UnDefine v7\nDefine v7\nDefine v8 new\nDefine v9\n"
                                     "A ${v100007} ${v199999} ${v8} ${v9}\nB ${v7}\n");
    int64_t before_us = clock_cpu_us();
    CHECK_CONTAINS(read_text(text.data), "${v7} has no value");
    CHECK(clock_cpu_us() - before_us < 10000000); /* a linear search would take far longer */
    CHECK_STRING(outline(), "A [7] [99999] [new] [9]; ");
    buffer_free(&text);
}

/* ---- Includes ---- */

TEST(an_include_is_read_in_place) {
    scratch_write("parts/one.conf", "A ${v}\nDefine v 2\nInclude two.conf");
    scratch_write("two.conf", "B");
    CHECK_STRING(outline_of("Define v 1\n<S>\nInclude parts/one.conf\n</S>\nInclude ./two.conf\n"
                            "C ${v}"),
                 "<S { A [1]; B; }; B; C [2]; ");
}

TEST(wildcards_and_folders_are_read_in_byte_order) {
    scratch_write("d/b.conf", "B");
    scratch_write("d/10.conf", "Ten");
    scratch_write("d/9.conf", "Nine");
    scratch_write("d/a/deep.conf", "Deep");
    scratch_write("d/notes.txt", "Notes");
    scratch_write("d/.b.conf", "Hidden");
    CHECK_STRING(outline_of("Include d/*.conf"), "Ten; Nine; B; ");
    CHECK_STRING(outline_of("Include d/*/dee?.con[f]"), "Deep; ");
    CHECK_STRING(outline_of("Include d/"), "Ten; Nine; Deep; B; Notes; ");
}

TEST(a_wildcard_in_the_name_of_the_root_is_plain) {
    scratch_write("site [1]/d/a.conf", "A");
    read_source((struct document_source){
        .file = scratch_write("site [1]/main.conf", "Include d/*.conf\nInclude d")});
    CHECK_STRING(outline(), "A; A; ");
}

TEST(only_what_is_missing_is_optional) {
    ACCEPT("IncludeOptional none.conf\nIncludeOptional *.none\nIncludeOptional none/*.conf");
    CHECK_ERROR("\nInclude none.conf", 2, "cannot read none.conf: No such file");
    CHECK_ERROR("Include *.none", 1, "no file matches *.none; use IncludeOptional");
    REQUIRE(symlink("loop", scratch_path("loop")) == 0);
    CHECK_ERROR("IncludeOptional loop", 1, "cannot read loop: Too many levels");
    CHECK_ERROR("IncludeOptional loop/*.conf", 1, "cannot list loop/*.conf: Too many levels");
}

TEST(an_error_names_the_included_file) {
    scratch_write("part.conf", "\n<IfDefine !A>\nTimeout x\n");
    const char *errors = read_lines("<IfDefine !A>\nInclude part.conf\n</IfDefine>\nTimeout y");
    CHECK_CONTAINS(errors, "part.conf:2: <IfDefine> is never closed");
    CHECK_CONTAINS(errors, "part.conf:3: Timeout needs");
    CHECK_CONTAINS(errors, "main.conf:4: Timeout needs");
}

TEST(a_cycle_is_found_under_any_spelling) {
    scratch_write("d/back.conf", "\nInclude main.conf");
    CHECK_STRING(read_lines("Include d"),
                 "d/back.conf:2: Include cycle: main.conf is already being read\n");
    REQUIRE(symlink("main.conf", scratch_path("soft")) == 0);
    REQUIRE(link(scratch_path("main.conf"), scratch_path("hard")) == 0);
    CHECK_ERROR("Include main.conf", 1, "Include cycle");
    CHECK_ERROR("Include d/..//main.conf", 1, "Include cycle");
    CHECK_ERROR("Include *.conf", 1, "Include cycle");
    CHECK_ERROR("Include soft", 1, "Include cycle");
    CHECK_ERROR("Include hard", 1, "Include cycle");
    scratch_write("e/empty", "");
    REQUIRE(symlink(".", scratch_path("e/self")) == 0);
    CHECK_ERROR("Include e", 1, "Include cycle: e/self");
}

/* ---- The same file, saved in other ways ---- */

static const char SAMPLE[] = "Listen 127.0.0.1:1\n"
                             "# A comment\n"
                             "Define wait 7\n"
                             "LoadModule notes notes.so\n"
                             "Timeout \\\n"
                             " ${wait}m\n"
                             "<Executor db>\n"
                             " MaxThreads 3\n"
                             "</Executor>\n"
                             "<Location /notes>\n"
                             " SetHandler notes\n"
                             " Executor db\n"
                             " LimitRequestBody 2k\n"
                             "</Location>\n"
                             "KeepAlive off\n";

static void check_sample(const char *variant, const char *text) {
    if (!check_string(ORIGIN(variant), read_text(text), ""))
        return;
    const struct location_config *notes = host_locate(config.hosts, "/notes", 6);
    check_string(ORIGIN(variant),
                 printed("%s %d %d %d %d, mounted at line %u", relative(config.modules[0].path),
                         (int)config.connections.timeout_ms, (int)config.connections.keep_alive,
                         (int)notes->limits.body,
                         (int)config.executors[notes->handler.executor].effective.max_threads,
                         notes->handler.mount ? notes->handler.name.pos.line : 0),
                 "notes.so 420000 0 2048 3, mounted at line 11");
}

static const char *replaced(const char *text, const char *old, const char *new) {
    const char *at = strstr(text, old);
    if (!at)
        return text;
    return printed("%.*s%s%s", (int)(at - text), text, new, replaced(at + strlen(old), old, new));
}

TEST(line_ends_blanks_and_encodings_change_nothing) {
    check_sample("plain", SAMPLE);
    check_sample("CRLF", replaced(SAMPLE, "\n", "\r\n"));
    check_sample("CR", replaced(SAMPLE, "\n", "\r"));
    check_sample("BOM", printed("\ufeff%s", SAMPLE));
    check_sample("BOM of a joined file", replaced(SAMPLE, "# A", "\ufeff# A"));
    check_sample("tabs", replaced(SAMPLE, " ", "\t"));
    check_sample("trailing blanks", replaced(SAMPLE, "\n", " \t \n"));
    check_sample("no last newline", replaced(SAMPLE, "off\n", "off"));
    check_sample("Latin-1", replaced(SAMPLE, "A comment", "caf\xe9\xa0\xff"));
    check_sample("Chinese", replaced(SAMPLE, "A comment", "线程池\u3000“注释”"));
    check_sample("Big5, ending in a backslash", replaced(SAMPLE, "A comment", "\xa6\xa8\xa5\\"));
}

TEST(letter_case_and_quotes_change_nothing) {
    check_sample("letter case",
                 "LISTEN 127.0.0.1:1 HTTP\n#\ndefine wait 7\nloadmodule Notes_Module notes.so\n"
                 "TIMEOUT \\\n${wait}M\n<EXECUTOR DB>\nmaxthreads 3\n</executor>\n"
                 "<location /notes>\nsethandler NOTES\nEXECUTOR Db\nlimitrequestbody 2K\n"
                 "</LOCATION>\nkeepalive OFF\n");
    check_sample("quotes",
                 "Listen \"127.0.0.1:1\"\n#\nDefine 'wait' \"7\"\nLoadModule \"notes\" 'notes.so'\n"
                 "Timeout \\\n\"${wait}m\"\n<Executor 'db'>\nMaxThreads \"3\"\n</Executor>\n"
                 "<Location \"/notes\">\nSetHandler \"notes\"\nExecutor 'db'\n"
                 "LimitRequestBody '2k'\n</Location>\nKeepAlive \"off\"\n");
}
