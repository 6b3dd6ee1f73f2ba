"""Tables, statistics and the claims of the papers."""
