# Every key is optional. Unedited, jobs use your default account and the default partition.

# account: my-project
# partitions:
#   cpu: standard
#   gpu: {name: accelerated, constraint: a100}  # also: account, qos, gpu_type, memory_mb
# modules: [gcc, openmpi]
# launcher: srun --mpi=pmix
