"""Nearest centres in memory, for k-means, the starts of mixtures and the spatial index."""
