"""From a fit to what reporting takes: frames of numbers, and the words that go with them."""
