#!/usr/bin/env bash
# The C compiler of `make fuzz`: clang, with coverage, stopping at a bad access or an overflow.
set -euo pipefail

arguments=()
for argument; do
    # mypyc calculates in unsigned types, which wrap. That would hide the overflows that the loader must rule out.
    if [[ $argument == */__native_*.c ]]; then
        sed -E 's/= \(int(32|64)_t\)\(\(uint\1_t\)(\S+) ([-+*]) \(uint\1_t\)(\S+)\);/= \2 \3 \4;/' \
            "$argument" >"${argument%.c}.signed.c"
        argument=${argument%.c}.signed.c
    fi
    arguments+=("$argument")
done

# Tracing every comparison would slow the pixel loops many times over.
exec clang "${arguments[@]}" -O1 -fno-unroll-loops -fno-wrapv -gline-tables-only -fno-sanitize-recover=all \
    -fsanitize=fuzzer-no-link,address,signed-integer-overflow -fno-sanitize-coverage=trace-cmp,stack-depth
