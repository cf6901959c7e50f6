# Groups among spectra: one per row, under a header of wavelengths.
input: ../data/spectra.csv

preprocess:
  pca: 5  # neighbouring wavelengths say nearly the same

steps:
  - method: gmm
    n_components: 1..6
    covariance_type: [diag, tied]
  - method: legclust

output: ../results/spectra
