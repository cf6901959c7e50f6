# 178 Italian wines of three cultivars, with 13 chemical measurements each
# (Forina et al., PARVUS; the copy that scikit-learn ships).
input: example:wine

preprocess:
  standardize: true  # proline is a thousand times larger than the hue

steps:
  - method: gmm
    n_components: 3
    probabilities: true
  - method: legclust
    n_clusters: 3

output: ../results/quickstart  # paths are relative to this file
