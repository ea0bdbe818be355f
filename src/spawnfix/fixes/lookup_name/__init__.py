"""Corrects the name by which pickle looks a function up."""
