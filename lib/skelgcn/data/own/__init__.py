"""What users bring: a pose file, folders or a manifest of them, or a set that another tool prepared."""
