# Metastable states of a biased simulation. PLUMED's header says that phi and psi are periodic.
# LEGClust finds the states in the frames as they were sampled, so one of little weight is not lost.
# clusters.csv then gives each state's free energy with its error, and the time of a typical frame.
input:
  path: ../data/dynamics/COLVAR*
  columns: [phi, psi]
  bias: "*.bias"  # in kJ/mol, such as opes.bias. For metadynamics, name metad.rbias
  temperature: 300

steps:
  - method: legclust

output: ../results/dynamics
