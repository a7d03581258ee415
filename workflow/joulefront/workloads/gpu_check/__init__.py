"""Check the GPU kernels against their NumPy oracles, on one GPU.

Reference: benchmarks, GPU checks

`gpu_check` takes the names `ceilings`, `offload` and `qcd`. With `--json`, it lists `checks`, each
with `name`, `passed` and `reason`. It exits with status 1 if one fails, and 2 without a GPU or
CuPy.

The GPU script's file holds `passed`, `machine`, `targets` (each `met`, `missed` or `unmeasured`)
and `steps`. Each step has a `result`, a `reason` and a `status`, which is `passed`, `failed`,
`not run` or `skipped`. A step is skipped only if it lacks Snakemake, NCCL, MPI or a second GPU.
The bandwidth targets count 608 bytes a site for Dslash and 776 for CG, or half that in single
precision. The script uses an OpenACC program that was packed into `build/openacc`, if there is one.
"""
