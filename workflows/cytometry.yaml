# Populations across the FCS files of a study. Raw files are compensated and arcsinh-transformed.
# counts.csv then gives each file's events per cluster.
input:
  path: ../data/cytometry/*.fcs
  exclude: [Viability]  # the default is all channels that have a marker

steps:
  - method: legclust

output:
  path: ../results/cytometry
  fcs_copies: true  # each file again, with a cluster channel for gating software
