"""Our own implementation of the five kernels of the NAS Parallel Benchmarks.

With one or two threads a rank, an answer repeats to the last bit. With more, OpenMP adds partial
sums in any order.

Reference: benchmarks, NAS kernels and multigrid

`kernel_s` is the timed region's time on the slowest rank, and `kernel_cpu_s` its CPU time on all
ranks. `mops` is millions of operations a second, by the official count. The answer is printed as
`residual`, `zeta`, `sums`, `last_checksum` or `right_probes`. FT has the lowest limit on ranks: 64,
32, 128, 256 and 512 in classes S to C. In class C it needs up to 6 GiB.

`multigrid` also prints the `imbalance` that whole planes allowed, the solution's largest relative
`error`, and `residual`, the last residual's norm divided by the first.
"""
