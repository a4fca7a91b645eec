"""A model in other forms, as `dump-mp` writes them."""
