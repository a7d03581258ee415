"""Long Markov chains against other codes' results. Run `make validate`."""
