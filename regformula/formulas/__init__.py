"""From R's formulas and the user's data to design matrices. The only user of formulaic."""
