"""The `mmedge` command: one module per subcommand, imported only when that subcommand runs."""
