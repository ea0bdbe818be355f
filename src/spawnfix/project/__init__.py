"""Files on disk: discovery, settings, decoding, the cache and atomic writes."""
