# Which ranks, threads and binding need the least energy? Run it in this folder:
#   joulefront run --configfile best-layout.yaml
results: results/best-layout
repeats: {max: 8}

programs:
  heat:
    build: "{mpicc} -O2 -fopenmp heat.c -o {build}/heat"
    run: "{build}/heat 720 400"
    layout: auto                     # from this machine's sockets, NUMA domains, caches and SMT
    metrics: {heat: 'heat = (\S+)'}
    agree: {heat: 1e-9}              # every layout must give the same answer
