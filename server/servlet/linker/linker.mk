# Checks a module's ELF file, opens it and corrects its symbols.
CORE_FILES += \
    server/servlet/linker/elf_file.c server/servlet/linker/elf_file.h \
    server/servlet/linker/elf_image.c server/servlet/linker/elf_image.h \
    server/servlet/linker/linker.c server/servlet/linker/linker.h
