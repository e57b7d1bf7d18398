"""What all tasks that learn a model share: reading, storing, applying and exporting."""
