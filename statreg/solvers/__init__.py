"""Minimisers. They reach rows only through `Design`, and know no names."""
