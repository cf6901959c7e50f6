# Chemical series in a table of molecules. It needs daskclust[chem].
# clusters.csv then has a representative of each, and the report draws them.
input:
  path: ../data/molecules.csv
  smiles: smiles  # the column. A .smi or .sdf file needs no such key

steps:
  - method: legclust
    missing: drop  # a molecule that cannot be parsed gets the label -1

output: ../results/molecules
