"""One reader per binary format. Each gives a `Table`."""
