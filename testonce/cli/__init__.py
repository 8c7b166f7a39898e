"""The `testonce` command. Each subcommand is a module with a `run`, imported when it is used."""
