"""Running jobs by make: on this host's workers, or through GXP, Slurm and MPI."""
