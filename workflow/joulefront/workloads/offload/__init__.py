"""The same benchmarks in CUDA and in OpenACC, timed alike.

Compiling, allocating and laying out the data lie outside a pass. OpenACC's arrays move by
`acc_memcpy` and reach the loops by `deviceptr`, because the copies of a data clause can be neither
counted nor timed. The OpenACC program asks from inside a kernel where it runs, so that a fallback
to the host fails.

Without a GPU, the tests compile every kernel for sm_80 and sm_90, run the CUDA versions on the
emulator, and run the OpenACC versions on one thread of the host. A race in OpenACC would therefore
show only on a GPU, and so would a driver that refuses GCC's PTX.

Reference: benchmarks, CUDA against OpenACC

All figures are means for one of the `passes`. Without a GPU, the times are null. Integers must
match the reference answer exactly, and real numbers to about 1e-5, or 1e-11 in double precision.

- The times are `total_s`, `kernel_s`, `kernel_s.KERNEL`, `transfer_s`, `upload_s` and `download_s`.
  `empty_launch_s` is the time of a kernel that does nothing.
- The counts are `launches`, `uploads`, `downloads`, `upload_bytes` and `download_bytes`.
- `kernel_gbs` is the unavoidable memory traffic divided by `kernel_s`, for the streaming kernels.
- `data_bytes`, `code_lines` and `compiler.NAME.VERSION` describe the version.

The report's geometric mean leaves out `dslash`. A packed program needs a glibc at least as new as
its builder's.
"""
