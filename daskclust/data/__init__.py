"""From an array or a file to checked float64 blocks of rows."""
