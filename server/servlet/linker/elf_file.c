/* Reads an ELF file's headers and symbols with pread, trusting no offset or size in it. */
#include "servlet/linker/elf_file.h"

#include "base/list.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef ElfW(Ehdr) file_header;
typedef ElfW(Phdr) segment_header;
typedef ElfW(Shdr) section_header;
typedef ElfW(Sym) symbol;

static const char TRUNCATED[] = "the file is truncated; was it still being copied?";

static const struct sanitizer SANITIZERS[] = {{"address", "__asan_init", "libasan.so"},
                                              {"thread", "__tsan_init", "libtsan.so"}};

struct file {
    int fd;
    uint64_t size;
    file_header header;
};

static bool holds(const struct file *file, uint64_t offset, uint64_t size) {
    return offset <= file->size && size <= file->size - offset;
}

static bool read_at(const struct file *file, uint64_t offset, void *out, size_t size) {
    return holds(file, offset, size) && pread(file->fd, out, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section_header(const struct file *file, size_t index, section_header *section) {
    return index < file->header.e_shnum &&
           read_at(file, file->header.e_shoff + index * sizeof *section, section, sizeof *section);
}

/* Returns the section's bytes and a NUL. The caller frees them. */
static void *read_section(const struct file *file, const section_header *section) {
    void *content = holds(file, 0, section->sh_size) ? calloc(1, section->sh_size + 1) : NULL;
    if (content && read_at(file, section->sh_offset, content, section->sh_size))
        return content;
    free(content);
    return NULL;
}

/* Finds the first symbol whose name matches the fnmatch pattern. */
static bool find_symbol(const struct file *file, const section_header *table, const char *pattern,
                        symbol *found) {
    section_header strings;
    if (!read_section_header(file, table->sh_link, &strings))
        return false;
    char *names = read_section(file, &strings);
    symbol *symbols = read_section(file, table);
    size_t count = names && symbols ? table->sh_size / sizeof *symbols : 0, i = 0;
    while (i < count && (symbols[i].st_name >= strings.sh_size ||
                         fnmatch(pattern, names + symbols[i].st_name, 0) != 0))
        i++;
    if (i < count)
        *found = symbols[i];
    free(names);
    free(symbols);
    return i < count;
}

static void read_facts(const struct file *file, const char *name, struct elf_facts *facts) {
    section_header section;
    symbol descriptor = {0};
    unsigned version[2];
    for (size_t i = 0; read_section_header(file, i, &section); i++) {
        if (section.sh_type != SHT_DYNSYM)
            continue;
        for (size_t j = 0; j < array_length(SANITIZERS) && !facts->sanitizer; j++)
            if (find_symbol(file, &section, SANITIZERS[j].start_symbol, &(symbol){0}))
                facts->sanitizer = &SANITIZERS[j];
        facts->is_for_httpd = find_symbol(file, &section, "*_module", &(symbol){0}) &&
                              find_symbol(file, &section, "ap_*", &(symbol){0});
        if (find_symbol(file, &section, name, &descriptor) && descriptor.st_shndx != SHN_UNDEF &&
            read_section_header(file, descriptor.st_shndx, &section) &&
            section.sh_type == SHT_PROGBITS &&
            read_at(file, section.sh_offset + descriptor.st_value - section.sh_addr, version,
                    sizeof version))
            *facts =
                (struct elf_facts){true, version[0], version[1], .sanitizer = facts->sanitizer};
        return;
    }
}

static const char *check(struct file *file) {
    struct stat status;
    if (fstat(file->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return "it is not a regular file";
    file->size = (uint64_t)status.st_size;
    if (file->size == 0)
        return "the file is empty; was it still being copied?";

    file_header *header = &file->header;
    if (!read_at(file, 0, header, SELFMAG) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return "it is not an ELF shared object; build it with cc -shared -fPIC";
    if (!read_at(file, 0, header, sizeof *header))
        return TRUNCATED;
    if (header->e_phnum > 0 && header->e_phentsize != sizeof(segment_header))
        return "it was built for another kind of processor";
    if (header->e_type != ET_DYN)
        return "it is not a shared object; build it with cc -shared -fPIC";
    for (size_t i = 0; i < header->e_phnum; i++) {
        segment_header segment;
        if (!read_at(file, header->e_phoff + i * sizeof segment, &segment, sizeof segment) ||
            !holds(file, segment.p_offset, segment.p_filesz))
            return TRUNCATED;
    }
    /* The linker writes this table last. */
    return holds(file, header->e_shoff, header->e_shnum * sizeof(section_header)) ? NULL
                                                                                  : TRUNCATED;
}

const char *elf_inspect(const char *path, const char *descriptor_symbol, struct elf_facts *facts) {
    *facts = (struct elf_facts){0};
    struct file file = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file.fd < 0)
        return strerror(errno);
    const char *problem = check(&file);
    if (!problem)
        read_facts(&file, descriptor_symbol, facts);
    close(file.fd);
    return problem;
}
