"""Django admin, for staff. `apps.PAGES` lists the modules that add pages to it."""
