#!/bin/sh
# embed.sh FILE...: prints the C source of embedded.h's table, with the bytes of those files.
set -eu

echo '/* Made by embed.sh. */'
echo '#include "embedded.h"'
echo 'const struct embedded_file embedded_files[] = {'
for file; do
    size=$(wc -c <"$file")
    echo "{\"${file##*/}\", $size, (const char *)(const unsigned char[]){"
    od -A n -v -t u1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0}},'
done
echo '{0}};'
