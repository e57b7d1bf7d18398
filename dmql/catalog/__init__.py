"""What users define and store, kept as plain tables in the schema _dmql."""
