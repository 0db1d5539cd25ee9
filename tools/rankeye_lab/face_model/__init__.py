"""What `make face-model` runs."""
