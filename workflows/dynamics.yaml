# Metastable states of a biased simulation. PLUMED's header says that phi and psi are periodic.
# clusters.csv then gives each state's reweighted share, and the time of a typical frame.
input:
  path: ../data/dynamics/COLVAR*
  columns: [phi, psi]
  log_weights: logweights  # the reweighting bias over kT

steps:
  - method: gmm
    n_components: 2

output: ../results/dynamics
