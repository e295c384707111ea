# The loader needs one extension. This one defines nothing.
urn: extension:penstock:none
