"""Joint distributions: a copula with margins."""
