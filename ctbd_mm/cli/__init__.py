"""The work behind `ctbd` and `ctbd-data`, imported only once their arguments have been parsed."""
