"""FCS 2.0 to 3.2, the format of cytometers."""
