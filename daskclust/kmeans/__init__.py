"""k-means, which also starts the mixtures."""
