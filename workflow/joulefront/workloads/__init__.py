"""Built-in benchmarks: ordinary programs that check their answer and print JSON."""
