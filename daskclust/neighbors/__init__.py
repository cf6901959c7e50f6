"""Exact nearest neighbours among rows that need not fit in memory."""
