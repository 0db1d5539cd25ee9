"""From a located face or object to the vector that the kernel machine scores."""
