"""What the Snakefile needs: a checked study, its jobs, and the files that say they are done."""
