# Each worker is a Slurm job, and a lost one is replaced. The network traffic is encrypted.
cluster: slurm
workers: 8
job:
  cores: 16
  memory: 32GiB
  walltime: 4h
  # queue: compute
  # account: chem-042
  # directives: [--constraint=avx512]
  # setup: [module load python]
# interface: ib0
# scratch: /scratch/me  # all nodes must see it

# The job in which `daskclust submit` runs the driver. It requeues itself at its time limit.
driver:
  cores: 2
  memory: 16GiB
  walltime: 12h
