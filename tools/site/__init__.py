"""The course and the manual as a static site."""
