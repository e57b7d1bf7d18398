"""The command line and the interactive shell, both thin layers over the public API."""
