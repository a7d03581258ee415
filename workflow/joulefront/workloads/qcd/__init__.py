"""Staggered lattice QCD: the Dirac operator, its solvers, observables and the RHMC algorithm.

The algorithms (solvers.py, observables.py and hmc/) work through backend.py, and never look inside
a field. cpu/ and gpu/ are the back ends. They share each site's arithmetic in arithmetic/, whose
headers are both C on vectors and C++ on scalars. twin.py has the kernels again in NumPy, as the
oracle of checks.py and the tests.

Reference: benchmarks, Lattice QCD

Every rank marks the regions `setup`, `timed` and `verify`. The lattice is cut into equal blocks,
whose extents must be at least 2, and one of them even.

- `kernel_s` is the time of the timed `iterations` on the slowest rank.
- `gflops` counts 570 operations a site for Dslash and 606 for a CG iteration. `best_gflops` is the
  rate of the fastest batch of iterations.
- `flop_per_byte` divides the operations by the unavoidable memory traffic, and `working_set_bytes`
  is the size of the fields.
- `phase.NAME` gives the mean seconds in `interior`, `surface`, `packing`, `vectors`, `forces`,
  `smearing`, `links`, `halo_wait`, `reductions` and `python`. `compiled_share` is the share of the
  first seven. GPUs report no phases, and get no prediction.
- `halo_exchanges`, `face_site_bytes` and `global_sums` count the communication.
- `ranks`, `rank_grid`, `threads` and `lanes` (the sites in a vector) say what ran.
- A solve prints its `residual`, and a mixed one also `inner_precision`, `reliable_updates` and
  `iterations_in_double`.
- On GPUs, `halos` is `cuda-aware` or `pinned`. `hop_double`, `hop_single` and `hop_half` name the
  kernel variants that tuning chose, which affect the last bits.

On a CPU, a mixed solve iterates in 16 bits (`half`) if the mass is at least 0.01, or 0.03 with
several right-hand sides, and each thread has more than 4,096 sites. Otherwise it uses single
precision. Threads spin briefly between kernels, unless `OMP_WAIT_POLICY=passive` or
`GOMP_SPINCOUNT` is set.

CG inverts m² - D_eo D_oe on the even sites. A `trajectory` uses Symanzik's action at β = 3.6 and
two stout steps, with two flavours at the given mass and one at twice that mass. Every trajectory is
accepted. In the report, the phase that limits scaling is the one whose core-seconds grow the most.
"""
