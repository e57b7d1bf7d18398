"""What the statements about links share."""
