class Undelivered(Exception):
    """Its argument is a status or an error's class. The other server's own words may hold an address."""
