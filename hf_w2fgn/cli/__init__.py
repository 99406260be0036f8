"""The `w2fgn` command: one module a subcommand."""
