"""FCS 2.0 to 3.1, the format of cytometers."""
