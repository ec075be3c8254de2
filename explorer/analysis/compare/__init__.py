"""Finds where two models part: pairs their values, runs both side by side, and measures each pair."""
