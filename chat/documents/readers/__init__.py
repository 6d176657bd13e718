"""One reader for each kind of file. They know no Django, since they run in a process of their own."""
