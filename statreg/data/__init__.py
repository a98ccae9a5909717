"""Reading the columns of any table as numbers, dates or factors, and checking that they are what they seem."""
