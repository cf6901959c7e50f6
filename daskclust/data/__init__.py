"""Rows in blocks: their sources, checks, preprocessing and scratch storage."""
