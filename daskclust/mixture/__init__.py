"""Gaussian mixtures fitted by EM, after Roger Jang's gmmTrain."""
