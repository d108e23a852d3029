"""Reading the numbers and formulas that a user gives."""
