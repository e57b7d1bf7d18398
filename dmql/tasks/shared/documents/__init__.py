"""What the statements about texts share."""
