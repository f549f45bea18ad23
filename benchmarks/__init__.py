"""Speed beside the fastest peer, as ratios within one run; `make bench` runs them."""
