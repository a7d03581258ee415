"""A 3-D multigrid on uneven subdomains: our stand-in for the program MG3D."""
