"""The integer kernel machine that both pictures and tables end in (docs/bundle-machine.md)."""
