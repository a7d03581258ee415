"""MPI collectives: their latency, and their cost when one rank comes late.

Before each timed call the ranks meet in our own dissemination barrier, which is the same on every
MPI. A batch reuses its buffers, so small messages come from the cache. Each batch has new data, and
afterwards every rank checks every element. With an imbalance, the timed region holds the calls and
one closing Barrier, all through the ordinary `MPI_` names, so that a PMPI library sees them.

Reference: benchmarks, Collectives

Rank 0 is the root. For gather, allgather, scatter and alltoall, a size is that of one rank's block.
Reductions need multiples of 8 bytes. All the blocks together may take 1 GiB, and a default size is
left out where they would take more than 2 MiB.

- `latency.OPERATION.BYTES` and `emulated.OPERATION.BYTES` are median times in µs. They include
  `timer_us`, the cost of reading the clock.
- `least_calls` is the fewest calls behind any median. Timing fewer sizes at once raises it.
- `loses_to_emulation` lists the slow cases, and `wrong` those with wrong results.
- `mpi` names the library, and `oversubscribed` says whether the `ranks` outnumber a node's CPUs.
- With an imbalance, `excess.OPERATION.BYTES` is a call's mean time beyond `mean_delay_us`, and
  `kernel_s` is the time of all `calls`. The last rank is late, or the root in bcast and scatter.
- On GPUs, `buffers` is `cuda-aware`, or `pinned` if the time includes copies through the host. GPUs
  have no barrier, emulation or imbalance.

Barrier is emulated by an Allreduce of one byte, Bcast by Scatterv and Allgatherv, Reduce by
Allreduce, and Allreduce by Reduce and Bcast. Gather is emulated by Allgather, Allgather by Gather
and Bcast, Scatter by a Bcast of all the blocks, and Alltoall by one Scatter from each rank.
"""
