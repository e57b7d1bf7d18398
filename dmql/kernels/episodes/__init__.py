"""The search for episodes: events that fall within one window of time."""
