# Two ports of one code, each with two sets of compiler flags. Run it in this folder:
#   joulefront run --configfile two-ports.yaml
results: results/two-ports
repeats: {max: 8}

programs:
  product:
    build: cc {flags} -fopenmp -DPORT={port} product.c -o {build}/product
    run: "{build}/product 512"
    alternatives:
      port: [by_columns, by_rows]    # the one that you trust goes first
      flags: [-O1, -O3 -funroll-loops]
    metrics: {sum: 'sum = (\S+)'}
    agree: {sum: 1e-9}               # a port with another answer is not ranked
