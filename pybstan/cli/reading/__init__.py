"""From a file to the table that a subcommand hands to the API. What is ambiguous is refused."""
