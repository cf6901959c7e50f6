# Each worker is a PBS job. `cluster` may also be lsf, sge, oar, moab or htcondor.
cluster: pbs
workers: 8
job:
  cores: 16
  memory: 32GiB
  walltime: 4h
  # queue: workq

# The job in which `daskclust submit` runs the driver.
driver:
  cores: 2
  memory: 16GiB
  walltime: 12h
