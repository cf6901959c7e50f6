# All ranks in one Slurm allocation: the first drives, and the others work. Start it with
# `daskclust submit`, or inside an allocation as `srun daskclust run ...`.
cluster: srun

# What `daskclust submit` asks for: one task more than there are workers, each of this size.
# workers: 7
driver:
  cores: 16
  memory: 32GiB
  walltime: 4h
