/* The pages in a slab of each size class, as the value of jemalloc's `slab_sizes` option. Nearly
 * every slab is made and destroyed once per sweep, so they should not be tiny. bench/configs.py
 * reads the string literals of this file, to give stock jemalloc the same sizes. */
#pragma once

#define SLAB_SIZES                                                                                 \
    "16-16:2|32-32:4|64-64:4|128-128:4|256-256:4|512-512:4|1024-1024:4|2048-2048:4|4096-4096:8|"   \
    "5120-5120:10|6144-6144:12|7168-7168:14|8192-8192:16|10240-10240:15|12288-12288:15|"           \
    "14336-14336:14"
