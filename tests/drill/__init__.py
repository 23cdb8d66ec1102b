"""The fault drill: real processes, killed and starved while deliveries arrive, then an audit."""
