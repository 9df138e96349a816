"""Special functions, roots, quadrature, the optimiser and the precision rule."""
