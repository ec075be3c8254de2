"""The HTML of the widgets' panels."""
