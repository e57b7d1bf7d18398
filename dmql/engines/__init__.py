"""Where SQL runs: each engine takes SQL and returns Arrow."""
