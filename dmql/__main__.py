"""Runs the command line as `python -m dmql`."""

from dmql.shell.cli import command

command()
