"""From syntax trees to SQL and arrays: what every mining task shares."""
