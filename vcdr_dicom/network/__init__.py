"""The hospital network: the listener, the senders, and query/retrieve."""
