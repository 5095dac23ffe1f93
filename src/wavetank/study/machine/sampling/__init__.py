"""`--sample`: which launches are timed, and the estimates for the others."""
