"""Tables, plots and pages. Nothing here estimates anything."""
