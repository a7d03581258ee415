# This file holds overrides only. With no `programs`, `benchmarks` or `bags`, the default study
# runs: lattice QCD, the machine's ceilings, MPI collectives, low-power waiting and two bags of solves.
# `joulefront run -n` checks the file and prints what it will cost.

repeats:
  precision: 0.03  # stop a case once its 95% interval is within 3% of the median

# programs:
#   solver:
#     run: ./solver --input {case}.dat    # no mpiexec: joulefront adds the launcher
#     ranks: [1, 2, 4]
#     threads: [1, 2]                     # for each rank
#     sweep: {case: [small, large]}       # different work: never ranked against each other
#     current: {ranks: 4}                 # how you run it today
#     check: converged                    # the output must contain this
#     metrics: {iterations: 'iters = (\d+)'}
#     deadline: 10min
