"""Figures and the HTML page, drawn from a stored result alone."""
