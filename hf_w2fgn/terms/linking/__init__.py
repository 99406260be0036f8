"""Giving entities codes: look the mention up, or else retrieve similar terms and judge them."""
