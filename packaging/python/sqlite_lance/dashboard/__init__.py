"""A read-only dashboard of Lance tables, served by Datasette."""
