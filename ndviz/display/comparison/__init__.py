"""Pictures and sentences about how two arrays differ."""
