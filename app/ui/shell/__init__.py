"""What every page stands in: the menu, the sidebar, the address, and who is visiting."""
