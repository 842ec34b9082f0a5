"""Arrays only: triangular factors, least squares, families, IRLS and subset searches."""
