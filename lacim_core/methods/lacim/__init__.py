"""The paper's methods, and this project's additions to them."""
