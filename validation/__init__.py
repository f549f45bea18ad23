"""Long statistical checks of the finished product; `make validate` runs them."""
