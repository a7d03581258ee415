"""The back ends of ../backend.py on one GPU for each rank."""
