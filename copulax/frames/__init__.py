"""Users' data frames: their columns, dates and formulas."""
