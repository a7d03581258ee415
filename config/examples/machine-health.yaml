# Is the machine as fast as it was? Fixed work for its cores, its memory and its MPI.
# The report's advice has the checks of the system: clocks, noise, swapping and more.
# Run it in this folder once as a record, and later against that:
#   joulefront run --configfile machine-health.yaml
#   joulefront run --configfile machine-health.yaml --config results=results/today baseline=results/health
results: results/health
repeats: {max: 6}

programs:
  cores:
    build: cc -O3 -fopenmp -DPORT=by_rows product.c -o {build}/product
    run: "{build}/product 512"
  memory:
    build: &heat "{mpicc} -O2 -fopenmp heat.c -o {build}/heat"
    run: "{build}/heat 4000 5"       # 256 MB, beyond most caches
    ranks: 2
  messages:
    build: *heat                     # the same command, so it is built once
    run: "{build}/heat 8 100000"     # almost nothing but small messages
    ranks: 2
