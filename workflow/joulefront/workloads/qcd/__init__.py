"""Staggered lattice QCD: the Dirac operator, its solver, and observables of gauge files."""
