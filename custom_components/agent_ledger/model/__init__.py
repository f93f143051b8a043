"""Runs, steps, commands and errors, free of I/O."""
