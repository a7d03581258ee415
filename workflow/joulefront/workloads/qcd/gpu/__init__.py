"""The back ends of ../backend.py on one GPU for each rank.

The fields stay on the device. The host reads files, makes the random test fields, multiplies out
the Polyakov loop and checks the answers. It looks at a solver's residual only every 8 iterations,
so a system that converges in between idles, and `iterations` counts that too. The halos of D travel
on a stream of their own, but each exchange and each global sum makes the host wait.
"""
