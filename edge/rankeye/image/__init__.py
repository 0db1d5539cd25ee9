"""From pixels to contrast events and their local B-spline histograms."""
