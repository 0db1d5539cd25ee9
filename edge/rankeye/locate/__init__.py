"""Finding where the faces or objects are in a frame."""
