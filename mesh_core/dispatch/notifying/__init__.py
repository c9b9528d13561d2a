"""Telling a person who has walked away that something needs them."""
