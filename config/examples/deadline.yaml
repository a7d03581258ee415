# The least energy within a deadline. Run it in this folder:
#   joulefront run --configfile deadline.yaml
# Another deadline measures nothing: add --config deadline=50ms, and see what would fit.
results: results/deadline
repeats: {max: 8}
deadline: 200ms

programs:
  nap:
    build: cc -O2 nap.c -o {build}/nap
    run: "{build}/nap {nap_ms}"
    alternatives:
      nap_ms: [0, 35, 300]           # 0 is the fastest, 35 saves energy, and 300 is too late
    check: done
