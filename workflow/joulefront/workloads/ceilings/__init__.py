"""What this node can do at most: streaming bandwidth and the FMA peak.

Each thread touches its own arrays first, on huge pages where Linux gives them. Every pass is
checked against a closed form. On a GPU each array is 16 times the L2 cache, each figure is the best
pass by CUDA events, and the copy is the faster of a tuned kernel and CUDA's own.

Reference: benchmarks, Ceilings

- `read_gbs` is the rate of summing arrays, in 10⁹ bytes a second. `triad_gbs` is that of
  `a = b + s * c`, counted at 24 bytes an element as in STREAM.
- `arrays_mib` is the arrays' size. `read_variant` and `triad_variant` name the fastest variants.
- `peak_double_gflops` and `peak_single_gflops` count two operations for each multiply-add.

`threads` are pinned far apart, unless `OMP_PROC_BIND`, `OMP_PLACES`, `GOMP_CPU_AFFINITY` or
`KMP_AFFINITY` is set.

A GPU gives `gpu_copy_gbs` (bytes read plus written), `gpu_read_gbs`, `gpu_arrays_mib`,
`gpu_peak_double_gflops` and `gpu_peak_single_gflops` (without tensor cores). Its transfer rates are
`gpu_upload_pinned_gbs`, `gpu_download_pinned_gbs`, `gpu_upload_pageable_gbs` and
`gpu_download_pageable_gbs`.
"""
