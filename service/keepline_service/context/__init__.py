"""Pure: turns a session into a message list that fits a budget and that a provider accepts."""
