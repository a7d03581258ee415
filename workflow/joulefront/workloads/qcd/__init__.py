"""Staggered lattice QCD: the Dirac operator, its solvers, observables and the RHMC algorithm."""
