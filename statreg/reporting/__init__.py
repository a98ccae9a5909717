"""Tables, plots and pages, from frames of numbers and a description. Nothing here sees a model or its data."""
