"""From whatever a user has to rows: files, their columns, and the options that choose them."""
