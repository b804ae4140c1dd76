"""Training. Read plain.py. The other files make it safe and fast: checkpoints, the run folder, threads and MPI."""
