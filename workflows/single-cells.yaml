# Cell types from raw counts, which stay sparse until they are 50 components.
# markers.csv then ranks the genes of each cluster.
input: ../data/cells.h5ad  # or a 10x .h5 file, or a folder with matrix.mtx.gz

preprocess:
  normalize: sum  # every cell to the median depth
  log1p: true
  top_variance: 2000
  pca: 50

steps:
  - method: legclust

output: ../results/single-cells  # add --obs-copy for the h5ad file with its clusters
