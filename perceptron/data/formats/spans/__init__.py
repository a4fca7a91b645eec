"""Texts whose entities are marked by offsets, as annotation tools export them."""
