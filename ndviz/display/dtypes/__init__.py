"""The card of a dtype, and the report on a cast."""
