"""What the kinds of rules about time share."""
