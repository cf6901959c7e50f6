"""What to run and where: the objects behind both YAML files and the command line."""
