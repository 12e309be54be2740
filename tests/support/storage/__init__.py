"""The places where a test can keep its tables: a directory, or a bucket on loopback."""
