# What the five founding works claim, in our own words, and how a study tests it. The keys are in
# docs/reference/formats.md. We know the works by their abstracts and the book's summary alone, and
# only E-BaTS gives numbers there: every other threshold is our reading of its words.

# --- OpenStaPLE on DAVIDE. The abstract names what was studied, and gives no result.

qcd-gains-from-more-gpus:
  <<: &openstaple
    work: [https://semopenalex.org/work/W2912456513, 10.1007/978-3-030-02465-9_26]
    title: Early Experience on Running OpenStaPLE on DAVIDE
    locator: abstract
    hardware: [POWER, P100]
    caveat: The code is joulefront's staggered QCD, not OpenStaPLE.
  says: Sharing a lattice among more GPUs with MPI speeds up staggered QCD.
  about: gpu
  select: {program: qcd, gpus: {above: 0}, ranked: true}
  quantity: time_s
  against: {ranks: {pick: least}}
  match: [group, variant, threads, gpus]
  combine: any
  below: 0.9
  threshold_from: ours
  to_test:
    benchmarks: {qcd: {device: gpu, lattice: 32x32x32x32, iterations: 20000, ranks: [1, 2, 4]}}

qcd-scaling-has-bottlenecks:
  <<: *openstaple
  says: Bottlenecks keep staggered QCD from the ideal speed-up as ranks are added.
  select: {program: qcd, ranks: {at_least: 4}, ranked: true, crowded: false}
  quantity: time_s * ranks
  against: {ranks: {pick: least}}
  match: [group, variant, threads, gpus]
  combine: any
  above: 1.1
  threshold_from: ours
  to_test: {benchmarks: {qcd: {ranks: [1, 4, 8]}}}

qcd-trades-time-for-energy:
  <<: *openstaple
  says: In staggered QCD, a slower way to run can take less energy than the fastest.
  select: {program: qcd, fastest: false}
  quantity: energy_j
  against: {time_s: {pick: least}}
  match: group
  combine: any
  below: 0.97
  threshold_from: ours
  to_test: {benchmarks: {qcd: {ranks: [1, 2, 4], threads: [1, 2]}}}

# --- Low-power MPI collectives. The paper lowers the clock, which is `wait: dvfs`.

early-ranks-can-rest:
  <<: &collectives
    work: https://semopenalex.org/work/W2350076812
    title: Low-Power Optimization for MPI Collective Operations
    locator: abstract
    hardware: Xeon
    against: {wait: [stock, spin]}
    threshold_from: ours
  says: Barriers, reductions and broadcasts leave some processors with little to do.
  caveat: >-
    This is the paper's premise, not its result. One rank is made late, the others sleep, and the
    figure is CPU time, which is not energy.
  select:
    wait: lowpower
    imbalance: &some {other_than: [0, 0us, 0ms, 0s]}
    operations: &the_three {like: '((barrier|reduce|bcast)[, ]*)+'}
  quantity: cpu_s
  combine: mean
  below: 0.9
  to_test:
    benchmarks:
      collectives:
        ranks: 2
        operations: barrier,reduce,bcast
        imbalance: 2ms
        knobs: {wait: [stock, lowpower]}

dvfs-lowers-power-in-collectives:
  <<: *collectives
  says: Slowing idle processors' clocks lowers the power of barriers, reductions and broadcasts.
  caveat: The clocks are set by joulefront's library, not by the paper's algorithms.
  select: {wait: dvfs, imbalance: *some, operations: *the_three}
  quantity: power_w
  combine: mean
  below: 0.97
  to_test:
    benchmarks:
      collectives:
        ranks: 8
        operations: barrier,reduce,bcast
        imbalance: 2ms
        knobs: {wait: [stock, dvfs]}

dvfs-saves-energy-in-npb:
  <<: *collectives
  says: Slowing the clocks of waiting processors saves much energy in NAS benchmarks of class C.
  caveat: The kernels and the library are joulefront's. It slows all waits, not only collectives.
  select: {program: npb, wait: dvfs, class: c}
  quantity: energy_j
  combine: mean
  below: 0.95
  to_test: {benchmarks: {npb: {class: c, ranks: 16, knobs: {wait: [stock, dvfs]}}}}

resting-saves-energy-in-npb:
  <<: *collectives
  says: Letting waiting processors rest saves much of the energy of the NAS benchmarks.
  caveat: Ranks sleep, where the paper slows their clocks, and problems of any class count.
  select: {program: npb, wait: lowpower}
  quantity: energy_j
  combine: mean
  below: 0.95
  to_test: {benchmarks: {npb: {class: b, ranks: 8, knobs: {wait: [stock, lowpower]}}}}

# --- CUDA and OpenACC. That OpenACC is reliable, and suits novices and several platforms, is no
# --- matter of measurement.

openacc-kernels-are-slightly-slower:
  <<: &offload
    work: [https://semopenalex.org/work/W2897561292, 10.1145/3234664.3234681]
    title: Performance Comparison of CUDA and OpenACC Based on Optimizations
    locator: abstract
    caveat: >-
      The ten benchmarks and both ports are joulefront's. The paper's compiler is PGI's; this one is
      the machine's.
    about: gpu
    select: {program: offload, name: {other_than: dslash}, model: openacc}
    against: {model: cuda}
    combine: mean
    threshold_from: ours
    to_test: {benchmarks: {offload: {device: gpu}}}
  says: On the whole, OpenACC kernels run a little slower than CUDA kernels written by hand.
  quantity: kernel_s
  above: 1
  at_most: 1.25

openacc-transfers-are-much-faster:
  <<: *offload
  says: OpenACC programs tend to spend far less time on moving data than CUDA programs.
  quantity: transfer_s
  below: 0.8

openacc-makes-more-copies:
  <<: *offload
  says: OpenACC programs tend to make more copies between host and GPU than CUDA programs.
  quantity: uploads + downloads
  above: 1

openacc-performs-as-well:
  <<: *offload
  says: Once both are optimised, OpenACC programs are as fast as CUDA programs overall.
  select: {program: offload, name: {other_than: dslash}, model: openacc, version: optimised}
  quantity: total_s
  at_most: 1.1

# --- E-BaTS. A bag is run once, so it is one observation. The estimate that is meant to be
# --- conservative is the plan's upper bound.

bag-time-estimates-are-conservative:
  <<: &ebats
    work: [https://semopenalex.org/work/W2212903590, 10.1142/s0129626415410054]
    title: 'E-BaTS: Energy-Aware Scheduling for Bag-of-Task Applications in HPC Clusters'
    locator: abstract
    caveat: The estimate is joulefront's 95% upper bound, not that of the E-BaTS prototype.
    table: bags
    select: {failed: 0, run_tasks: {above: 0}}
    combine: median
    threshold_from: paper
    to_test: Run six or more bags of commands.
  says: A bag's makespan, estimated from a sample of its tasks, errs on the safe side.
  quantity: makespan_upper_s / actual_makespan_s
  at_least: 1

bag-time-estimates-are-within-5-percent:
  <<: *ebats
  says: The safe estimate of a bag's makespan is off by less than 5%.
  quantity: abs(makespan_upper_s / actual_makespan_s - 1)
  below: 0.05

bag-energy-estimates-are-conservative:
  <<: *ebats
  says: A bag's energy, estimated from a sample of its tasks, errs on the safe side.
  quantity: energy_upper_j / actual_energy_j
  at_least: 1

bag-energy-estimates-are-within-5-percent:
  <<: *ebats
  says: The safe estimate of a bag's energy is off by less than 5%.
  quantity: abs(energy_upper_j / actual_energy_j - 1)
  below: 0.05

bag-search-takes-little-time:
  <<: &search
    <<: *ebats
    caveat: >-
      The searches are joulefront's. The exhaustive one gives each configuration a single probe,
      the cheapest that it could be, and both costs include the sample.
    select: {search: [model, ebats], probes: {above: 0}, failed: 0}
    # Among a handful of configurations, no search could save so much.
    against: {search: exhaustive, probes: {at_least: 25}}
    to_test: >-
      Give each of six large bags of commands, with 25 configurations or more, a twin that differs
      only in `search: exhaustive`.
  says: Finding a bag's configuration takes at most 12% of the time of trying them all.
  quantity: survey_time_s
  at_most: 0.12

bag-search-takes-little-energy:
  <<: *search
  says: Finding a bag's configuration takes at most 12% of the energy of trying them all.
  quantity: survey_energy_j
  at_most: 0.12

bag-search-comes-close-to-the-best:
  <<: *search
  says: The configuration that a short search finds is nearly as good as the best of all.
  caveat: The searches are joulefront's, and the best is what an exhaustive one chose.
  quantity: actual_energy_j / run_tasks
  at_most: 1.05
  threshold_from: ours

# --- The book on cluster tools. Its summary states aims, and no result.

threads-can-beat-mpi-alone:
  <<: &book
    work: 10.1007/978-1-4302-6497-2
    title: Optimizing HPC Applications with Intel Cluster Tools
    locator: summary
    hardware: Xeon
    caveat: The book states this as an aim. Only the layouts of this study's programs count.
    threshold_from: ours
  says: On the same cores, OpenMP threads in place of some MPI ranks can make a program faster.
  select: {threads: {above: 1}, gpus: 0, ranked: true, crowded: false}
  quantity: time_s
  against: {threads: 1}
  match: [group, variant, nodes, cores, gpus]
  combine: any
  below: 0.97
  to_test: {benchmarks: {qcd: {ranks: [2, 4], threads: [1, 2]}}}

tuning-for-speed-saves-energy:
  <<: *book
  says: Tuning for speed saves energy too. The fastest way to run takes less than the slowest.
  select: {fastest: true}
  quantity: energy_j
  against: {time_s: {pick: most}, fastest: false}
  match: group
  combine: mean
  below: 0.97
  to_test: {benchmarks: {qcd: {ranks: [1, 2, 4], threads: [1, 2]}}}
