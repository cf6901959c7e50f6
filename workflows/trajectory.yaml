# Metastable states from trajectories. It needs daskclust[md].
# states/ then has a structure for each, and clusters.csv its free energy.
input:
  path: ../data/dynamics/*.xtc
  topology: ../data/dynamics/protein.pdb
  features: dihedrals
  temperature: 300

preprocess:
  tica: 3  # the slowest motions,
  lag: 10  # as frames so far apart show them

steps:
  - method: legclust

output: ../results/trajectory
