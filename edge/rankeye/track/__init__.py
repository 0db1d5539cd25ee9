"""Following faces and objects from frame to frame, and pooling their scores."""
