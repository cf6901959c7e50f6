# Regions of a spectral image, stored as (y, x, channel). labels.zarr is then (y, x), and the report
# shows that image and each cluster's mean spectrum.
input: ../data/cube.npy  # for (channel, y, x), add feature_axis: 0

preprocess:
  pca: 10  # neighbouring channels say nearly the same

steps:
  - method: legclust

output: ../results/image
