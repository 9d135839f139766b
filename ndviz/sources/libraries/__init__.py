"""One adapter for each library. It is imported only once an array of that library is seen."""
