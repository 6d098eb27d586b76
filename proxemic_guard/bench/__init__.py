"""Times the product on this machine, over real processes and DDS."""
