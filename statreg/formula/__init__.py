"""What a formula means: R's spellings and functions, and the terms, coding and names that formulaic gives it."""
