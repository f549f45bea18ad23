"""The objects that users hold, which bring the layers below together as methods."""
