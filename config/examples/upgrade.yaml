# Before and after an upgrade. Run it in this folder, with the same programs and factors twice:
#   joulefront run --configfile upgrade.yaml
#   ...upgrade the compiler, the MPI or the system...
#   joulefront run --configfile upgrade.yaml --config results=results/after baseline=results/before
#   joulefront compare results/before results/after      # exit status 3 if anything got worse
# To see a regression without an upgrade, put CFLAGS=-O0 before the second command.
results: results/before
repeats: {max: 8}

programs:
  product:
    build: cc ${CFLAGS:--O3} -fopenmp -DPORT=by_rows product.c -o {build}/product
    run: "{build}/product 512"
    check: sum =
