"""What the statements about time series share: reading them, and finding their seasons."""
