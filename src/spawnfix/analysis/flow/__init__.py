"""Where an object goes, followed forwards."""
