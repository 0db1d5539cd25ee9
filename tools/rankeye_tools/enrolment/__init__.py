"""From users' files and cameras to a bundle: the work of train, add, refuse, remove and capture."""
